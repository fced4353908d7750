/* Info objects: ordered pairs of strings. */
#pragma once

#include "api/mpi/core/object.h"

struct info;

/* MPI_INFO_NULL is fine, as it is wherever a call takes hints. */
bool rcoll_mpi_info_check(MPI_Info info);
/* Whether a checked `info` has `key`. The standard ignores spaces round a hint, so `value` lacks them. */
bool rcoll_mpi_info_hint(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1]);
/* Whether that hint has this value. */
bool rcoll_mpi_info_hint_is(MPI_Info info, const char *key, const char *value);
/* Sets a key in a checked `info` that the program has passed, unless that is predefined. */
bool rcoll_mpi_info_answer(MPI_Info info, const char *key, const char *value);
/* `pairs` is a key, its value, the next key and so on, up to NULL. */
bool rcoll_mpi_info_from(const char *const *pairs, MPI_Info *info);
/* Fills MPI_INFO_ENV. */
bool rcoll_mpi_info_describe_job(const char *thread_level);
