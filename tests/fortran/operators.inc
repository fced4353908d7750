! Every predefined operator on every kind that gfortran has, against the compiler's own arithmetic. With at most
! three ranks, rcoll's tree of brackets is the same as going from left to right.
#define REDUCES(datatype, op, combined) x = values(1); do i = 2, ranks; y = values(i); x = combined; \
  end do; call MPI_Allreduce(values(rank + 1), y, 1, datatype, op, world, e)
#define SAME(datatype, op, combined) REDUCES(datatype, op, combined); CHECK(x == y)
#define ARITHMETIC(datatype) SAME(datatype, MPI_SUM, x + y); SAME(datatype, MPI_PROD, x * y)
#define ORDERED(datatype) ARITHMETIC(datatype); SAME(datatype, MPI_MIN, min(x, y)); \
  SAME(datatype, MPI_MAX, max(x, y))
#define BITWISE(datatype) SAME(datatype, MPI_BAND, iand(x, y)); SAME(datatype, MPI_BOR, ior(x, y)); \
  SAME(datatype, MPI_BXOR, ieor(x, y))
#define TRUTH(datatype, op, combined) REDUCES(datatype, op, combined); \
  CHECK(transfer(x, 0_1) == transfer(y, 0_1))

#define INTEGERS(chosen, datatype) block; integer, parameter :: k = chosen; integer(k) :: values(3), x, y; \
  values = [huge(x) / 9_k, -3_k, 2_k]; ORDERED(datatype); BITWISE(datatype); end block
#define REALS(chosen, datatype) block; integer, parameter :: k = chosen; real(k) :: values(3), x, y; \
  values = [1 / 3._k, -1 - epsilon(x), -1._k]; ORDERED(datatype); end block
#define COMPLEXES(chosen, datatype) block; integer, parameter :: k = chosen; complex(k) :: values(3), x, y; \
  values = [cmplx(1 + epsilon(1._k), 2, k), (0._k, 2._k), (-4._k, 0._k)]; ARITHMETIC(datatype); end block
#define LOGICALS(k, datatype) block; logical(k) :: values(3), x, y; values = [.true., .false., .true.]; \
  TRUTH(datatype, MPI_LAND, x .and. y); TRUTH(datatype, MPI_LOR, x .or. y); \
  TRUTH(datatype, MPI_LXOR, x .neqv. y); end block
#define PAIRS(declared, datatype) block; declared :: pair(2), best(2); pair = [min(rank, 1), 9 - rank]; \
  call MPI_Allreduce(pair, best, 1, datatype, MPI_MAXLOC, world, e); CHECK(all(best == [1, 10 - ranks])); \
  call MPI_Allreduce(pair, best, 1, datatype, MPI_MINLOC, world, e); CHECK(all(best == [0, 9])); end block

module operators
  use common
  implicit none
contains
  subroutine test_operators()
    integer, parameter :: extended = selected_real_kind(18)
    HANDLE(MPI_Datatype) :: selected
    integer :: i

    INTEGERS(1, MPI_INTEGER1)
    INTEGERS(2, MPI_INTEGER2)
    INTEGERS(4, MPI_INTEGER)
    INTEGERS(8, MPI_INTEGER8)
    INTEGERS(16, MPI_INTEGER16)
    REALS(4, MPI_REAL)
    REALS(8, MPI_DOUBLE_PRECISION)
    REALS(16, MPI_REAL16)
    COMPLEXES(4, MPI_COMPLEX)
    COMPLEXES(8, MPI_DOUBLE_COMPLEX)
    COMPLEXES(16, MPI_COMPLEX32)
    LOGICALS(1, MPI_LOGICAL1)
    LOGICALS(2, MPI_LOGICAL2)
    LOGICALS(4, MPI_LOGICAL)
    LOGICALS(8, MPI_LOGICAL8)
    LOGICALS(16, MPI_LOGICAL16)
    PAIRS(integer, MPI_2INTEGER)
    PAIRS(real, MPI_2REAL)
    PAIRS(double precision, MPI_2DOUBLE_PRECISION)

    call MPI_Type_create_f90_integer(30, selected, e)
    INTEGERS(16, selected)
    call MPI_Type_create_f90_real(18, MPI_UNDEFINED, selected, e)
    REALS(extended, selected)
    call MPI_Type_create_f90_real(30, MPI_UNDEFINED, selected, e)
    REALS(16, selected)
    call MPI_Type_create_f90_complex(18, MPI_UNDEFINED, selected, e)
    COMPLEXES(extended, selected)
  end subroutine
end module
