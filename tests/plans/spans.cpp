/* What one rank's steps may touch. Order is taken from the edges alone, not from how they were inferred. */
#include "tests/plans/checker.h"

#include <algorithm>
#include <utility>

namespace plans
{
namespace
{

struct Access {
    int step;
    rcoll_span span;
    bool writes;

    ptrdiff_t end() const { return span.offset + ptrdiff_t(span.bytes); }
};

[[noreturn]] void fail(int step, const std::string &what)
{
    throw Fault("step " + std::to_string(step) + " " + what);
}

std::vector<Access> list_accesses(const rcoll_plan &plan)
{
    std::vector<Access> accesses;
    for (int i = 0; i < plan.step_count; i++) {
        const rcoll_step &step = plan.steps[i];
        auto add = [&](rcoll_span span, bool writes) {
            if (span.bytes > 0)
                accesses.push_back({i, span, writes});
        };
        add(step.left, false);
        add(step.right, false);
        add(step.to, true);
        if (step.kind != RCOLL_STEP_BOARD)
            continue;
        const rcoll_exchange &exchange = plan.exchanges[step.ordinal];
        for (int r = 0;
             exchange.writers.me != RCOLL_OUTSIDE && r < (exchange.personalized ? exchange.readers.size : 1);
             r++)
            add(rcoll_block_at(&exchange.source, r), false);
        for (int w = 0;
             exchange.readers.me != RCOLL_OUTSIDE && w < (exchange.combine ? 1 : exchange.writers.size);
             w++) {
            rcoll_span target =
                exchange.combine ? exchange.target.whole : rcoll_block_at(&exchange.target, w);
            /* A rank's own piece may be where it belongs already. */
            add(target, exchange.combine || w != exchange.writers.me ||
                            !rcoll_same_place(target, rcoll_block_at(&exchange.source, exchange.readers.me)));
        }
    }
    return accesses;
}

void check_operand(int index, const rcoll_span &to, const rcoll_span &from)
{
    if (from.bytes != to.bytes)
        fail(index, "has spans of unequal length");
    if (to.buffer == from.buffer && to.offset != from.offset &&
        size_t(std::abs(to.offset - from.offset)) < to.bytes)
        fail(index, "has spans that partly overlap");
}

void check_picks(int index, const rcoll_step &step)
{
    size_t bytes = step.picks->block_bytes;
    if (step.to.bytes % bytes != 0)
        fail(index, "cuts a block");
    for (size_t i = 0; i < step.to.bytes / bytes; i++)
        if (size_t(step.picks->from[i]) >= step.left.bytes / bytes)
            fail(index, "picks a block beyond its source");
    if (step.to.buffer == step.left.buffer &&
        step.to.offset < step.left.offset + ptrdiff_t(step.left.bytes) &&
        step.left.offset < step.to.offset + ptrdiff_t(step.to.bytes))
        fail(index, "picks from its own target");
}

void check_operands(const rcoll_plan &plan, int index)
{
    const rcoll_step &step = plan.steps[index];
    bool reduces = step.kind == RCOLL_STEP_REDUCE || step.kind == RCOLL_STEP_RECV_REDUCE;
    if (reduces || step.kind == RCOLL_STEP_COPY)
        check_operand(index, step.to, step.left);
    if (step.kind == RCOLL_STEP_PICK)
        check_picks(index, step);
    if (step.kind == RCOLL_STEP_REDUCE)
        check_operand(index, step.to, step.right);
    if (reduces && step.to.bytes % plan.parameters.element_bytes != 0)
        fail(index, "cuts an element");
    if (reduces && plan.parameters.user_op &&
        (step.kind != RCOLL_STEP_REDUCE || !rcoll_same_place(step.to, step.right)))
        fail(index, "needs more than a user's operator does");
}

void check_bounds(const rcoll_plan &plan, const Access &access, const Memory &memory)
{
    const rcoll_span &extent = plan.extent[access.span.buffer];
    if (access.writes && access.span.buffer == RCOLL_INPUT)
        fail(access.step, "writes the input");
    if (access.span.offset < 0 || size_t(access.end()) > memory.bytes())
        fail(access.step, "leaves its buffer");
    if (access.span.offset < extent.offset || access.end() > extent.offset + ptrdiff_t(extent.bytes))
        fail(access.step, "leaves the plan's extent");
}

class Order
{
public:
    explicit Order(const rcoll_plan &plan) : waits_for_(plan.step_count), marked_for_(plan.step_count, -1)
    {
        for (int step = 0; step < plan.step_count; step++) {
            if (waits_for_[step].size() != size_t(plan.steps[step].waits))
                fail(step, "miscounts the steps that it waits for");
            for (int edge = plan.steps[step].first_edge; edge != RCOLL_NONE; edge = plan.edges[edge].next) {
                if (plan.edges[edge].step <= step)
                    fail(step, "has an edge that leads back");
                waits_for_[plan.edges[edge].step].push_back(step);
            }
        }
    }

    /* Searches back from `later`, only as far as it must. Ask in rising order of `later`. */
    bool precedes(int earlier, int later)
    {
        if (marked_for_[later] != later) {
            marked_for_[later] = later;
            frontier_ = {later};
        }
        while (marked_for_[earlier] != later && !frontier_.empty()) {
            int step = frontier_.back();
            frontier_.pop_back();
            for (int before : waits_for_[step])
                if (std::exchange(marked_for_[before], later) != later)
                    frontier_.push_back(before);
        }
        return marked_for_[earlier] == later;
    }

private:
    std::vector<std::vector<int>> waits_for_;
    std::vector<int> marked_for_;
    std::vector<int> frontier_;
};

/* Edges lead forward, so it is enough to order each access after the last write, and a write after the
 * reads since then. */
void check_races(const rcoll_plan &plan, const std::vector<Access> &accesses)
{
    using Point = std::pair<int, ptrdiff_t>;
    struct Cell {
        int writer = RCOLL_NONE;
        std::vector<int> readers;
    };
    std::vector<Point> cuts;
    for (const Access &access : accesses)
        if (access.span.buffer != RCOLL_INPUT) {
            cuts.emplace_back(access.span.buffer, access.span.offset);
            cuts.emplace_back(access.span.buffer, access.end());
        }
    std::sort(cuts.begin(), cuts.end());
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

    Order order(plan);
    std::vector<Cell> cells(cuts.size());
    for (const Access &access : accesses) {
        auto require_after = [&](int earlier) {
            if (earlier != RCOLL_NONE && !order.precedes(earlier, access.step))
                fail(access.step, "races with step " + std::to_string(earlier));
        };
        auto cut = std::lower_bound(cuts.begin(), cuts.end(), Point(access.span.buffer, access.span.offset));
        for (; cut != cuts.end() && *cut < Point(access.span.buffer, access.end()); ++cut) {
            Cell &cell = cells[cut - cuts.begin()];
            require_after(cell.writer);
            if (access.writes) {
                std::for_each(cell.readers.begin(), cell.readers.end(), require_after);
                cell = {access.step, {}};
            } else {
                cell.readers.push_back(access.step);
            }
        }
    }
}

} // namespace

void check_spans(const rcoll_plan &plan, const std::array<Memory, RCOLL_BUFFERS> &memory)
{
    for (int step = 0; step < plan.step_count; step++)
        check_operands(plan, step);
    std::vector<Access> accesses = list_accesses(plan);
    for (const Access &access : accesses)
        check_bounds(plan, access, memory[access.span.buffer]);
    check_races(plan, accesses);
}

} // namespace plans
