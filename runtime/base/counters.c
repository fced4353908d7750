#include "runtime/base/counters.h"

#include "rcoll_ext.h"
#include "runtime/base/numbers.h"

struct rcoll_counters rcoll_counters;

const char *rcoll_counter(size_t index, uint64_t *value)
{
#define ROW(name) {#name, &rcoll_counters.name},
    static const struct {
        const char *name;
        const uint64_t *value;
    } rows[] = {RCOLL_COUNTERS(ROW)};

    if (index >= RCOLL_LENGTH(rows))
        return NULL;
    if (value)
        *value = *rows[index].value;
    return rows[index].name;
}
