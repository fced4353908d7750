/* Tensors as rcoll takes them: contiguous bytes, an element type and an operator. */
#pragma once

#include "operation.h"

#include <ATen/MemoryOverlap.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace rcoll_torch
{

using Tensors = std::vector<at::Tensor>;

/* ---- Checks, which come before an operation is issued ---- */

inline void check_inputs(at::TensorList tensors, at::ScalarType type)
{
    for (const at::Tensor &tensor : tensors) {
        TORCH_CHECK_VALUE(tensor.is_cpu(), "rcoll takes only tensors on the CPU, and this one is on ",
                          tensor.device());
        TORCH_CHECK_VALUE(
            tensor.layout() == at::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
            "rcoll takes only plain dense tensors, except that all_reduce takes a sparse COO one");
        TORCH_CHECK_VALUE(tensor.scalar_type() == type,
                          "the tensors of one call must have one type, but these are ", type, " and ",
                          tensor.scalar_type());
    }
}

inline void check_outputs(at::TensorList tensors, at::ScalarType type)
{
    check_inputs(tensors, type);
    for (const at::Tensor &tensor : tensors)
        TORCH_CHECK_VALUE(at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
                          "rcoll cannot write to a tensor whose elements share memory, as after expand()");
}

inline void check_count(const char *what, int64_t given, int64_t expected)
{
    TORCH_CHECK_VALUE(given == expected, "the number of ", what, " is ", given, ", but must be ", expected);
}

/* c10d passes lists where there was once a tensor for each of a rank's devices. */
template <typename Item> const Item &only(const std::vector<Item> &list)
{
    check_count("tensors or lists", (int64_t)list.size(), 1);
    return list[0];
}

/* The bytes or the elements of each tensor. */
inline std::vector<size_t> lengths_of(at::TensorList tensors, bool in_bytes)
{
    std::vector<size_t> lengths;
    for (const at::Tensor &tensor : tensors)
        lengths.push_back(in_bytes ? tensor.nbytes() : (size_t)tensor.numel());
    return lengths;
}

inline bool all_equal(const std::vector<size_t> &lengths)
{
    return std::equal(lengths.begin() + 1, lengths.end(), lengths.begin());
}

/* ---- Contiguous memory ---- */

/* The elements of some tensors, end to end. That is the tensors' own memory if they lie so, and else a copy.
 */
class Flat
{
public:
    enum Use { INPUT, OUTPUT };

    /* An INPUT has the tensors' values. It is converted to `type`, if that is given, and does not overlap
     * `apart`. The tensors must outlive this object. */
    Flat(at::TensorList tensors, Use use, const Flat *apart = nullptr,
         std::optional<at::ScalarType> type = {})
        : tensors_(tensors)
    {
        bool in_place = true;
        for (const at::Tensor &tensor : tensors) {
            if (tensor.numel() == 0)
                continue;
            data_ = data_ ? data_ : static_cast<char *>(tensor.data_ptr());
            type_ = type.value_or(tensor.scalar_type());
            in_place &= tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg() &&
                        tensor.scalar_type() == type_ && tensor.data_ptr() == data_ + bytes();
            count_ += tensor.numel();
        }
        if (in_place && !(apart && data_ < apart->data_ + apart->bytes() && apart->data_ < data_ + bytes()))
            return;
        copy_ = at::empty({count_}, at::TensorOptions(type_));
        data_ = static_cast<char *>(copy_.data_ptr());
        if (use == INPUT)
            each_part([](const at::Tensor &tensor, const at::Tensor &part) { part.copy_(tensor); });
    }

    char *data() const { return data_; }
    size_t count() const { return (size_t)count_; }
    size_t bytes() const { return count() * at::elementSize(type_); }
    at::Tensor as_tensor() const { return at::from_blob(data_, {count_}, at::TensorOptions(type_)); }

    void write_back() const
    {
        if (copy_.defined())
            each_part([](const at::Tensor &tensor, const at::Tensor &part) { tensor.copy_(part); });
    }

private:
    template <typename Visit> void each_part(Visit visit) const
    {
        int64_t start = 0;
        for (const at::Tensor &tensor : tensors_) {
            visit(tensor, copy_.narrow(0, start, tensor.numel()).view(tensor.sizes()));
            start += tensor.numel();
        }
    }

    at::TensorList tensors_;
    at::Tensor copy_;
    at::ScalarType type_ = at::kByte;
    char *data_ = nullptr;
    int64_t count_ = 0;
};

/* ---- Reductions ---- */

class Reduction
{
public:
    Reduction(c10d::ReduceOp::RedOpType asked, at::ScalarType given)
        /* A sum of float16 may overflow although the average does not. */
        : scalar_type(asked == c10d::ReduceOp::AVG && given == at::kHalf ? at::kFloat : given),
          averages_(asked == c10d::ReduceOp::AVG)
    {
        static const struct {
            const char *name;
            rcoll_op *of_integers, *of_floats, *of_complex, *of_bools;
        } operators[] = {
            /* in the order of RedOpType */
            {"SUM", RCOLL_SUM, RCOLL_SUM, RCOLL_SUM, RCOLL_LOR},
            {"AVG", RCOLL_SUM, RCOLL_SUM, RCOLL_SUM, nullptr},
            {"PRODUCT", RCOLL_PROD, RCOLL_PROD, RCOLL_PROD, RCOLL_LAND},
            {"MIN", RCOLL_MIN, RCOLL_MIN, nullptr, RCOLL_LAND},
            {"MAX", RCOLL_MAX, RCOLL_MAX, nullptr, RCOLL_LOR},
            {"BAND", RCOLL_BAND, nullptr, nullptr, RCOLL_LAND},
            {"BOR", RCOLL_BOR, nullptr, nullptr, RCOLL_LOR},
            {"BXOR", RCOLL_BXOR, nullptr, nullptr, RCOLL_LXOR},
        };
        static_assert(c10d::ReduceOp::AVG == 1 && c10d::ReduceOp::BXOR == 7);
        TORCH_CHECK_VALUE(asked < std::size(operators), "rcoll does not have the operator PREMUL_SUM");
        const auto &row = operators[asked];
        type = type_of(scalar_type);
        if (given == at::kBool)
            op = row.of_bools;
        else if (at::isComplexType(given))
            op = row.of_complex;
        else
            op = at::isFloatingType(given) ? row.of_floats : row.of_integers;
        /* PyTorch cannot divide the wider unsigned types. */
        TORCH_CHECK_VALUE(op && !(averages_ && at::isBarebonesUnsignedType(given)), "the operator ", row.name,
                          " does not apply to ", given);
    }

    /* Turns the result of `op` into the one that was asked for. */
    void finish(const Flat &result, int ranks) const
    {
        if (averages_ && result.count() > 0) {
            bool is_integer = at::isIntegralType(scalar_type, false);
            result.as_tensor().div_(ranks,
                                    is_integer ? std::optional<std::string_view>("trunc") : std::nullopt);
        }
        result.write_back();
    }

    at::ScalarType scalar_type; /* in which it is computed */
    rcoll_type type;
    const rcoll_op *op;

private:
    static rcoll_type type_of(at::ScalarType type)
    {
        switch (type) {
        case at::kBool:
        case at::kByte: return RCOLL_UINT8;
        case at::kChar: return RCOLL_INT8;
        case at::kShort: return RCOLL_INT16;
        case at::kInt: return RCOLL_INT32;
        case at::kLong: return RCOLL_INT64;
        case at::kUInt16: return RCOLL_UINT16;
        case at::kUInt32: return RCOLL_UINT32;
        case at::kUInt64: return RCOLL_UINT64;
        case at::kHalf: return RCOLL_FP16;
        case at::kBFloat16: return RCOLL_BF16;
        case at::kFloat: return RCOLL_FLOAT;
        case at::kDouble: return RCOLL_DOUBLE;
        case at::kComplexFloat: return RCOLL_FLOAT_COMPLEX;
        case at::kComplexDouble: return RCOLL_DOUBLE_COMPLEX;
        default: TORCH_CHECK_VALUE(false, "rcoll cannot reduce tensors of ", type);
        }
    }

    bool averages_;
};

} // namespace rcoll_torch
