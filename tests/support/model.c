#include "tests/support/model.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum family { RAW, SIGNED, UNSIGNED, REAL, COMPLEX, PAIR, REAL_PAIR };

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

static const struct shape {
    enum family family;
    rcoll_type part; /* of a complex number or a pair */
    size_t bytes;
} shapes[MODEL_TYPES] = {
    [RCOLL_BYTE] = {RAW, RCOLL_BYTE, 1},
    [RCOLL_INT8] = {SIGNED, RCOLL_INT8, 1},
    [RCOLL_INT16] = {SIGNED, RCOLL_INT16, 2},
    [RCOLL_INT32] = {SIGNED, RCOLL_INT32, 4},
    [RCOLL_INT64] = {SIGNED, RCOLL_INT64, 8},
    [RCOLL_UINT8] = {UNSIGNED, RCOLL_UINT8, 1},
    [RCOLL_UINT16] = {UNSIGNED, RCOLL_UINT16, 2},
    [RCOLL_UINT32] = {UNSIGNED, RCOLL_UINT32, 4},
    [RCOLL_UINT64] = {UNSIGNED, RCOLL_UINT64, 8},
    [RCOLL_FP16] = {REAL, RCOLL_FP16, 2},
    [RCOLL_BF16] = {REAL, RCOLL_BF16, 2},
    [RCOLL_FLOAT] = {REAL, RCOLL_FLOAT, 4},
    [RCOLL_DOUBLE] = {REAL, RCOLL_DOUBLE, 8},
    [RCOLL_LONG_DOUBLE] = {REAL, RCOLL_LONG_DOUBLE, 16},
    [RCOLL_FLOAT_COMPLEX] = {COMPLEX, RCOLL_FLOAT, 8},
    [RCOLL_DOUBLE_COMPLEX] = {COMPLEX, RCOLL_DOUBLE, 16},
    [RCOLL_LONG_DOUBLE_COMPLEX] = {COMPLEX, RCOLL_LONG_DOUBLE, 32},
    [RCOLL_INT16_LOC] = {PAIR, RCOLL_INT16, 8},
    [RCOLL_INT32_LOC] = {PAIR, RCOLL_INT32, 8},
    [RCOLL_INT64_LOC] = {PAIR, RCOLL_INT64, 16},
    [RCOLL_FLOAT_LOC] = {PAIR, RCOLL_FLOAT, 8},
    [RCOLL_DOUBLE_LOC] = {PAIR, RCOLL_DOUBLE, 16},
    [RCOLL_LONG_DOUBLE_LOC] = {PAIR, RCOLL_LONG_DOUBLE, 32},
    [RCOLL_FLOAT_PAIR] = {REAL_PAIR, RCOLL_FLOAT, 8},
    [RCOLL_DOUBLE_PAIR] = {REAL_PAIR, RCOLL_DOUBLE, 16},
    [RCOLL_INT128] = {SIGNED, RCOLL_INT128, 16},
    [RCOLL_FLOAT128] = {REAL, RCOLL_FLOAT128, 16},
    [RCOLL_FLOAT128_COMPLEX] = {COMPLEX, RCOLL_FLOAT128, 32},
};

enum { LONG_DOUBLE_USED_BYTES = LDBL_MANT_DIG == 64 ? 10 : 16 };

const rcoll_op *model_op(int index)
{
    static const rcoll_op *const ops[MODEL_OPS] = {RCOLL_SUM,  RCOLL_PROD, RCOLL_MIN,    RCOLL_MAX,
                                                   RCOLL_BAND, RCOLL_BOR,  RCOLL_BXOR,   RCOLL_LAND,
                                                   RCOLL_LOR,  RCOLL_LXOR, RCOLL_MINLOC, RCOLL_MAXLOC};
    return ops[index];
}

size_t model_bytes(rcoll_type type)
{
    return shapes[type].bytes;
}

