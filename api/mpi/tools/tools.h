/* The tool interface, MPI_T. Control variables are the native settings, and performance variables are the
 * native counters, with the same indices. Its calls return their errors and invoke no handler. They need no
 * runtime, and any thread may make them. */
#pragma once

#include "api/mpi/core/object.h"

bool rcoll_mpi_tools_are_open(void);
/* The code for a call to return: `refusal`, unless the interface has not been initialised. */
int rcoll_mpi_tools_refuse(int refusal);
/* The standard's convention for returning a string, by which either pointer may be NULL. */
void rcoll_mpi_tools_give_text(const char *text, char *buffer, int *length);

/* Gives the name of a variable or category, or NULL if the index is not that of one. */
typedef const char *name_function(int index);
name_function rcoll_mpi_cvar_name, rcoll_mpi_pvar_name;
/* For events, their sources and nested categories, of which there are none. */
name_function rcoll_mpi_no_name;
/* The whole of a _get_num call, and of a _get_index call. */
int rcoll_mpi_tools_count(name_function *name_of, int *count);
int rcoll_mpi_tools_find(name_function *name_of, const char *name, int *index);

/* The calls that describe a variable leave out the results for which they get NULL. */
#define GIVE(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

static inline void *lookup_tool_object(enum kind kind, void *handle)
{
    return is_object(kind, handle) ? handle : NULL;
}
