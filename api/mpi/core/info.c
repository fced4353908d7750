#include "api/mpi/core/info.h"

#include "api/mpi/core/errors.h"
#include "runtime/base/tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pair {
    struct rcoll_list link;
    char *value;
    char key[];
};

struct info {
    struct object object;
    int count;
    struct rcoll_list pairs; /* oldest first */
    void *keys;              /* a search tree of the pairs' keys */
    /* The pair that was last asked for by its number, so that a loop over all takes one step for each. */
    struct rcoll_list *cursor;
    int cursor_number;
};

static struct info environment = {.pairs = {&environment.pairs, &environment.pairs}};

static struct info *find_info(MPI_Info info)
{
    return info == MPI_INFO_ENV ? &environment : find_object(KIND_INFO, info, "info");
}

static struct info *find_changeable(MPI_Info info)
{
    if (info != MPI_INFO_ENV)
        return find_info(info);
    rcoll_mpi_set_error(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be changed or freed");
    return NULL;
}

static bool is_key(const char *key)
{
    return (key || FAIL(MPI_ERR_INFO_KEY, "key is NULL")) &&
           check_in_range(MPI_ERR_INFO_KEY, (MPI_Count)strlen(key), 1, MPI_MAX_INFO_KEY - 1,
                          "the length of key");
}

static int compare_keys(const void *first, const void *second)
{
    return strcmp(first, second);
}

static struct pair *find_pair(const struct info *info, const char *key)
{
    char **found = (char **)tfind(key, &info->keys, compare_keys);
    return found ? RCOLL_OWNER(*found, struct pair, key) : NULL;
}

static struct pair *pair_numbered(struct info *info, int number)
{
    if (!info->cursor) {
        bool from_back = number > info->count / 2;
        info->cursor = from_back ? info->pairs.previous : info->pairs.next;
        info->cursor_number = from_back ? info->count - 1 : 0;
    }
    for (; info->cursor_number < number; info->cursor_number++)
        info->cursor = info->cursor->next;
    for (; info->cursor_number > number; info->cursor_number--)
        info->cursor = info->cursor->previous;
    return RCOLL_OWNER(info->cursor, struct pair, link);
}

/* The pair has no value yet. NULL if memory ran out. */
static struct pair *add_pair(struct info *info, const char *key)
{
    struct pair *pair = malloc(sizeof *pair + strlen(key) + 1);
    if (!pair)
        return NULL;
    pair->value = NULL;
    stpcpy(pair->key, key);
    if (!tsearch(pair->key, &info->keys, compare_keys)) {
        free(pair);
        return NULL;
    }
    rcoll_list_append(&info->pairs, &pair->link);
    info->count++;
    return pair;
}

static void remove_pair(struct info *info, struct pair *pair)
{
    tdelete(pair->key, &info->keys, compare_keys);
    rcoll_list_remove(&pair->link);
    info->count--;
    info->cursor = NULL;
    free(pair->value);
    free(pair);
}

static bool set(struct info *info, const char *key, const char *value)
{
    char *copy = strdup(value);
    struct pair *pair = find_pair(info, key);
    if (copy && !pair)
        pair = add_pair(info, key);
    if (!copy || !pair) {
        free(copy);
        return FAIL(MPI_ERR_NO_MEM, "cannot allocate room for the key \"%s\"", key);
    }
    free(pair->value);
    pair->value = copy;
    return true;
}

/* Copies what fits of the value, and returns its whole length or -1. */
static int get(const struct info *info, const char *key, char *value, size_t room)
{
    rcoll_mpi_lock();
    const struct pair *pair = find_pair(info, key);
    int length = pair ? (int)strlen(pair->value) : -1;
    if (pair && room)
        rcoll_mpi_copy_text(value, pair->value, room);
    rcoll_mpi_unlock();
    return length;
}

static struct info *new_info(void)
{
    struct info *info = rcoll_mpi_object_new(KIND_INFO, sizeof *info);
    if (info)
        rcoll_list_init(&info->pairs);
    return info;
}

static void destroy(struct info *info)
{
    RCOLL_EACH (pair, &info->pairs, struct pair, link)
        remove_pair(info, pair);
    rcoll_mpi_object_delete(&info->object);
}

static bool publish(struct info *made, bool filled, MPI_Info *info)
{
    if (filled)
        *info = (MPI_Info)made;
    else if (made)
        destroy(made);
    return filled;
}

static bool copy(struct info *original, MPI_Info *info)
{
    struct info *made = new_info();
    bool filled = made;
    rcoll_mpi_lock();
    RCOLL_EACH (pair, &original->pairs, struct pair, link)
        if (filled)
            filled = set(made, pair->key, pair->value);
    rcoll_mpi_unlock();
    return publish(made, filled, info);
}

bool rcoll_mpi_info_from(const char *const *pairs, MPI_Info *info)
{
    struct info *made = new_info();
    bool filled = made;
    for (; filled && *pairs; pairs += 2)
        filled = set(made, pairs[0], pairs[1]);
    return publish(made, filled, info);
}

bool rcoll_mpi_info_check(MPI_Info info)
{
    return info == MPI_INFO_NULL || find_info(info);
}

bool rcoll_mpi_info_hint(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1])
{
    const struct info *hints = info == MPI_INFO_NULL ? NULL : find_info(info);
    if (!hints || get(hints, key, value, MPI_MAX_INFO_VAL + 1) < 0)
        return false;
    size_t length = strlen(value);
    while (length > 0 && value[length - 1] == ' ')
        value[--length] = '\0';
    const char *start = value + strspn(value, " ");
    memmove(value, start, strlen(start) + 1);
    return true;
}

