#include "runtime/datatype/elements.h"
#include "runtime/datatype/kernel.h"

static const struct {
    const char *name;
    size_t bytes;
} types[RCOLL_TYPE_COUNT] = {
    [RCOLL_BYTE] = {"byte", 1},
    [RCOLL_INT8] = {"int8", 1},
    [RCOLL_INT16] = {"int16", 2},
    [RCOLL_INT32] = {"int32", 4},
    [RCOLL_INT64] = {"int64", 8},
    [RCOLL_UINT8] = {"uint8", 1},
    [RCOLL_UINT16] = {"uint16", 2},
    [RCOLL_UINT32] = {"uint32", 4},
    [RCOLL_UINT64] = {"uint64", 8},
    [RCOLL_FP16] = {"fp16", 2},
    [RCOLL_BF16] = {"bf16", 2},
    [RCOLL_FLOAT] = {"float", sizeof(float)},
    [RCOLL_DOUBLE] = {"double", sizeof(double)},
    [RCOLL_LONG_DOUBLE] = {"long_double", sizeof(long double)},
    [RCOLL_FLOAT_COMPLEX] = {"float_complex", 2 * sizeof(float)},
    [RCOLL_DOUBLE_COMPLEX] = {"double_complex", 2 * sizeof(double)},
    [RCOLL_LONG_DOUBLE_COMPLEX] = {"long_double_complex", 2 * sizeof(long double)},
    [RCOLL_INT16_LOC] = {"int16_loc", sizeof(struct i16_loc)},
    [RCOLL_INT32_LOC] = {"int32_loc", sizeof(struct i32_loc)},
    [RCOLL_INT64_LOC] = {"int64_loc", sizeof(struct i64_loc)},
    [RCOLL_FLOAT_LOC] = {"float_loc", sizeof(struct f32_loc)},
    [RCOLL_DOUBLE_LOC] = {"double_loc", sizeof(struct f64_loc)},
    [RCOLL_LONG_DOUBLE_LOC] = {"long_double_loc", sizeof(struct wide_loc)},
    [RCOLL_FLOAT_PAIR] = {"float_pair", sizeof(struct f32_pair)},
    [RCOLL_DOUBLE_PAIR] = {"double_pair", sizeof(struct f64_pair)},
    [RCOLL_INT128] = {"int128", 16},
    [RCOLL_FLOAT128] = {"float128", 16},
    [RCOLL_FLOAT128_COMPLEX] = {"float128_complex", 32},
};

size_t rcoll_type_bytes(rcoll_type type)
{
    return (unsigned)type < RCOLL_TYPE_COUNT ? types[type].bytes : 0;
}

const char *rcoll_type_name(rcoll_type type)
{
    return (unsigned)type < RCOLL_TYPE_COUNT ? types[type].name : NULL;
}
