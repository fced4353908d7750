#include "json.h"

#include "options.h"

#include <math.h>
#include <stdlib.h>

static bool has_results;

static void print(json_t *value, size_t flags)
{
    if (!value)
        rcoll_abort_because(EXIT_FAILURE, "out of memory");
    /* With more digits than a double holds, 0.1 would appear as 0.10000000000000001. */
    json_dumpf(value, stdout, flags | JSON_REAL_PRECISION(15));
    json_decref(value);
}

void results_begin(json_t *members)
{
    fputs("{\"format\": 1, ", stdout);
    print(members, JSON_EMBED);
    fputs(", \"results\": [", stdout);
    has_results = false;
}

void results_add(json_t *result)
{
    fputs(has_results ? ",\n  " : "\n  ", stdout);
    print(result, 0);
    has_results = true;
}

void results_end(void)
{
    puts("\n]}");
}

json_t *figure(double value)
{
    if (!isfinite(value))
        return json_null();
    double rounded = round(value * 1e6) / 1e6;
    return rounded == trunc(rounded) ? json_integer((json_int_t)rounded) : json_real(rounded);
}
