/* A buffer of symbols: each byte is known by the expression that made it and its place in the operands. */
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace plans
{

struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/* A hash of an expression. */
using Symbol = uint64_t;
constexpr Symbol garbage = 0;

Symbol operand(int rank, int block = 0);
/* Neither commutative nor associative, unless `exact`. */
Symbol join(Symbol left, Symbol right, bool exact);
/* The fixed tree of a reduction. */
Symbol tree(int size, bool exact);

struct Run {
    size_t bytes;
    Symbol symbol;
    ptrdiff_t index; /* of its first byte in the operands */
};
using Data = std::vector<Run>;

/* Bytes from different places in the operands give garbage. */
Data reduce(const Data &left, const Data &right, bool exact);
/* The fixed tree over these operands. */
Data reduce_in_order(std::vector<Data> operands, bool exact);

class Memory
{
public:
    Memory() = default;
    explicit Memory(size_t bytes) : bytes_(bytes) {}

    size_t bytes() const { return bytes_; }
    Data read(ptrdiff_t offset, size_t bytes) const;
    void write(ptrdiff_t offset, const Data &data);
    /* The first byte that differs from one of `expected` that is not garbage, or -1. */
    ptrdiff_t first_difference(const Memory &expected) const;

private:
    /* It lasts until the next one starts. Byte x of the buffer has index x + shift. */
    struct Range {
        ptrdiff_t start;
        Symbol symbol;
        ptrdiff_t shift;
    };

    size_t range_at(ptrdiff_t offset) const;
    size_t split(ptrdiff_t offset);
    void merge_with_previous(size_t range);

    size_t bytes_ = 0;
    std::vector<Range> ranges_ = {{0, garbage, 0}};
};

} // namespace plans
