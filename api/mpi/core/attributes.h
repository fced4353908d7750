/* Values that programs cache on communicators, datatypes and windows. `owner` is the handle that callbacks
 * get. `form` is one of the MPIX_ATTR_ values, and says in which language a value is given or wanted. */
#pragma once

#include "api/mpi/core/object.h"

struct attribute;

/* The callbacks of all three kinds of owner differ only in the type of the handle. */
typedef int copy_function(void *owner, int keyval, void *extra_state, void *value, void *copy, int *flag);
typedef int delete_function(void *owner, int keyval, void *value, void *extra_state);

/* `destructor` is for bindings that wrap the program's callbacks, and may be NULL. It gets `extra_state` once
 * the key has been freed and no attribute has it, and not if this call fails. */
bool rcoll_mpi_keyval_create(enum kind kind, copy_function *copy, delete_function *delete,
                             MPIX_Destructor_function *destructor, int *keyval, void *extra_state, int form);
bool rcoll_mpi_keyval_free(enum kind kind, int *keyval);

bool rcoll_mpi_attribute_set(struct attribute **list, enum kind kind, void *owner, int keyval, void *value,
                             int form);
bool rcoll_mpi_attribute_get(struct attribute **list, enum kind kind, int keyval, void **value, int *flag,
                             int form);
bool rcoll_mpi_attribute_delete(struct attribute **list, enum kind kind, void *owner, int keyval);

bool rcoll_mpi_attributes_copy(struct attribute *const *from, void *owner, struct attribute **to);
/* Deletes the newest first, and stops at a callback that fails. */
bool rcoll_mpi_attributes_clear(struct attribute **list, void *owner);
/* For a copy that has failed, and goes away whatever the callbacks return. */
void rcoll_mpi_attributes_discard(struct attribute **list, void *owner);
