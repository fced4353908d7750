/* Every rank's input is a pattern that any other rank can compute, so results are checked locally. */
#pragma once

#include <rcoll_ext.h>

/* The sum of the inputs of ranks `first` up to `end`, from their element `offset` on. */
struct pattern {
    rcoll_type type;
    bool summable; /* values are so small and sparse that every sum is exact in every type */
    int first;
    int end;
    size_t offset;
};

void pattern_write(const struct pattern *pattern, char *data, size_t count);
bool pattern_matches(const struct pattern *pattern, const char *data, size_t count);
