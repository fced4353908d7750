/* The deaths that a job survives under --with-ft. The front end is their only judge, and tells every host. */
#pragma once

#include <stdbool.h>

/* `how` follows "rank 3 on HOST ". */
void rcoll_deaths_on_rank(int rank, int status, const char *how);
/* All ranks that were still running there count as dead. */
void rcoll_deaths_on_host(int host, const char *line);
void rcoll_deaths_on_success(int rank);
bool rcoll_deaths_include(int rank);
/* A rank wants another killed. Returns false if the request is invalid. */
bool rcoll_deaths_on_expel(int rank, int victim);
/* Fails the job if no rank has survived. */
void rcoll_deaths_finish(void);
