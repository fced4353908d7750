/* What the scenarios of recovery share. */
#pragma once

#include "tests/support/check.h"

#include <mpi-ext.h>
#include <stdlib.h>
#include <string.h>

/* Of MPI_COMM_WORLD. */
extern int me, everyone;

/* A message of this many ints waits at its sender until it has a receive. */
enum { LONG = 3 << 16 };

void check_class(const char *file, int line, const char *text, int code, int expected);
#define GIVES(call, expected) check_class(__FILE__, __LINE__, #call, call, expected)
#define WORKS(call) GIVES(call, MPI_SUCCESS)

/* It has ended at all ranks before any returns, so that no death or revocation can come too early for it. */
void meet(MPI_Comm comm);
MPI_Comm copy_of(MPI_Comm comm);
int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);
/* `victim` is a rank of the world. */
void die_if(int victim);
void await_deaths(MPI_Comm comm, int count);
/* The world rank of a group's last member. It frees the group. */
int last_of(MPI_Group group);

void messages(void), wildcards(void), threads(void);
void collectives(void), creations(void), revoking(void), revoker_dies(void), helpers(void);
void agreeing(void), agreeing_and_leaving(void), shrinking(void), between_groups(void), repeating(void);
void repeating_in_vain(void), aborting(void), without_deaths(void), agreeing_with_nobody(void);
