#include "api/mpi/attributes.h"

#include "api/mpi/comm.h"
#include "api/mpi/datatype.h"
#include "api/mpi/errors.h"

#include <limits.h>
#include <stdlib.h>

/* The callbacks of all three kinds of owner differ only in the type of the handle. */
typedef int copy_function(void *owner, int keyval, void *extra_state, void *value, void *copy, int *flag);
typedef int delete_function(void *owner, int keyval, void *value, void *extra_state);

enum owner_kind { COMMUNICATORS, DATATYPES, WINDOWS };

struct key {
    struct object object; /* its number is the keyval */
    enum owner_kind kind;
    bool freed;
    copy_function *copy;
    delete_function *delete;
    void *extra_state;
};

struct attribute {
    struct attribute *next; /* older */
    struct key *key;
    void *value;
};

static struct key *find_key(int keyval, enum owner_kind kind)
{
    static const char *const nouns[] = {"communicators", "datatypes", "windows"};
    struct key *key = (struct key *)rcoll_mpi_object_numbered(keyval);
    if (key && key->object.kind == KIND_KEYVAL && key->kind == kind)
        return key;
    rcoll_mpi_record(MPI_ERR_KEYVAL, "keyval is %d, which is not a key that the program made for %s", keyval,
                     nouns[kind]);
    return NULL;
}

static void release_key(struct key *key)
{
    if (drop(&key->object))
        rcoll_mpi_object_delete(&key->object);
}

static bool create_key(enum owner_kind kind, copy_function *copy, delete_function *delete, int *keyval,
                       void *extra_state)
{
    struct key *key;
    if (!GIVEN(keyval) || !(key = rcoll_mpi_object_new(KIND_KEYVAL, sizeof *key)))
        return false;
    *key = (struct key){key->object, kind, false, copy, delete, extra_state};
    *keyval = rcoll_mpi_object_number(&key->object);
    if (!*keyval)
        release_key(key);
    return *keyval;
}

static bool free_key(enum owner_kind kind, int *keyval)
{
    struct key *key;
    if (!GIVEN(keyval) || !(key = find_key(*keyval, kind)))
        return false;
    /* A delete callback may free its own key, and then does so once for each attribute of that key. */
    rcoll_mpi_lock();
    bool first = !key->freed;
    key->freed = true;
    rcoll_mpi_unlock();
    if (first)
        release_key(key);
    *keyval = MPI_KEYVAL_INVALID;
    return true;
}

static bool callback_succeeded(int code, const char *which, const struct key *key)
{
    return code == MPI_SUCCESS ||
           FAIL(rcoll_mpi_error_text(code) ? code : MPI_ERR_OTHER,
                "the %s callback of attribute key %d returned %d", which, key->object.number, code);
}

static void push(struct attribute **list, struct attribute *attribute)
{
    rcoll_mpi_lock();
    attribute->next = *list;
    *list = attribute;
    rcoll_mpi_unlock();
}

static bool add(struct attribute **list, struct key *key, void *value)
{
    struct attribute *attribute = rcoll_mpi_allocate(1, sizeof *attribute);
    if (!attribute)
        return false;
    *attribute = (struct attribute){.key = key, .value = value};
    hold(&key->object);
    push(list, attribute);
    return true;
}

static struct attribute **link_to(struct attribute **list, const struct key *key)
{
    while (*list && (*list)->key != key)
        list = &(*list)->next;
    return list;
}

/* The attribute is off the list during its callback, which may well delete others. */
static bool delete_value(struct attribute **list, void *owner, struct key *key)
{
    rcoll_mpi_lock();
    struct attribute **link = link_to(list, key), *attribute = *link;
    if (attribute)
        *link = attribute->next;
    rcoll_mpi_unlock();
    if (!attribute)
        return true;

    int code = key->delete ? key->delete (owner, key->object.number, attribute->value, key->extra_state) : 0;
    if (!callback_succeeded(code, "delete", key)) {
        push(list, attribute);
        return false;
    }
    release_key(key);
    free(attribute);
    return true;
}

bool rcoll_mpi_attributes_clear(struct attribute **list, void *owner)
{
    while (*list)
        if (!delete_value(list, owner, (*list)->key))
            return false;
    return true;
}

static bool copy_value(const struct attribute *original, void *owner, struct attribute **to)
{
    struct key *key = original->key;
    void *value = original->value;
    int wanted = key->copy == (copy_function *)MPI_COMM_DUP_FN, code = MPI_SUCCESS;
    if (key->copy && !wanted)
        code = key->copy(owner, key->object.number, key->extra_state, original->value, &value, &wanted);
    return callback_succeeded(code, "copy", key) && (!wanted || add(to, key, value));
}

bool rcoll_mpi_attributes_copy(struct attribute *const *from, void *owner, struct attribute **to)
{
    /* Callbacks may change the list, so they work from a snapshot, which is in order of age. */
    struct attribute *snapshot = NULL;
    bool copied = true;
    rcoll_mpi_lock();
    for (const struct attribute *original = *from; original && copied; original = original->next) {
        struct attribute *entry = rcoll_mpi_allocate(1, sizeof *entry);
        copied = entry;
        if (entry) {
            *entry = (struct attribute){snapshot, original->key, original->value};
            hold(&entry->key->object);
            snapshot = entry;
        }
    }
    rcoll_mpi_unlock();

    while (snapshot) {
        struct attribute *entry = snapshot;
        snapshot = entry->next;
        copied = copied && copy_value(entry, owner, to);
        release_key(entry->key);
        free(entry);
    }
    return copied;
}

