#include "api/mpi/core/attributes.h"

#include "api/mpi/core/errors.h"
#include "runtime/base/tree.h"

#include <stdlib.h>

struct key {
    struct object object; /* its number is the keyval */
    enum kind kind;       /* of the objects that it is for */
    bool freed;
    int form; /* of the values that its callbacks take and give */
    copy_function *copy;
    delete_function *delete;
    MPIX_Destructor_function *destructor;
    void *extra_state;
    void *attributes; /* a search tree of those with this key, by their `list` */
};

struct value {
    int form;
    union {
        void *pointer; /* or an MPI_Aint */
        int integer;
    };
};

struct attribute {
    struct attribute **list; /* its owner's */
    struct attribute *next;  /* older */
    struct attribute **link; /* the pointer to this one */
    struct key *key;
    struct value value;
};

static struct value value_of(void *given, int form)
{
    if (form == MPIX_ATTR_INT)
        return (struct value){form, .integer = (int)(intptr_t)given};
    return (struct value){form, .pointer = given};
}

/* C reads a Fortran integer by its address, which lasts as long as the attribute. */
static void *read_as(struct value *value, int form)
{
    if (form == MPIX_ATTR_POINTER && value->form != MPIX_ATTR_POINTER)
        return (void *)&value->pointer;
    return value->form == MPIX_ATTR_INT ? (void *)(intptr_t)value->integer : value->pointer;
}

static struct key *find_key(int keyval, enum kind kind)
{
    struct key *key = (struct key *)rcoll_mpi_object_numbered(keyval);
    if (key && key->object.kind == KIND_KEYVAL && key->kind == kind)
        return key;
    rcoll_mpi_set_error(MPI_ERR_KEYVAL, "keyval is %d, which is not a key that the program made for %s",
                        keyval, rcoll_mpi_plural_of(kind));
    return NULL;
}

static void release_key(struct key *key)
{
    if (!drop(&key->object))
        return;
    if (key->destructor)
        key->destructor(key->extra_state);
    rcoll_mpi_object_delete(&key->object);
}

bool rcoll_mpi_keyval_create(enum kind kind, copy_function *copy, delete_function *delete,
                             MPIX_Destructor_function *destructor, int *keyval, void *extra_state, int form)
{
    if (!NOT_NULL(keyval))
        return false;
    struct key *key = rcoll_mpi_object_new(KIND_KEYVAL, sizeof *key);
    if (!key)
        return false;
    *key = (struct key){key->object, kind, false, form, copy, delete, destructor, extra_state, NULL};
    *keyval = rcoll_mpi_object_number(&key->object);
    if (!*keyval)
        rcoll_mpi_object_delete(&key->object);
    return *keyval;
}