bool model_applies(rcoll_type type, const rcoll_op *op)
{
    bool arithmetic = op == RCOLL_SUM || op == RCOLL_PROD;
    bool located = op == RCOLL_MINLOC || op == RCOLL_MAXLOC;
    switch (shapes[type].family) {
    case RAW: return op == RCOLL_BAND || op == RCOLL_BOR || op == RCOLL_BXOR;
    case REAL: return arithmetic || op == RCOLL_MIN || op == RCOLL_MAX;
    case COMPLEX: return arithmetic;
    case PAIR:
    case REAL_PAIR: return located;
    default: return !located;
    }
}

/* ---- Integers ---- */

static __int128 read_integer(rcoll_type type, const char *from)
{
    __int128 bits = shapes[type].family == SIGNED && from[shapes[type].bytes - 1] & 0x80 ? -1 : 0;
    memcpy(&bits, from, shapes[type].bytes);
    return bits;
}

static unsigned __int128 combine_integers(const rcoll_op *op, __int128 a, __int128 b)
{
    if (op == RCOLL_SUM)
        return (unsigned __int128)a + b;
    if (op == RCOLL_PROD)
        return (unsigned __int128)a * b;
    if (op == RCOLL_MIN || op == RCOLL_MAX)
        return (a < b) == (op == RCOLL_MIN) ? a : b;
    if (op == RCOLL_BAND)
        return a & b;
    if (op == RCOLL_BOR)
        return a | b;
    if (op == RCOLL_BXOR)
        return a ^ b;
    if (op == RCOLL_LAND)
        return a && b;
    return op == RCOLL_LOR ? a || b : !a != !b;
}

/* ---- Real numbers, held in quadruple precision, which is exact for all of them ---- */

static int fraction_bits(rcoll_type type)
{
    return type == RCOLL_FP16 ? 10 : 7;
}

static int exponent_bias(rcoll_type type)
{
    return type == RCOLL_FP16 ? 15 : 127;
}

