/* The element types under short names, and how each is loaded and stored at any alignment.
 *
 * A store of a floating-point value turns every NaN into the same one. Which operand's payload an
 * instruction keeps depends on the CPU, and on an order that compilers feel free to swap. */
#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef __int128 i128;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;
typedef long double wide;
#if LDBL_MANT_DIG == 113
typedef long double f128;
#else
typedef __float128 f128;
#endif

#define ONE_NAN(value) (isnan(value) ? NAN : (value))

#define ACCESSORS(T, stored, used_bytes)                        \
    static inline T T##_load(const char *from)                  \
    {                                                           \
        T value;                                                \
        memcpy(&value, from, sizeof value);                     \
        return value;                                           \
    }                                                           \
    static inline void T##_store(char *to, T value)             \
    {                                                           \
        T result = (stored);                                    \
        memcpy(to, &result, used_bytes);                        \
        memset(to + (used_bytes), 0, sizeof(T) - (used_bytes)); \
    }

ACCESSORS(i8, value, 1)
ACCESSORS(i16, value, 2)
ACCESSORS(i32, value, 4)
ACCESSORS(i64, value, 8)
ACCESSORS(i128, value, 16)
ACCESSORS(u8, value, 1)
ACCESSORS(u16, value, 2)
ACCESSORS(u32, value, 4)
ACCESSORS(u64, value, 8)
ACCESSORS(u128, value, 16)
ACCESSORS(f32, ONE_NAN(value), 4)
ACCESSORS(f64, ONE_NAN(value), 8)
ACCESSORS(f128, ONE_NAN(value), 16)
/* The x87 format fills only ten bytes. */
ACCESSORS(wide, ONE_NAN(value), LDBL_MANT_DIG == 64 ? 10 : sizeof(wide))

#define WITH_LOCATION(name, T, L) \
    struct name {                 \
        T value;                  \
        L location;               \
    }

WITH_LOCATION(i16_loc, i16, i32);
WITH_LOCATION(i32_loc, i32, i32);
WITH_LOCATION(i64_loc, i64, i32);
WITH_LOCATION(f32_loc, f32, i32);
WITH_LOCATION(f64_loc, f64, i32);
WITH_LOCATION(wide_loc, wide, i32);
WITH_LOCATION(f32_pair, f32, f32);
WITH_LOCATION(f64_pair, f64, f64);

/* ---- The 16-bit formats, which are computed in float. It has more than twice their precision, so
 * rounding first to float and then to 16 bits gives the correctly rounded sum or product. ---- */

enum { FP16_INFINITY = 0x7c00, FP16_NAN = 0x7e00, BF16_INFINITY = 0x7f80, BF16_NAN = 0x7fc0 };

static inline u32 f32_bits(f32 value)
{
    return u32_load((const char *)&value);
}

static inline f32 f32_of_bits(u32 bits)
{
    return f32_load((const char *)&bits);
}

/* Drops low bits, rounding to nearest and to even. */
static inline u32 round_off(u32 bits, int dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static inline f32 bf16_widen(u16 half)
{
    return f32_of_bits((u32)half << 16);
}

static inline u16 bf16_narrow(f32 value)
{
    return round_off(f32_bits(ONE_NAN(value)), 16);
}

enum { FP16_DROPPED_BITS = 13, FP16_REBIAS = (127 - 15) << 23, FP16_LEAST_NORMAL = 0x400 };

static inline f32 fp16_widen(u16 half)
{
    i32 size = half & 0x7fff;
    u32 normal = (size << FP16_DROPPED_BITS) + (size >= FP16_INFINITY ? 2 * FP16_REBIAS : FP16_REBIAS);
    u32 subnormal = f32_bits((f32)size * 0x1p-24F);
    return f32_of_bits((u32)(half & 0x8000) << 16 | (size < FP16_LEAST_NORMAL ? subnormal : normal));
}

static inline u16 fp16_narrow(f32 value)
{
    f32 size = fabsf(value);
    u32 normal = round_off(f32_bits(size < 0x1p16F ? size : 0x1p16F) - FP16_REBIAS, FP16_DROPPED_BITS);
    /* The last bit of 0.5 is worth the least subnormal, so this addition does the rounding. */
    u32 subnormal = f32_bits(size + 0.5F) - f32_bits(0.5F);
    u32 half = (f32_bits(value) >> 16 & 0x8000) | (size < 0x1p-14F ? subnormal : normal);
    return isnan(value) ? FP16_NAN : half;
}
