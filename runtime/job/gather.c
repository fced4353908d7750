#include "runtime/job/gather.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"

#include <stdlib.h>

enum { KEY_BYTES = 48 };

/* The values of one level of the tree. Each stands for `span` consecutive ranks. */
struct level {
    int number;
    int64_t span;
    char key[KEY_BYTES];
};

void rcoll_gather_append(struct rcoll_packer *list, int rank, struct rcoll_blob value)
{
    if (value.bytes == 0)
        return;
    rcoll_pack_number(list, rank);
    rcoll_pack_blob(list, value);
}

void rcoll_job_free_blobs(struct rcoll_blob *all)
{
    for (int rank = 0; all && rank < rcoll_job.size; rank++)
        free(all[rank].data);
    free(all);
}

int rcoll_gather_split(struct rcoll_blob list, struct rcoll_blob **all)
{
    struct rcoll_blob *values = calloc((size_t)rcoll_job.size, sizeof *values);
    int rc = values ? RCOLL_OK : rcoll_out_of_memory();
    for (struct rcoll_unpacker rest = rcoll_unpacker_of(list); rc == RCOLL_OK && rest.left > 0;) {
        int64_t rank = rcoll_unpack_number(&rest);
        struct rcoll_blob value = rcoll_unpack_blob(&rest);
        if (rank >= 0 && rank < rcoll_job.size && !values[rank].data)
            rc = rcoll_blob_copy(value, &values[rank]);
    }
    if (rc < 0)
        rcoll_job_free_blobs(values);
    else
        *all = values;
    return rc;
}

/* The rank that puts the value for the span that begins at `first`. */
static int owner(const struct level *level, int64_t first)
{
    size_t offset = level->number > 0 ? (size_t)level->number - 1 : 0;
    return (int)rcoll_min((size_t)first + offset, (size_t)rcoll_job.size - 1);
}

/* Makes one list of a level's values, for the group of ranks that begins at `first`. */
static int read_group(const struct rcoll_bootstrap *bootstrap, const struct level *level, int64_t first,
                      struct rcoll_blob *list)
{
    struct rcoll_packer packer = {0};
    for (int i = 0; i < RCOLL_GATHER_FAN_IN && first < rcoll_job.size; i++, first += level->span) {
        struct rcoll_blob value;
        int rc = bootstrap->get(owner(level, first), level->key, &value);
        if (rc < 0) {
            free(packer.blob.data);
            return rc;
        }
        if (level->number == 0)
            rcoll_gather_append(&packer, (int)first, value);
        else
            rcoll_pack_raw(&packer, value.data, value.bytes);
        free(value.data);
    }
    return rcoll_pack_end(&packer, list);
}

static int make_summary(const struct rcoll_bootstrap *bootstrap, const struct level *top,
                        rcoll_summarizer *summarize, struct rcoll_blob *summary)
{
    if (!summarize)
        return read_group(bootstrap, top, 0, summary);
    struct rcoll_blob list = {0};
    struct rcoll_blob *all = NULL;
    int rc = read_group(bootstrap, top, 0, &list);
    if (rc == RCOLL_OK)
        rc = rcoll_gather_split(list, &all);
    free(list.data);
    if (rc == RCOLL_OK)
        rc = summarize(all, summary);
    rcoll_job_free_blobs(all);
    return rc;
}

/* A failure is published too, so that all ranks report the same one. */
static int pack_outcome(const struct rcoll_bootstrap *bootstrap, const struct level *top,
                        rcoll_summarizer *summarize, struct rcoll_blob *outcome)
{
    struct rcoll_blob summary = {0};
    struct rcoll_packer packer = {0};
    int rc = make_summary(bootstrap, top, summarize, &summary);
    rcoll_pack_number(&packer, RCOLL_PROTOCOL);
    rcoll_pack_number(&packer, rc);
    if (rc < 0)
        rcoll_pack_text(&packer, rcoll_error_message());
    else
        rcoll_pack_blob(&packer, summary);
    free(summary.data);
    return rcoll_pack_end(&packer, outcome);
}

static int unpack_outcome(struct rcoll_blob outcome, int root, struct rcoll_blob *summary)
{
    struct rcoll_unpacker fields = rcoll_unpacker_of(outcome);
    if (rcoll_unpack_number(&fields) != RCOLL_PROTOCOL)
        return rcoll_fail(RCOLL_ERR_SETTING, "rank %d" RCOLL_OTHER_VERSION, root, rcoll_job.rank);
    int rc = (int)rcoll_unpack_number(&fields);
    if (rc < 0)
        return rcoll_fail(rc, "%s", rcoll_unpack_text(&fields));
    return rcoll_blob_copy(rcoll_unpack_blob(&fields), summary);
}

/* Puts the values of the level above, if this rank owns one, and meets the other ranks. */
static int climb(const struct rcoll_bootstrap *bootstrap, const char *key, struct level *level,
                 rcoll_summarizer *summarize, void (*serve)(void))
{
    struct level below = *level;
    level->number++;
    level->span *= RCOLL_GATHER_FAN_IN;
    snprintf(level->key, sizeof level->key, "%s/%d", key, level->number);
    int64_t first = rcoll_job.rank - rcoll_job.rank % level->span;
    int rc = RCOLL_OK;
    if (rcoll_job.rank == owner(level, first)) {
        struct rcoll_blob value = {0};
        rc = level->span < rcoll_job.size ? read_group(bootstrap, &below, first, &value)
                                          : pack_outcome(bootstrap, &below, summarize, &value);
        if (rc == RCOLL_OK)
            rc = bootstrap->put(level->key, value);
        free(value.data);
    }
    return rc < 0 ? rc : bootstrap->fence(serve);
}

int rcoll_gather_summary(const struct rcoll_bootstrap *bootstrap, const char *key,
                         rcoll_summarizer *summarize, void (*serve)(void), struct rcoll_blob *summary)
{
    struct level level = {.span = 1};
    snprintf(level.key, sizeof level.key, "%s", key);
    /* A rank on its own can read its values at once. */
    int rc = rcoll_job.size > 1 ? bootstrap->fence(serve) : RCOLL_OK;
    if (rc == RCOLL_OK && rcoll_job.size <= RCOLL_GATHER_SMALL_JOB)
        return make_summary(bootstrap, &level, summarize, summary);

    while (rc == RCOLL_OK && level.span < rcoll_job.size)
        rc = climb(bootstrap, key, &level, summarize, serve);
    struct rcoll_blob outcome = {0};
    if (rc == RCOLL_OK)
        rc = bootstrap->get(owner(&level, 0), level.key, &outcome);
    if (rc == RCOLL_OK)
        rc = unpack_outcome(outcome, owner(&level, 0), summary);
    free(outcome.data);
    return rc;
}
