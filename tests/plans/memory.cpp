#include "tests/plans/memory.h"

#include <algorithm>

namespace plans
{
namespace
{

Symbol scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* Calls `visit` with pairs of runs that are equally long. */
template <typename Visit> void zip(const Data &left, const Data &right, Visit visit)
{
    size_t used_left = 0, used_right = 0;
    for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
        size_t bytes = std::min(a->bytes - used_left, b->bytes - used_right);
        visit(Run{bytes, a->symbol, a->index + ptrdiff_t(used_left)},
              Run{bytes, b->symbol, b->index + ptrdiff_t(used_right)});
        if ((used_left += bytes) == a->bytes)
            ++a, used_left = 0;
        if ((used_right += bytes) == b->bytes)
            ++b, used_right = 0;
    }
}

} // namespace

Symbol operand(int rank, int block)
{
    return scramble((uint64_t(rank + 1) << 32) + uint32_t(block));
}

Symbol join(Symbol left, Symbol right, bool exact)
{
    if (left == garbage || right == garbage)
        return garbage;
    return exact ? left + right : scramble(scramble(left) + right);
}

Data reduce(const Data &left, const Data &right, bool exact)
{
    Data result;
    zip(left, right, [&](const Run &a, const Run &b) {
        result.push_back({a.bytes, a.index == b.index ? join(a.symbol, b.symbol, exact) : garbage, a.index});
    });
    return result;
}

/* Pairs the first operands until a power of two remain, and then joins neighbours level by level. */
Data reduce_in_order(std::vector<Data> operands, bool exact)
{
    while (operands.size() > 1) {
        size_t remaining = 1;
        while (2 * remaining < operands.size())
            remaining *= 2;
        size_t pairs = operands.size() - remaining;
        for (size_t i = 0; i < remaining; i++)
            operands[i] =
                i < pairs ? reduce(operands[2 * i], operands[2 * i + 1], exact) : operands[i + pairs];
        operands.resize(remaining);
    }
    return operands.front();
}

Symbol tree(int size, bool exact)
{
    std::vector<Data> operands(size);
    for (int rank = 0; rank < size; rank++)
        operands[rank] = {{1, operand(rank), 0}};
    return reduce_in_order(operands, exact).front().symbol;
}

size_t Memory::range_at(ptrdiff_t offset) const
{
    auto after = std::upper_bound(ranges_.begin(), ranges_.end(), offset,
                                  [](ptrdiff_t at, const Range &range) { return at < range.start; });
    return after - ranges_.begin() - 1;
}

Data Memory::read(ptrdiff_t offset, size_t bytes) const
{
    Data data;
    ptrdiff_t end = offset + ptrdiff_t(bytes);
    for (size_t i = bytes ? range_at(offset) : 0; offset < end; i++) {
        ptrdiff_t stop = i + 1 < ranges_.size() ? std::min(end, ranges_[i + 1].start) : end;
        data.push_back({size_t(stop - offset), ranges_[i].symbol, offset + ranges_[i].shift});
        offset = stop;
    }
    return data;
}

size_t Memory::split(ptrdiff_t offset)
{
    size_t i = range_at(offset);
    if (ranges_[i].start == offset)
        return i;
    ranges_.insert(ranges_.begin() + i + 1, {offset, ranges_[i].symbol, ranges_[i].shift});
    return i + 1;
}

void Memory::merge_with_previous(size_t range)
{
    if (range > 0 && ranges_[range].symbol == ranges_[range - 1].symbol &&
        ranges_[range].shift == ranges_[range - 1].shift)
        ranges_.erase(ranges_.begin() + range);
}

void Memory::write(ptrdiff_t offset, const Data &data)
{
    for (const Run &run : data) {
        if (run.bytes == 0)
            continue;
        size_t first = split(offset);
        size_t last = split(offset + ptrdiff_t(run.bytes));
        ranges_[first] = {offset, run.symbol, run.index - offset};
        ranges_.erase(ranges_.begin() + first + 1, ranges_.begin() + last);
        merge_with_previous(first + 1);
        merge_with_previous(first);
        offset += ptrdiff_t(run.bytes);
    }
}

ptrdiff_t Memory::first_difference(const Memory &expected) const
{
    ptrdiff_t offset = 0, found = -1;
    zip(read(0, bytes_), expected.read(0, bytes_), [&](const Run &actual, const Run &wanted) {
        bool same = actual.symbol == wanted.symbol && actual.index == wanted.index;
        if (found < 0 && wanted.symbol != garbage && !same)
            found = offset;
        offset += ptrdiff_t(actual.bytes);
    });
    return found;
}

} // namespace plans