static struct attribute **list_of(enum owner_kind kind, void *owner)
{
    if (kind == COMMUNICATORS) {
        struct comm *comm = find_comm(owner, "comm");
        return comm ? &comm->attributes : NULL;
    }
    struct datatype *type = find_type(owner, "datatype");
    return type ? &type->attributes : NULL;
}

static bool set(enum owner_kind kind, void *owner, int keyval, void *value)
{
    struct attribute **list = list_of(kind, owner);
    struct key *key;
    if (!list || !(key = find_key(keyval, kind)))
        return false;
    hold(&key->object);
    bool stored = delete_value(list, owner, key) && add(list, key, value);
    release_key(key);
    return stored;
}

static bool unset(enum owner_kind kind, void *owner, int keyval)
{
    struct attribute **list = list_of(kind, owner);
    struct key *key;
    return list && (key = find_key(keyval, kind)) && delete_value(list, owner, key);
}

static int *job_attribute(int keyval)
{
    static int tag_limit = INT_MAX, io = MPI_ANY_SOURCE, host = MPI_PROC_NULL, clock_is_global;
    static int app, universe;
    switch (keyval) {
    case MPI_TAG_UB: return &tag_limit;
    case MPI_IO: return &io;
    case MPI_HOST: return &host;
    case MPI_WTIME_IS_GLOBAL: return &clock_is_global;
    case MPI_APPNUM: app = rcoll_app_index(); return &app;
    case MPI_UNIVERSE_SIZE: universe = rcoll_mpi_world.size; return &universe;
    case MPI_LASTUSEDCODE: return rcoll_mpi_last_used_code();
    default: return NULL;
    }
}

static bool get(enum owner_kind kind, void *owner, int keyval, void **attribute_val, int *flag)
{
    struct attribute **list = list_of(kind, owner);
    if (!list || !GIVEN(attribute_val) || !GIVEN(flag))
        return false;
    bool of_job = kind == COMMUNICATORS && keyval >= MPI_TAG_UB && keyval <= MPI_UNIVERSE_SIZE;
    const struct key *key = NULL;
    if (!of_job && !(key = find_key(keyval, kind)))
        return false;

    rcoll_mpi_lock();
    const struct attribute *attribute = *link_to(list, key);
    *flag = of_job || attribute;
    if (*flag)
        *attribute_val = attribute ? attribute->value : job_attribute(keyval);
    rcoll_mpi_unlock();
    return true;
}

#define KEY_CALLS(kind, Create, Free, Copy, Delete)                                                      \
    ENTRY(Create, Copy *copy_fn, Delete *delete_fn, int *keyval, void *extra_state)                      \
    {                                                                                                    \
        return OUTCOME(NO_COMM, create_key(kind, (copy_function *)copy_fn, (delete_function *)delete_fn, \
                                           keyval, extra_state));                                        \
    }                                                                                                    \
    ENTRY(Free, int *keyval)                                                                             \
    {                                                                                                    \
        return OUTCOME(NO_COMM, free_key(kind, keyval));                                                 \
    }

#define VALUE_CALLS(kind, Handle, comm, Set, Get, Delete)                    \
    ENTRY(Set, Handle owner, int keyval, void *attribute_val)                \
    {                                                                        \
        return OUTCOME(comm, set(kind, owner, keyval, attribute_val));       \
    }                                                                        \
    ENTRY(Get, Handle owner, int keyval, void *attribute_val, int *flag)     \
    {                                                                        \
        return OUTCOME(comm, get(kind, owner, keyval, attribute_val, flag)); \
    }                                                                        \
    ENTRY(Delete, Handle owner, int keyval)                                  \
    {                                                                        \
        return OUTCOME(comm, unset(kind, owner, keyval));                    \
    }

KEY_CALLS(COMMUNICATORS, Comm_create_keyval, Comm_free_keyval, MPI_Comm_copy_attr_function,
          MPI_Comm_delete_attr_function)
KEY_CALLS(COMMUNICATORS, Keyval_create, Keyval_free, MPI_Copy_function, MPI_Delete_function)
KEY_CALLS(DATATYPES, Type_create_keyval, Type_free_keyval, MPI_Type_copy_attr_function,
          MPI_Type_delete_attr_function)
KEY_CALLS(WINDOWS, Win_create_keyval, Win_free_keyval, MPI_Win_copy_attr_function,
          MPI_Win_delete_attr_function)

VALUE_CALLS(COMMUNICATORS, MPI_Comm, owner, Comm_set_attr, Comm_get_attr, Comm_delete_attr)
VALUE_CALLS(COMMUNICATORS, MPI_Comm, owner, Attr_put, Attr_get, Attr_delete)
VALUE_CALLS(DATATYPES, MPI_Datatype, NO_COMM, Type_set_attr, Type_get_attr, Type_delete_attr)
