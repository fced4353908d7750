#include "pattern.h"

#include "runtime/base/numbers.h"

#include <string.h>

/* A pattern repeats, so that writing it is as fast as copying. With a prime period, data that is
 * displaced by some chunks still shows. */
enum { PERIOD = 509, MOST_ADDENDS = 16 };

static unsigned value_at(const struct pattern *pattern, size_t index, unsigned stride)
{
    unsigned place = (pattern->offset + index) % PERIOD;
    unsigned sum = 0;
    for (int rank = pattern->first; rank < pattern->end; rank++) {
        unsigned mixed = (place + 1) * (2 * rank + 1) * 0x9e3779b1U >> 16;
        if (!pattern->summable)
            sum += 1 + mixed % 127;
        else if ((place + rank) % stride == 0)
            sum += 1 + mixed % (127 / MOST_ADDENDS);
    }
    return sum;
}

static void encode(rcoll_type type, unsigned value, char *to, size_t bytes)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } number = {.single = (float)value};
    uint32_t single_bits = (uint32_t)number.bits;

    switch (type) {
    case RCOLL_FLOAT: break;
    case RCOLL_DOUBLE: number.twice = value; break;
    case RCOLL_BF16: number.bits = single_bits >> 16; break;
    case RCOLL_FP16: number.bits = value ? (single_bits >> 13) - ((127 - 15) << 10) : 0; break;
    default: number.bits = value;
    }
    memcpy(to, &number, bytes);
}

void pattern_write(const struct pattern *pattern, char *data, size_t count)
{
    size_t bytes = rcoll_type_bytes(pattern->type);
    unsigned stride = (rcoll_size(RCOLL_WORLD) + MOST_ADDENDS - 1) / MOST_ADDENDS;
    for (size_t i = 0; i < rcoll_min(count, PERIOD); i++)
        encode(pattern->type, value_at(pattern, i, stride), data + i * bytes, bytes);
    for (size_t at = PERIOD; at < count; at += PERIOD)
        memcpy(data + at * bytes, data, rcoll_min(count - at, PERIOD) * bytes);
}

bool pattern_matches(const struct pattern *pattern, const char *data, size_t count)
{
    size_t bytes = rcoll_type_bytes(pattern->type);
    char expected[PERIOD * sizeof(double)];
    pattern_write(pattern, expected, rcoll_min(count, PERIOD));
    for (size_t at = 0; at < count; at += PERIOD)
        if (memcmp(data + at * bytes, expected, rcoll_min(count - at, PERIOD) * bytes) != 0)
            return false;
    return true;
}
