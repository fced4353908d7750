/* Every collective, rooted at rank 0 and summing. The variable-count forms get equal counts. */
#include "sweep.h"

enum { ROOT = 0 };

static int complete(struct trial *trial, int result)
{
    if (result == RCOLL_OK && trial->options->form == RCOLL_PERSISTENT)
        result = rcoll_start(trial->request);
    return result == RCOLL_OK ? rcoll_wait(&trial->request, NULL) : result;
}

/* The arguments are expressions in the trial `t`. */
#define COLLECTIVE(name, ...)                                                                      \
    static int name(struct trial *t)                                                               \
    {                                                                                              \
        if (t->options->form == RCOLL_BLOCKING)                                                    \
            return rcoll_##name(__VA_ARGS__);                                                      \
        if (t->options->form == RCOLL_NONBLOCKING)                                                 \
            return complete(t, rcoll_i##name(__VA_ARGS__, &t->request));                           \
        return complete(t, t->request ? RCOLL_OK : rcoll_##name##_init(__VA_ARGS__, &t->request)); \
    }

COLLECTIVE(barrier, RCOLL_WORLD)
COLLECTIVE(bcast, t->output, t->count, t->type, ROOT, RCOLL_WORLD)
COLLECTIVE(allreduce, t->input, t->output, t->count, t->type, RCOLL_SUM, RCOLL_WORLD)
COLLECTIVE(reduce, t->input, t->output, t->count, t->type, RCOLL_SUM, ROOT, RCOLL_WORLD)
COLLECTIVE(reduce_scatter, t->input, t->output, t->count, t->type, RCOLL_SUM, RCOLL_WORLD)
COLLECTIVE(reduce_scatterv, t->input, t->output, t->counts, t->type, RCOLL_SUM, RCOLL_WORLD)
COLLECTIVE(scan, t->input, t->output, t->count, t->type, RCOLL_SUM, RCOLL_WORLD)
COLLECTIVE(exscan, t->input, t->output, t->count, t->type, RCOLL_SUM, RCOLL_WORLD)
COLLECTIVE(gather, t->input, t->output, t->count, t->type, ROOT, RCOLL_WORLD)
COLLECTIVE(gatherv, t->input, t->count, t->output, t->counts, NULL, t->type, ROOT, RCOLL_WORLD)
COLLECTIVE(scatter, t->input, t->output, t->count, t->type, ROOT, RCOLL_WORLD)
COLLECTIVE(scatterv, t->input, t->counts, NULL, t->output, t->count, t->type, ROOT, RCOLL_WORLD)
COLLECTIVE(allgather, t->input, t->output, t->count, t->type, RCOLL_WORLD)
COLLECTIVE(allgatherv, t->input, t->count, t->output, t->counts, NULL, t->type, RCOLL_WORLD)
COLLECTIVE(alltoall, t->input, t->output, t->count, t->type, RCOLL_WORLD)
COLLECTIVE(alltoallv, t->input, t->counts, NULL, t->output, t->counts, NULL, t->type, RCOLL_WORLD)

const struct command collective_commands[] = {
    {SWEEP(barrier, NO_DATA)},
    {SWEEP(bcast, ONE_TO_ALL)},
    {SWEEP(allreduce, SUMMED)},
    {SWEEP(reduce, SUMMED, .only_to_root = true)},
    {SWEEP(reduce_scatter, SUMMED_AND_SCATTERED)},
    {SWEEP(reduce_scatterv, SUMMED_AND_SCATTERED)},
    {SWEEP(scan, SUMMED_UP_TO_HERE)},
    {SWEEP(exscan, SUMMED_BEFORE_HERE)},
    {SWEEP(gather, GATHERED, .only_to_root = true)},
    {SWEEP(gatherv, GATHERED, .only_to_root = true)},
    {SWEEP(scatter, SCATTERED)},
    {SWEEP(scatterv, SCATTERED)},
    {SWEEP(allgather, GATHERED)},
    {SWEEP(allgatherv, GATHERED)},
    {SWEEP(alltoall, EXCHANGED)},
    {SWEEP(alltoallv, EXCHANGED)},
    {0},
};
