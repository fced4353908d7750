! Lets one source use mpif.h, mpi or mpi_f08.
#if defined(BINDING_f08)
#define USE_MPI use mpi_f08
#define HANDLE(kind) type(kind)
#define VALUE_OF(handle) handle%MPI_VAL
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, count) type(MPI_Status) :: name(count)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, i, field) statuses(i)%field
#else
#if defined(BINDING_module)
#define USE_MPI use mpi
#else
#define USE_MPI use header
#endif
#define HANDLE(kind) integer
#define VALUE_OF(handle) handle
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, i, field) statuses(field, i)
#endif
#define CHECK(condition) call check(logical(condition), __FILE__, __LINE__)