static double decode_half(rcoll_type type, uint16_t bits)
{
    int one = 1 << fraction_bits(type);
    int exponent = (bits & 0x7fff) / one;
    int fraction = bits % one;
    int scale = exponent_bias(type) + fraction_bits(type);
    double size = exponent == 0 ? ldexp(fraction, 1 - scale) : ldexp(one + fraction, exponent - scale);
    if (exponent == 2 * exponent_bias(type) + 1)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

static uint16_t encode_half(rcoll_type type, double value)
{
    int one = 1 << fraction_bits(type);
    int bias = exponent_bias(type);
    int infinity = (2 * bias + 1) * one;
    if (isnan(value))
        return infinity + one / 2;
    int sign = signbit(value) ? 0x8000 : 0;
    if (fabs(value) >= ldexp(1, bias + 1))
        return sign + infinity;
    int exponent = fabs(value) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(value);
    int steps = (int)rint(ldexp(fabs(value), fraction_bits(type) - exponent));
    return sign + (exponent + bias - 1) * one + steps;
}

union number {
    uint16_t half;
    float single;
    double twice;
    long double extended;
    quad quadruple;
};

static quad read_number(rcoll_type type, const char *from)
{
    union number number = {.quadruple = 0};
    memcpy(&number, from, shapes[type].bytes);
    switch (type) {
    case RCOLL_FP16:
    case RCOLL_BF16: return decode_half(type, number.half);
    case RCOLL_FLOAT: return number.single;
    case RCOLL_DOUBLE: return number.twice;
    case RCOLL_LONG_DOUBLE: return number.extended;
    case RCOLL_FLOAT128: return number.quadruple;
    default: return (int64_t)read_integer(type, from);
    }
}

static void write_number(rcoll_type type, char *to, quad value)
{
    union number number;
    int64_t integer;
    if (isnan(value))
        value = NAN;
    switch (type) {
    case RCOLL_FP16:
    case RCOLL_BF16: number.half = encode_half(type, (double)value); break;
    case RCOLL_FLOAT: number.single = (float)value; break;
    case RCOLL_DOUBLE: number.twice = (double)value; break;
    case RCOLL_LONG_DOUBLE: number.extended = (long double)value; break;
    case RCOLL_FLOAT128: number.quadruple = value; break;
    default: integer = (int64_t)value; memcpy(&number, &integer, sizeof integer);
    }
    memset(to, 0, shapes[type].bytes);
    memcpy(to, &number, type == RCOLL_LONG_DOUBLE ? LONG_DOUBLE_USED_BYTES : shapes[type].bytes);
}

/* One rounding, in the type's own precision. Double is wide enough to stand in for the 16-bit types. */
static quad calculate(rcoll_type type, const rcoll_op *op, quad a, quad b)
{
    if (type == RCOLL_FLOAT128)
        return op == RCOLL_SUM ? a + b : a * b;
    if (type == RCOLL_LONG_DOUBLE)
        return op == RCOLL_SUM ? (long double)a + (long double)b : (long double)a * (long double)b;
    if (type == RCOLL_FLOAT)
        return op == RCOLL_SUM ? (float)a + (float)b : (float)a * (float)b;
    return op == RCOLL_SUM ? (double)a + (double)b : (double)a * (double)b;
}

/* Whether a minimum, or else a maximum, strictly prefers a to b. */
static bool beats(bool minimum, quad a, quad b)
{
    if (isnan(a) || isnan(b))
        return !isnan(b);
    if (a == b)
        return !signbit(a) != !signbit(b) && (signbit(a) != 0) == minimum;
    return (a < b) == minimum;
}

/* ---- Elements ---- */

static size_t location_offset(rcoll_type part)
{
    return shapes[part].bytes < 4 ? 4 : shapes[part].bytes;
}

static void reduce_complex(rcoll_type part, const rcoll_op *op, char *out, const char *left,
                           const char *right)
{
    size_t half = shapes[part].bytes;
    quad a = read_number(part, left), b = read_number(part, left + half);
    quad c = read_number(part, right), d = read_number(part, right + half);
    if (op == RCOLL_SUM) {
        write_number(part, out, calculate(part, op, a, c));
        write_number(part, out + half, calculate(part, op, b, d));
        return;
    }
    write_number(part, out,
                 calculate(part, RCOLL_SUM, calculate(part, op, a, c), -calculate(part, op, b, d)));
    write_number(part, out + half,
                 calculate(part, RCOLL_SUM, calculate(part, op, a, d), calculate(part, op, b, c)));
}

static void reduce_pair(rcoll_type type, bool minimum, char *out, const char *left, const char *right)
{
    rcoll_type part = shapes[type].part;
    size_t offset = location_offset(part);
    quad a = read_number(part, left), b = read_number(part, right);
    rcoll_type place = shapes[type].family == PAIR ? RCOLL_INT32 : part;
    quad here = read_number(place, left + offset), there = read_number(place, right + offset);
    bool keep_left = beats(minimum, a, b) || (!beats(minimum, b, a) && beats(true, here, there));
    memset(out, 0, shapes[type].bytes);
    write_number(part, out, keep_left ? a : b);
    write_number(place, out + offset, keep_left ? here : there);
}

static void reduce_element(rcoll_type type, const rcoll_op *op, char *out, const char *left,
                           const char *right)
{
    enum family family = shapes[type].family;
    if (family == COMPLEX) {
        reduce_complex(shapes[type].part, op, out, left, right);
    } else if (family == PAIR || family == REAL_PAIR) {
        reduce_pair(type, op == RCOLL_MINLOC, out, left, right);
    } else if (family == REAL) {
        quad a = read_number(type, left), b = read_number(type, right);
        if (op == RCOLL_MIN || op == RCOLL_MAX)
            write_number(type, out, beats(op == RCOLL_MIN, a, b) ? a : b);
        else
            write_number(type, out, calculate(type, op, a, b));
    } else {
        unsigned __int128 result = combine_integers(op, read_integer(type, left), read_integer(type, right));
        memcpy(out, &result, shapes[type].bytes);
    }
}

void model_reduce(rcoll_type type, const rcoll_op *op, void *out, const void *left, const void *right,
                  size_t count)
{
    size_t bytes = shapes[type].bytes;
    for (size_t at = 0; at < count * bytes; at += bytes)
        reduce_element(type, op, (char *)out + at, (const char *)left + at, (const char *)right + at);
}

/* ---- Inputs ---- */

/* SplitMix64. */
static uint64_t draw(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static void fill_noise(char *to, size_t bytes, uint64_t *state)
{
    for (size_t i = 0; i < bytes; i++)
        to[i] = (char)draw(state);
}

static void fill_hostile_real(rcoll_type type, char *to, uint64_t *state)
{
    static const long double special[] = {0,       1,       INFINITY, NAN,     0x1p-24L, 65504,
                                          FLT_MIN, FLT_MAX, DBL_MIN,  DBL_MAX, LDBL_MIN, LDBL_MAX};
    size_t bytes = shapes[type].bytes;
    size_t used = type == RCOLL_LONG_DOUBLE ? LONG_DOUBLE_USED_BYTES : bytes;
    /* Most bit patterns are no valid x87 number. */
    if (used == bytes && draw(state) % 3 == 0) {
        fill_noise(to, bytes, state);
        return;
    }
    long double value = special[draw(state) % (sizeof special / sizeof *special)];
    write_number(type, to, value);
    if (isnan(value))
        to[0] = (char)(to[0] | (draw(state) & 0x3f));
    if (draw(state) % 2)
        to[used - 1] = (char)(to[used - 1] | 0x80);
    fill_noise(to + used, bytes - used, state);
}

static void fill_element(rcoll_type type, model_values values, char *to, uint64_t *state)
{
    const struct shape *shape = &shapes[type];
    if (shape->family == COMPLEX) {
        fill_element(shape->part, values, to, state);
        fill_element(shape->part, values, to + shape->bytes / 2, state);
    } else if (shape->family == REAL_PAIR) {
        write_number(shape->part, to, draw(state) % 2); /* for ties */
        if (draw(state) % 2)
            fill_element(shape->part, values, to, state);
        fill_element(shape->part, values, to + shape->bytes / 2, state);
    } else if (shape->family == PAIR) {
        memset(to, 0, shape->bytes);
        if (values == MODEL_HOSTILE)
            fill_noise(to, shape->bytes, state);
        if (draw(state) % 2)
            fill_element(shape->part, values, to, state);
        else
            write_number(shape->part, to, draw(state) % 2); /* for ties */
        int32_t location = (int32_t)draw(state);
        memcpy(to + location_offset(shape->part), &location, sizeof location);
    } else if (shape->family != REAL) {
        /* Zeros matter to the logical operators, and so do values whose low bits are zero. */
        unsigned __int128 bits = draw(state);
        if (shape->bytes > sizeof(uint64_t))
            bits = bits << 64 | draw(state);
        uint64_t shift = draw(state) % 128;
        bits = shift < 48 ? bits | 1 : shift < 112 ? bits << (shift - 48) % (8 * shape->bytes) : 0;
        memcpy(to, &bits, shape->bytes);
    } else if (values == MODEL_HOSTILE && draw(state) % 2) {
        fill_hostile_real(type, to, state);
    } else {
        long double fraction = (long double)(int64_t)draw(state) * 0x1p-63L;
        write_number(type, to, fraction * (1 << draw(state) % 7) / 4);
    }
}

void model_fill(rcoll_type type, model_values values, uint64_t seed, void *data, size_t count)
{
    uint64_t state = draw(&seed);
    for (size_t i = 0; i < count; i++)
        fill_element(type, values, (char *)data + i * shapes[type].bytes, &state);
}
