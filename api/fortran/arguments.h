/* Arguments as gfortran passes them, and their conversion for C.
 *
 * Everything comes by reference, and the length of each string follows the last argument. An absent optional
 * argument is NULL. A handle of mpi_f08 is a struct around the integer that the older bindings use, and a
 * status has C's layout. So one C function serves mpif.h, mpi and mpi_f08, unless it has a choice buffer
 * (sections.h).
 *
 * This folder uses only MPI's C interface. It is compiled once for each ABI, against that ABI's mpi.h. */
#pragma once

#include <mpi.h>

#define MPI_CALL(name) P##name
#include "api/functions/lengths.h"
#include "rcoll_mpi/bindings.h"

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
/* Exports a function under a name that Fortran calls. The name is weak, so that a profiler can replace it. */
#define EXPORT_AS(name, function) \
    EXPORTED extern __typeof__(function) name __attribute__((weak, alias(#function)))

/* ---- Special arguments, which are known by their address ----
 *
 * Their names and layout are those of MPICH, for both ABIs. A program or library that includes mpif.h defines
 * the common blocks too, and the dynamic linker gives everybody the first definition. */

#pragma GCC visibility push(default)
extern struct first_common {
    MPI_Fint bottom, in_place;
    MPI_Status status_ignore;
} mpipriv1_;
extern struct second_common {
    MPI_Status statuses_ignore;
    MPI_Fint errcodes_ignore;
} mpipriv2_;
extern struct character_common {
    char argvs_null, argv_null;
} mpiprivc_;
extern MPI_Fint mpifcmb5_, mpifcmb9_, mpifcmba_; /* MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, MPI_BUFFER_AUTOMATIC */

#define LINK_CONSTANT(name) f08_##name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)
extern MPI_Fint MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
#ifndef RCOLL_MPICH_ABI /* whose mpi.h has these */
extern MPI_Status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#endif
extern MPI_Fint LINK_CONSTANT(unweighted), LINK_CONSTANT(weights_empty), LINK_CONSTANT(buffer_automatic),
    LINK_CONSTANT(errcodes_ignore);
extern char LINK_CONSTANT(argv_null), LINK_CONSTANT(argvs_null);
#pragma GCC visibility pop

void *rcoll_fortran_buffer(void *buffer);
MPI_Status *rcoll_fortran_status(MPI_Status *status);
int *rcoll_fortran_weights(MPI_Fint *weights);
int *rcoll_fortran_errcodes(MPI_Fint *errcodes);

/* ---- Memory for the length of a call ----
 *
 * A function that finds no memory returns NULL, which the C call then refuses on the right error handler. */

struct scratch {
    size_t used;
    void **allocated; /* a list */
    _Alignas(max_align_t) char room[1024];
};

static inline void open_scratch(struct scratch *scratch)
{
    scratch->used = 0;
    scratch->allocated = NULL;
}

/* A negative count gives room for nothing. */
void *rcoll_fortran_take(struct scratch *scratch, MPI_Count count, size_t bytes);
void rcoll_fortran_close_scratch(struct scratch *scratch);
/* For what goes wrong in a binding itself, and so would be missing from the message of the error. */
void rcoll_fortran_explain(const char *reason);
/* Raises MPI_ERR_NO_MEM, for a call that has no communicator. */
int rcoll_fortran_no_memory(void);

/* ---- Strings ---- */

/* Drops trailing blanks, and leading ones too unless the string is `indented`. */
char *rcoll_fortran_string(struct scratch *scratch, const char *text, size_t length, bool indented);
/* Fills the rest with blanks, or cuts the text to fit. */
void rcoll_fortran_put_string(char *out, size_t length, const char *text);
/* `count` strings, or if that is negative those before the first blank one. The result ends with NULL. */
char **rcoll_fortran_strings(struct scratch *scratch, const char *first, size_t length, int count);
/* The rows of MPI_COMM_SPAWN_MULTIPLE's array_of_argv. */
char ***rcoll_fortran_string_lists(struct scratch *scratch, const char *first, size_t length, int count);

/* ---- Arguments that count only at the root ---- */

bool rcoll_fortran_is_root(MPI_Comm comm, int root);
