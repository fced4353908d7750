/* Values that programs cache on communicators and datatypes. `owner` is the handle that callbacks get. */
#pragma once

#include "api/mpi/entry.h"

struct attribute;

bool rcoll_mpi_attributes_copy(struct attribute *const *from, void *owner, struct attribute **to);
/* Deletes the newest first, and stops at a callback that fails. */
bool rcoll_mpi_attributes_clear(struct attribute **list, void *owner);