bool rcoll_mpi_keyval_free(enum kind kind, int *keyval)
{
    if (!NOT_NULL(keyval))
        return false;
    struct key *key = find_key(*keyval, kind);
    if (!key)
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

/* False if there is no memory to make it findable by its key. It is on the list in any case. */
static bool push(struct attribute *attribute)
{
    rcoll_mpi_lock();
    attribute->link = attribute->list;
    attribute->next = *attribute->list;
    if (attribute->next)
        attribute->next->link = &attribute->next;
    *attribute->list = attribute;
    /* A delete callback may have set the key again. The newest value hides the other. */
    const void **entry = rcoll_tree_add(&attribute->key->attributes, (const void *)&attribute->list);
    if (entry)
        *entry = (const void *)&attribute->list;
    rcoll_mpi_unlock();
    return entry != NULL;
}

/* The caller has the lock, here and in take_off. */
static struct attribute *find_attribute(struct attribute **list, const struct key *key)
{
    const void *entry = rcoll_tree_find(&key->attributes, (const void *)&list);
    return entry ? RCOLL_OWNER(entry, struct attribute, list) : NULL;
}

static void take_off(struct attribute *attribute)
{
    *attribute->link = attribute->next;
    if (attribute->next)
        attribute->next->link = attribute->link;
    if (find_attribute(attribute->list, attribute->key) == attribute)
        rcoll_tree_remove(&attribute->key->attributes, (const void *)&attribute->list);
}

static bool add(struct attribute **list, struct key *key, struct value value)
{
    struct attribute *attribute = rcoll_mpi_allocate(1, sizeof *attribute);
    if (!attribute)
        return false;
    *attribute = (struct attribute){.list = list, .key = key, .value = value};
    if (push(attribute)) {
        hold(&key->object);
        return true;
    }
    rcoll_mpi_lock();
    take_off(attribute);
    rcoll_mpi_unlock();
    free(attribute);
    return FAIL(MPI_ERR_NO_MEM, "cannot allocate an attribute");
}

/* With no key, this deletes the newest. The attribute is off the list during its callback, which may well
 * delete others. */
static bool delete_value(struct attribute **list, void *owner, struct key *key, bool even_if_refused)
{
    rcoll_mpi_lock();
    struct attribute *attribute = key ? find_attribute(list, key) : *list;
    if (attribute) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the newest's `link` is `list`, so that has moved on. */
        take_off(attribute);
    }
    rcoll_mpi_unlock();
    if (!attribute)
        return true;

    key = attribute->key;
    void *value = read_as(&attribute->value, key->form);
    int code = key->delete ? key->delete (owner, key->object.number, value, key->extra_state) : 0;
    if (!even_if_refused && !callback_succeeded(code, "delete", key)) {
        push(attribute);
        return false;
    }
    release_key(key);
    free(attribute);
    return true;
}

bool rcoll_mpi_attributes_clear(struct attribute **list, void *owner)
{
    while (*list)
        if (!delete_value(list, owner, NULL, false))
            return false;
    return true;
}

void rcoll_mpi_attributes_discard(struct attribute **list, void *owner)
{
    while (*list)
        delete_value(list, owner, NULL, true);
}

static bool copy_value(struct attribute *original, void *owner, struct attribute **to)
{
    struct key *key = original->key;
    void *value = read_as(&original->value, key->form), *copy = value;
    int wanted = key->copy == (copy_function *)MPI_COMM_DUP_FN, code = MPI_SUCCESS;
    if (key->copy && !wanted)
        code = key->copy(owner, key->object.number, key->extra_state, value, &copy, &wanted);
    if (!callback_succeeded(code, "copy", key))
        return false;
    if (!wanted)
        return true;
    /* A value that is passed on unchanged stays in the language that set it. */
    return add(to, key, copy == value ? original->value : value_of(copy, key->form));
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
            *entry = (struct attribute){.next = snapshot, .key = original->key, .value = original->value};
            hold(&entry->key->object);
            snapshot = entry;
        }
    }
    rcoll_mpi_unlock();

    while (snapshot) {
        struct attribute *entry = snapshot;
        snapshot = entry->next;
        if (copied)
            copied = copy_value(entry, owner, to);
        release_key(entry->key);
        free(entry);
    }
    return copied;
}

bool rcoll_mpi_attribute_set(struct attribute **list, enum kind kind, void *owner, int keyval, void *value,
                             int form)
{
    struct key *key = find_key(keyval, kind);
    if (!key)
        return false;
    hold(&key->object); /* The old value's delete callback may free the key. */
    bool stored = delete_value(list, owner, key, false);
    if (stored)
        stored = add(list, key, value_of(value, form));
    release_key(key);
    return stored;
}

bool rcoll_mpi_attribute_delete(struct attribute **list, enum kind kind, void *owner, int keyval)
{
    struct key *key = find_key(keyval, kind);
    if (!key)
        return false;
    return delete_value(list, owner, key, false);
}

bool rcoll_mpi_attribute_get(struct attribute **list, enum kind kind, int keyval, void **value, int *flag,
                             int form)
{
    const struct key *key = find_key(keyval, kind);
    if (!key)
        return false;
    rcoll_mpi_lock();
    struct attribute *attribute = find_attribute(list, key);
    *flag = attribute != NULL;
    if (attribute)
        *value = read_as(&attribute->value, form);
    rcoll_mpi_unlock();
    return true;
}
