#pragma once

#include <stddef.h>
#include <stdint.h>

#define RCOLL_KIB ((size_t)1 << 10)
#define RCOLL_MIB ((size_t)1 << 20)
#define RCOLL_LENGTH(array) (sizeof(array) / sizeof *(array))

static inline size_t rcoll_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t rcoll_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t rcoll_divide_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static inline size_t rcoll_round_up(size_t value, size_t unit)
{
    return rcoll_divide_up(value, unit) * unit;
}

/* The largest power of two that is not above a positive value. */
static inline int rcoll_floor_pow2(int value)
{
    return 1 << (31 - __builtin_clz((unsigned)value));
}

/* Folds a value into a running hash. It is not cryptographic. */
static inline uint64_t rcoll_mix(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}
