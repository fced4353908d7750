/* The calls that take a Fortran procedure or an attribute. entry_points.py calls rcoll_fortran_NAME in
 * place of PMPI_Name, with the other arguments converted as usual. */
#pragma once

#include "api/fortran/arguments.h"

/* The address of a Fortran subroutine. */
typedef void procedure(void);

int rcoll_fortran_op_create(procedure *function, int commute, MPI_Op *op);
int rcoll_fortran_op_create_c(procedure *function, int commute, MPI_Op *op);

int rcoll_fortran_comm_create_errhandler(procedure *function, MPI_Errhandler *errhandler);
int rcoll_fortran_file_create_errhandler(procedure *function, MPI_Errhandler *errhandler);
int rcoll_fortran_session_create_errhandler(procedure *function, MPI_Errhandler *errhandler);
int rcoll_fortran_win_create_errhandler(procedure *function, MPI_Errhandler *errhandler);
#define rcoll_fortran_errhandler_create rcoll_fortran_comm_create_errhandler

int rcoll_fortran_grequest_start(procedure *query, procedure *release, procedure *cancel, MPI_Aint *state,
                                 MPI_Request *request);
int rcoll_fortran_register_datarep(const char *name, procedure *read, procedure *write, procedure *extent,
                                   const MPI_Aint *state);
int rcoll_fortran_register_datarep_c(const char *name, procedure *read, procedure *write, procedure *extent,
                                     const MPI_Aint *state);

/* ---- In attributes.c ---- */

int rcoll_fortran_keyval_create(procedure *copy, procedure *delete, int *keyval, const MPI_Fint *state);
int rcoll_fortran_comm_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state);
int rcoll_fortran_type_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state);
int rcoll_fortran_win_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state);

int rcoll_fortran_attr_put(MPI_Comm comm, int keyval, MPI_Fint value);
int rcoll_fortran_comm_set_attr(MPI_Comm comm, int keyval, MPI_Aint value);
int rcoll_fortran_type_set_attr(MPI_Datatype datatype, int keyval, MPI_Aint value);
int rcoll_fortran_win_set_attr(MPI_Win win, int keyval, MPI_Aint value);

int rcoll_fortran_attr_get(MPI_Comm comm, int keyval, MPI_Fint *value, int *flag);
int rcoll_fortran_comm_get_attr(MPI_Comm comm, int keyval, MPI_Aint *value, int *flag);
int rcoll_fortran_type_get_attr(MPI_Datatype datatype, int keyval, MPI_Aint *value, int *flag);
int rcoll_fortran_win_get_attr(MPI_Win win, int keyval, MPI_Aint *value, int *flag);

/* Exports a predefined callback, also under the name that it has in MPICH's mpi_f08. */
#define EXPORT_CALLBACK(name, function) \
    EXPORT_AS(name##_, function);       \
    EXPORT_AS(__mpi_f08_callbacks_MOD_##name, function)