bool rcoll_mpi_info_hint_is(MPI_Info info, const char *key, const char *value)
{
    char found[MPI_MAX_INFO_VAL + 1];
    return rcoll_mpi_info_hint(info, key, found) && strcmp(found, value) == 0;
}

static bool set_with_lock(struct info *info, const char *key, const char *value)
{
    rcoll_mpi_lock();
    bool stored = set(info, key, value);
    rcoll_mpi_unlock();
    return stored;
}

bool rcoll_mpi_info_answer(MPI_Info info, const char *key, const char *value)
{
    return is_predefined(info) || set_with_lock((struct info *)info, key, value);
}

bool rcoll_mpi_info_describe_job(const char *thread_level)
{
    char ranks[16];
    snprintf(ranks, sizeof ranks, "%d", rcoll_size(RCOLL_WORLD));
    const char *handler;
    rcoll_mpi_initial_errhandler(&handler);
    const char *const pairs[][2] = {{"command", program_invocation_name},
                                    {"mpi_initial_errhandler", handler},
                                    {"maxprocs", ranks},
                                    {"host", rcoll_host(rcoll_self(), 0)},
                                    {"thread_level", thread_level}};
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (!set_with_lock(&environment, pairs[i][0], pairs[i][1]))
            return false;
    return true;
}

ENTRY(MPI_Info_create, MPI_Info *info)
{
    if (!NOT_NULL(info))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_info_from((const char *[]){NULL}, info));
}

/* Gives the same answer before MPI_Init as after it, so it says nothing of the job. */
ENTRY(MPI_Info_create_env, int argc, char *argv[], MPI_Info *info)
{
    const char *const command[] = {"command", argc > 0 && argv ? argv[0] : program_invocation_name, NULL};
    if (!NOT_NULL(info))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_info_from(command, info));
}

ENTRY(MPI_Info_dup, MPI_Info info, MPI_Info *newinfo)
{
    struct info *original = find_info(info);
    if (!original || !NOT_NULL(newinfo))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, copy(original, newinfo));
}

ENTRY(MPI_Info_free, MPI_Info *info)
{
    if (!NOT_NULL(info))
        return RAISE(NO_COMM);
    struct info *found = find_changeable(*info);
    if (!found)
        return RAISE(NO_COMM);
    destroy(found);
    *info = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_Info_set, MPI_Info info, const char *key, const char *value)
{
    struct info *found = find_changeable(info);
    if (!found || !is_key(key) || !(value || FAIL(MPI_ERR_INFO_VALUE, "value is NULL")) ||
        !check_in_range(MPI_ERR_INFO_VALUE, (MPI_Count)strlen(value), 0, MPI_MAX_INFO_VAL,
                        "the length of value"))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, set_with_lock(found, key, value));
}

ENTRY(MPI_Info_delete, MPI_Info info, const char *key)
{
    struct info *found = find_changeable(info);
    if (!found || !is_key(key))
        return RAISE(NO_COMM);
    rcoll_mpi_lock();
    struct pair *pair = find_pair(found, key);
    bool present = pair != NULL;
    if (present)
        remove_pair(found, pair);
    rcoll_mpi_unlock();
    return CHECKED(NO_COMM, present || FAIL(MPI_ERR_INFO_NOKEY, "info has no key \"%s\"", key));
}

ENTRY(MPI_Info_get_string, MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
    const struct info *found = find_info(info);
    if (!found || !is_key(key) || !NOT_NULL(buflen) || !NOT_NEGATIVE(MPI_ERR_ARG, *buflen) ||
        !ARRAY_NOT_NULL(value, *buflen) || !NOT_NULL(flag))
        return RAISE(NO_COMM);
    int length = get(found, key, value, (size_t)*buflen);
    *flag = length >= 0;
    if (*flag)
        *buflen = length + 1;
    return MPI_SUCCESS;
}

ENTRY(MPI_Info_get, MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
    const struct info *found = find_info(info);
    if (!found || !is_key(key) || !NOT_NEGATIVE(MPI_ERR_ARG, valuelen) || !NOT_NULL(value) || !NOT_NULL(flag))
        return RAISE(NO_COMM);
    *flag = get(found, key, value, (size_t)valuelen + 1) >= 0;
    return MPI_SUCCESS;
}

ENTRY(MPI_Info_get_valuelen, MPI_Info info, const char *key, int *valuelen, int *flag)
{
    const struct info *found = find_info(info);
    if (!found || !is_key(key) || !NOT_NULL(valuelen) || !NOT_NULL(flag))
        return RAISE(NO_COMM);
    int length = get(found, key, NULL, 0);
    *flag = length >= 0;
    if (*flag)
        *valuelen = length;
    return MPI_SUCCESS;
}

ENTRY(MPI_Info_get_nkeys, MPI_Info info, int *nkeys)
{
    const struct info *found = find_info(info);
    if (!found || !NOT_NULL(nkeys))
        return RAISE(NO_COMM);
    rcoll_mpi_lock();
    *nkeys = found->count;
    rcoll_mpi_unlock();
    return MPI_SUCCESS;
}

ENTRY(MPI_Info_get_nthkey, MPI_Info info, int n, char *key)
{
    struct info *found = find_info(info);
    if (!found || !NOT_NULL(key))
        return RAISE(NO_COMM);
    rcoll_mpi_lock();
    bool present = IS_INDEX(MPI_ERR_ARG, n, found->count);
    if (present)
        rcoll_mpi_copy_text(key, pair_numbered(found, n)->key, MPI_MAX_INFO_KEY);
    rcoll_mpi_unlock();
    return CHECKED(NO_COMM, present);
}
