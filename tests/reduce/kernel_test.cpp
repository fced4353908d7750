/* Every form of every kernel against the scalar model, bit for bit. */
extern "C" {
#include "runtime/datatype/kernel.h"
}
#include "tests/support/job.h"
#include "tests/support/model.h"

#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <gmock/gmock.h>
#include <numeric>

namespace
{

using Bytes = std::vector<char>;

rcoll_kernel *find(rcoll_type type, const rcoll_op *op)
{
    return rcoll_kernel_find(type, static_cast<rcoll_op_code>(reinterpret_cast<uintptr_t>(op)));
}

enum class Output { apart, over_left, over_right };

/* The buffers start `offset` bytes past an aligned address, and bytes round the output must survive. */
testing::AssertionResult matches_model(rcoll_type type, const rcoll_op *op, size_t count, size_t offset,
                                       Output where)
{
    const size_t guard = 64;
    Bytes left(offset + count * model_bytes(type) + guard, 'l');
    Bytes right(left.size(), 'r');
    Bytes apart(left.size(), 'o');
    model_fill(type, MODEL_HOSTILE, 2 * count, &left[offset], count);
    model_fill(type, MODEL_HOSTILE, 2 * count + 1, &right[offset], count);

    Bytes &out = where == Output::apart ? apart : where == Output::over_left ? left : right;
    Bytes expected = out;
    model_reduce(type, op, &expected[offset], &left[offset], &right[offset], count);
    find(type, op)(&out[offset], &left[offset], &right[offset], count);
    if (out == expected)
        return testing::AssertionSuccess();
    auto wrong = std::mismatch(out.begin(), out.end(), expected.begin()).first - out.begin();
    return testing::AssertionFailure() << rcoll_type_name(type) << ", operator " << op << ", count " << count
                                       << ", offset " << offset << ": byte " << wrong << " is wrong";
}

template <typename T> T apply(rcoll_type type, const rcoll_op *op, T left, T right)
{
    T out;
    find(type, op)(&out, &left, &right, 1);
    return out;
}

class Form : public testing::TestWithParam<const char *>
{
    void SetUp() override
    {
        if (rcoll_kernels_select(GetParam()) != RCOLL_OK)
            GTEST_SKIP() << rcoll_error_message();
        ASSERT_STREQ(rcoll_kernels_form(), GetParam());
    }
};

INSTANTIATE_TEST_SUITE_P(Kernels, Form, testing::Values("portable", "avx2", "avx512"),
                         [](const auto &form) { return form.param; });

TEST_P(Form, MatchesTheModelAtEveryLengthAlignmentAndOverlap)
{
    std::vector<size_t> counts(support::full_run() ? 300 : 70);
    std::iota(counts.begin(), counts.end(), 0);
    counts.insert(counts.end(), {127, 128, 129, 255, 1000, 4097});

    for (int index = 0; index < MODEL_TYPES * MODEL_OPS; index++) {
        auto type = static_cast<rcoll_type>(index / MODEL_OPS);
        const rcoll_op *op = model_op(index % MODEL_OPS);
        ASSERT_EQ(find(type, op) != nullptr, model_applies(type, op)) << rcoll_type_name(type) << " " << op;
        if (!model_applies(type, op))
            continue;
        for (size_t count : counts)
            for (Output where : {Output::apart, Output::over_left, Output::over_right})
                ASSERT_TRUE(matches_model(type, op, count, (count + index) % 17, where));
    }
}

TEST_P(Form, RoundsEverySixteenBitValueCorrectly)
{
    std::vector<uint16_t> left(1 << 16);
    std::iota(left.begin(), left.end(), 0);
    auto right = left, actual = left, expected = left;

    for (int round = 0; round < (support::full_run() ? 256 : 4); round++) {
        for (rcoll_type type : {RCOLL_FP16, RCOLL_BF16}) {
            model_fill(type, MODEL_HOSTILE, round, right.data(), right.size());
            for (const rcoll_op *op : {RCOLL_SUM, RCOLL_PROD, RCOLL_MIN, RCOLL_MAX}) {
                model_reduce(type, op, expected.data(), left.data(), right.data(), left.size());
                find(type, op)(actual.data(), left.data(), right.data(), left.size());
                ASSERT_TRUE(actual == expected) << rcoll_type_name(type) << " " << op << ", round " << round;
            }
        }
    }
}

/* Worked by hand, in case the model and the kernels share a mistake. */
TEST_P(Form, KeepsThePromisesOfTheHeader)
{
    EXPECT_EQ(apply<int32_t>(RCOLL_INT32, RCOLL_SUM, INT32_MAX, 1), INT32_MIN);
    EXPECT_EQ(apply<uint16_t>(RCOLL_UINT16, RCOLL_PROD, 65535, 65535), 1);
    EXPECT_EQ(apply<int64_t>(RCOLL_INT64, RCOLL_LAND, int64_t{1} << 40, 2), 1);
    EXPECT_TRUE(std::signbit(apply(RCOLL_DOUBLE, RCOLL_MIN, 0.0, -0.0)));
    EXPECT_FALSE(std::signbit(apply(RCOLL_DOUBLE, RCOLL_MAX, -0.0, 0.0)));
    EXPECT_TRUE(std::isnan(apply(RCOLL_FLOAT, RCOLL_MIN, 1.0F, NAN)));
    EXPECT_TRUE(std::isnan(apply(RCOLL_FLOAT, RCOLL_MAX, NAN, 1.0F)));
    EXPECT_EQ(apply<uint16_t>(RCOLL_FP16, RCOLL_SUM, 0x6800, 0x3c00), 0x6800); /* 2048 + 1 */
    EXPECT_EQ(apply<uint16_t>(RCOLL_FP16, RCOLL_SUM, 0x6801, 0x3c00), 0x6802); /* 2050 + 1 */
    EXPECT_EQ(apply<uint16_t>(RCOLL_BF16, RCOLL_SUM, 0x4381, 0x3f80), 0x4382); /* 258 + 1 */

    struct Pair {
        double value;
        int32_t location;
    };
    EXPECT_EQ(apply<Pair>(RCOLL_DOUBLE_LOC, RCOLL_MAXLOC, {2, 7}, {2, 3}).location, 3);
    EXPECT_EQ(apply<Pair>(RCOLL_DOUBLE_LOC, RCOLL_MINLOC, {1, 7}, {2, 3}).location, 7);
}

/* Solvers often trap overflow, and start a minimum at the largest number. */
TEST_P(Form, MinAndMaxRaiseNoFloatingPointException)
{
    std::vector<double> values(67, DBL_MAX);
    std::feclearexcept(FE_ALL_EXCEPT);
    for (const rcoll_op *op : {RCOLL_MIN, RCOLL_MAX})
        find(RCOLL_DOUBLE, op)(values.data(), values.data(), values.data(), values.size());
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
}

TEST(Kernels, AnUnknownFormIsRefusedByName)
{
    EXPECT_EQ(rcoll_kernels_select("mmx"), RCOLL_ERR_SETTING);
    EXPECT_THAT(rcoll_error_message(), testing::ContainsRegex("RCOLL_KERNELS.*mmx.*portable"));
}

TEST(Kernels, TheDefaultIsTheBestFormThatRuns)
{
    std::string best;
    for (const char *form : {"portable", "avx2", "avx512"})
        if (rcoll_kernels_select(form) == RCOLL_OK)
            best = form;
    ASSERT_EQ(rcoll_kernels_select("portable"), RCOLL_OK);
    ASSERT_EQ(rcoll_kernels_select(""), RCOLL_OK);
    EXPECT_EQ(rcoll_kernels_form(), best);
}

TEST(Types, HaveSizesAndNames)
{
    for (int index = 0; index < MODEL_TYPES; index++)
        EXPECT_EQ(rcoll_type_bytes(static_cast<rcoll_type>(index)),
                  model_bytes(static_cast<rcoll_type>(index)));
    EXPECT_STREQ(rcoll_type_name(RCOLL_BF16), "bf16");
    EXPECT_EQ(rcoll_type_bytes(static_cast<rcoll_type>(MODEL_TYPES)), 0U);
    EXPECT_EQ(rcoll_type_name(static_cast<rcoll_type>(MODEL_TYPES)), nullptr);
}

} // namespace
