#include "runtime/base/counters.h"

#include "rcoll_ext.h"
#include "runtime/base/numbers.h"

struct rcoll_counters rcoll_counters;

#define ROW(name, help) {#name, help, &rcoll_counters.name},
static const struct {
    const char *name, *help;
    const uint64_t *value;
} rows[] = {RCOLL_COUNTERS(ROW)};

const char *rcoll_counter_help(size_t index)
{
    return index < RCOLL_LENGTH(rows) ? rows[index].help : NULL;
}

/* Any thread may read a counter at any time, without the lock, while the holder of the lock adds to it. */
__attribute__((no_sanitize("thread"))) const char *rcoll_counter(size_t index, uint64_t *value)
{
    if (index >= RCOLL_LENGTH(rows))
        return NULL;
    if (value)
        *value = __atomic_load_n(rows[index].value, __ATOMIC_RELAXED); /* relaxed: it guards no data */
    return rows[index].name;
}
