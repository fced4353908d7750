/* Every kernel, as a plain loop that the compiler vectorises for the instruction set in hand. */
#include "runtime/datatype/form.h"
#include "runtime/datatype/elements.h"

/* `out` may equal an operand, but no element depends on another. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* no CPU has vectors of long double */
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Defines a kernel whose `result` is an expression in the operands a and b. */
#define KERNEL(name, T, result)                                                    \
    static void name(void *out, const void *left, const void *right, size_t count) \
    {                                                                              \
        INDEPENDENT                                                                \
        for (size_t i = 0; i < count; i++) {                                       \
            T a = T##_load((const char *)left + i * sizeof(T));                    \
            T b = T##_load((const char *)right + i * sizeof(T));                   \
            T##_store((char *)out + i * sizeof(T), result);                        \
        }                                                                          \
    }

/* ---- Integers. Only min and max care about the sign; unsigned arithmetic wraps. ---- */

#define EXTREME_KERNELS(T)            \
    KERNEL(T##_min, T, a < b ? a : b) \
    KERNEL(T##_max, T, a > b ? a : b)

#define INTEGER_KERNELS(I, U)                \
    KERNEL(U##_sum, U, a + b)                \
    KERNEL(U##_prod, U, 1U * a * b)          \
    EXTREME_KERNELS(I)                       \
    KERNEL(U##_band, U, (a & b))             \
    KERNEL(U##_bor, U, a | b)                \
    KERNEL(U##_bxor, U, a ^ b)               \
    KERNEL(U##_land, U, (a != 0) & (b != 0)) \
    KERNEL(U##_lor, U, (a | b) != 0)         \
    KERNEL(U##_lxor, U, (a != 0) ^ (b != 0))

INTEGER_KERNELS(i8, u8)
INTEGER_KERNELS(i16, u16)
INTEGER_KERNELS(i32, u32)
INTEGER_KERNELS(i64, u64)
INTEGER_KERNELS(i128, u128)
EXTREME_KERNELS(u8)
EXTREME_KERNELS(u16)
EXTREME_KERNELS(u32)
EXTREME_KERNELS(u64)

/* ---- Real and complex numbers ---- */

/* Equal operands can differ in the sign of a zero. Unlike signbit, copysign is vectorised. */
#define NEGATIVE(x) (_Generic(x, f32 : copysignf, f64 : copysign, default : copysignl)(1, x) < 0)
#define LESSER ((a < b) | isunordered(a, a) | ((a == b) & NEGATIVE(a)) ? a : b)
#define GREATER ((a > b) | isunordered(a, a) | ((a == b) & NEGATIVE(b)) ? a : b)

/* GCC 12 fuses a complex product's operations even under -ffp-contract=off, unless something stands
 * between them. */
#define APART(product) ONE_NAN(product)

#define REAL_KERNELS(T)                                                                        \
    KERNEL(T##_sum, T, a + b)                                                                  \
    KERNEL(T##_prod, T, (a * b))                                                               \
    KERNEL(T##_min, T, LESSER)                                                                 \
    KERNEL(T##_max, T, GREATER)                                                                \
    static void T##_complex_sum(void *out, const void *left, const void *right, size_t count)  \
    {                                                                                          \
        T##_sum(out, left, right, 2 * count);                                                  \
    }                                                                                          \
    static void T##_complex_prod(void *out, const void *left, const void *right, size_t count) \
    {                                                                                          \
        INDEPENDENT                                                                            \
        for (size_t i = 0; i < count; i++) {                                                   \
            size_t re = 2 * i * sizeof(T), im = re + sizeof(T);                                \
            T a = T##_load((const char *)left + re), b = T##_load((const char *)left + im);    \
            T c = T##_load((const char *)right + re), d = T##_load((const char *)right + im);  \
            T##_store((char *)out + re, APART(a * c) - APART(b * d));                          \
            T##_store((char *)out + im, APART(a * d) + APART(b * c));                          \
        }                                                                                      \
    }

REAL_KERNELS(f32)
REAL_KERNELS(f64)
REAL_KERNELS(wide)
REAL_KERNELS(f128)

/* ---- 16-bit floats ---- */

/* Maps sign and magnitude to an integer that sorts the same way, with -0 below +0. */
static inline i16 half_order(i16 half)
{
    return (i16)(half ^ (half >> 15 & 0x7fff));
}

static inline i16 half_pick(i16 a, i16 b, bool first, i16 infinity, i16 nan)
{
    bool unordered = ((i16)(a & 0x7fff) > infinity) | ((i16)(b & 0x7fff) > infinity);
    return (i16)(unordered ? nan : first ? a : b);
}

KERNEL(bf16_sum, u16, bf16_narrow(bf16_widen(a) + bf16_widen(b)))
KERNEL(bf16_prod, u16, bf16_narrow(bf16_widen(a) * bf16_widen(b)))
KERNEL(bf16_min, i16, half_pick(a, b, half_order(a) < half_order(b), BF16_INFINITY, BF16_NAN))
KERNEL(bf16_max, i16, half_pick(a, b, half_order(a) > half_order(b), BF16_INFINITY, BF16_NAN))
KERNEL(fp16_min, i16, half_pick(a, b, half_order(a) < half_order(b), FP16_INFINITY, FP16_NAN))
KERNEL(fp16_max, i16, half_pick(a, b, half_order(a) > half_order(b), FP16_INFINITY, FP16_NAN))

#ifdef __F16C__
#include <immintrin.h>

/* Compilers do not vectorise with the conversion instructions, so these are written out. */
static inline __m256 fp16_load8(const char *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)from));
}

static inline void fp16_store8(char *to, __m256 values)
{
    values = _mm256_blendv_ps(values, _mm256_set1_ps(NAN), _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    _mm_storeu_si128((__m128i_u *)to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#define FP16_KERNEL(name, op)                                                        \
    KERNEL(name##_tail, u16, fp16_narrow(fp16_widen(a) op fp16_widen(b)))            \
    static void name(void *out, const void *left, const void *right, size_t count)   \
    {                                                                                \
        const char *a = left, *b = right;                                            \
        size_t body = count / 8 * sizeof(__m128i);                                   \
        for (size_t at = 0; at < body; at += sizeof(__m128i))                        \
            fp16_store8((char *)out + at, fp16_load8(a + at) op fp16_load8(b + at)); \
        if (count % 8 != 0)                                                          \
            name##_tail((char *)out + body, a + body, b + body, count % 8);          \
    }
#else
#define FP16_KERNEL(name, op) KERNEL(name, u16, fp16_narrow(fp16_widen(a) op fp16_widen(b)))
#endif

FP16_KERNEL(fp16_sum, +)
FP16_KERNEL(fp16_prod, *)

/* ---- Values with a location ---- */

/* Whether a minimum strictly prefers a to b. NaN beats every number. */
#define INTEGER_BELOW(a, b) ((a) < (b))
#define INTEGER_ABOVE(a, b) ((a) > (b))
#define REAL_BELOW(a, b) (isnan(a) ? !isnan(b) : (a) < (b) || ((a) == (b) && signbit(a) && !signbit(b)))
#define REAL_ABOVE(a, b) REAL_BELOW(-(a), -(b))

#define LOCATION_KERNEL(name, pair, T, L, beats)                                                  \
    static void name(void *out, const void *left, const void *right, size_t count)                \
    {                                                                                             \
        const size_t bytes = sizeof(struct pair), where = offsetof(struct pair, location);        \
        for (size_t at = 0; at < count * bytes; at += bytes) {                                    \
            const char *first = (const char *)left + at, *second = (const char *)right + at;      \
            T a = T##_load(first), b = T##_load(second);                                          \
            L here = L##_load(first + where), there = L##_load(second + where);                   \
            bool keep_first = beats(a, b) || (!beats(b, a) && REAL_BELOW((f64)here, (f64)there)); \
            memset((char *)out + at, 0, bytes);                                                   \
            T##_store((char *)out + at, keep_first ? a : b);                                      \
            L##_store((char *)out + at + where, keep_first ? here : there);                       \
        }                                                                                         \
    }

#define LOCATION_KERNELS(pair, T, L, KIND)                \
    LOCATION_KERNEL(pair##_min, pair, T, L, KIND##_BELOW) \
    LOCATION_KERNEL(pair##_max, pair, T, L, KIND##_ABOVE)

LOCATION_KERNELS(i16_loc, i16, i32, INTEGER)
LOCATION_KERNELS(i32_loc, i32, i32, INTEGER)
LOCATION_KERNELS(i64_loc, i64, i32, INTEGER)
LOCATION_KERNELS(f32_loc, f32, i32, REAL)
LOCATION_KERNELS(f64_loc, f64, i32, REAL)
LOCATION_KERNELS(wide_loc, wide, i32, REAL)
LOCATION_KERNELS(f32_pair, f32, f32, REAL)
LOCATION_KERNELS(f64_pair, f64, f64, REAL)

/* ---- The table ---- */

#define ARITHMETIC(T) [RCOLL_OP_SUM] = T##_sum, [RCOLL_OP_PROD] = T##_prod
#define EXTREMES(T) [RCOLL_OP_MIN] = T##_min, [RCOLL_OP_MAX] = T##_max
#define BITWISE(T) [RCOLL_OP_BAND] = T##_band, [RCOLL_OP_BOR] = T##_bor, [RCOLL_OP_BXOR] = T##_bxor
#define LOGICAL(T) [RCOLL_OP_LAND] = T##_land, [RCOLL_OP_LOR] = T##_lor, [RCOLL_OP_LXOR] = T##_lxor
#define LOCATED(T) [RCOLL_OP_MINLOC] = T##_min, [RCOLL_OP_MAXLOC] = T##_max
#define INTEGER(T, U) ARITHMETIC(U), EXTREMES(T), BITWISE(U), LOGICAL(U)

const struct rcoll_kernel_table FORM_TABLE = {{
    [RCOLL_BYTE] = {BITWISE(u8)},
    [RCOLL_INT8] = {INTEGER(i8, u8)},
    [RCOLL_INT16] = {INTEGER(i16, u16)},
    [RCOLL_INT32] = {INTEGER(i32, u32)},
    [RCOLL_INT64] = {INTEGER(i64, u64)},
    [RCOLL_UINT8] = {INTEGER(u8, u8)},
    [RCOLL_UINT16] = {INTEGER(u16, u16)},
    [RCOLL_UINT32] = {INTEGER(u32, u32)},
    [RCOLL_UINT64] = {INTEGER(u64, u64)},
    [RCOLL_FP16] = {ARITHMETIC(fp16), EXTREMES(fp16)},
    [RCOLL_BF16] = {ARITHMETIC(bf16), EXTREMES(bf16)},
    [RCOLL_FLOAT] = {ARITHMETIC(f32), EXTREMES(f32)},
    [RCOLL_DOUBLE] = {ARITHMETIC(f64), EXTREMES(f64)},
    [RCOLL_LONG_DOUBLE] = {ARITHMETIC(wide), EXTREMES(wide)},
    [RCOLL_FLOAT_COMPLEX] = {ARITHMETIC(f32_complex)},
    [RCOLL_DOUBLE_COMPLEX] = {ARITHMETIC(f64_complex)},
    [RCOLL_LONG_DOUBLE_COMPLEX] = {ARITHMETIC(wide_complex)},
    [RCOLL_INT16_LOC] = {LOCATED(i16_loc)},
    [RCOLL_INT32_LOC] = {LOCATED(i32_loc)},
    [RCOLL_INT64_LOC] = {LOCATED(i64_loc)},
    [RCOLL_FLOAT_LOC] = {LOCATED(f32_loc)},
    [RCOLL_DOUBLE_LOC] = {LOCATED(f64_loc)},
    [RCOLL_LONG_DOUBLE_LOC] = {LOCATED(wide_loc)},
    [RCOLL_FLOAT_PAIR] = {LOCATED(f32_pair)},
    [RCOLL_DOUBLE_PAIR] = {LOCATED(f64_pair)},
    [RCOLL_INT128] = {INTEGER(i128, u128)},
    [RCOLL_FLOAT128] = {ARITHMETIC(f128), EXTREMES(f128)},
    [RCOLL_FLOAT128_COMPLEX] = {ARITHMETIC(f128_complex)},
}};
