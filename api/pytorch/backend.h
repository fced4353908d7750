/* The backend that c10d calls. Each function checks its arguments, and issues an operation to the group. */
#pragma once

#include "collectives.h"
#include "work.h"

#include <pybind11/pybind11.h>

namespace rcoll_torch
{

/* Calls a predicate of rcoll_torch/__init__.py. */
inline bool ask_python(const char *predicate)
{
    pybind11::gil_scoped_acquire gil;
    return pybind11::module_::import("rcoll_torch").attr(predicate)().cast<bool>();
}

class Backend : public c10d::Backend
{
public:
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Kind = c10d::OpType;

    explicit Backend(const GroupOptions &options)
        : c10d::Backend(options.store.rank, options.store.size),
          group_(with_pytorch_errors([&] { return std::make_shared<Group>(options); }))
    {
        init();
    }

    ~Backend() override { group_->close(); }

    const std::string getBackendName() const override { return "rcoll"; }
    void setTimeout(std::chrono::milliseconds timeout) override { group_->set_timeout(timeout); }
    void abort() override { group_->abort(); }

    /* TORCH_DISTRIBUTED_DEBUG=DETAIL compares these between the ranks. All begin at 0. */
    void setSequenceNumberForGroup() override {}
    uint64_t getSequenceNumberForGroup() override { return group_->issued(); }

    void shutdown() override
    {
        /* A function of atexit cannot tell whether the script has failed. The job then ends in exit(). */
        if (ask_python("_is_in_atexit"))
            group_->close();
        else
            group_->shut_down(ask_python("_is_handling_failure"));
    }

    Handle barrier(const c10d::BarrierOptions &options) override
    {
        return issue(Kind::BARRIER, "rcoll:barrier", options, {},
                     [](rcoll_comm *comm) { check(rcoll_barrier(comm)); });
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        int root = root_of(options);
        (root == rank_ ? check_inputs : check_outputs)(tensors, only(tensors).scalar_type());
        return issue(Kind::BROADCAST, "rcoll:broadcast", options, tensors,
                     [tensor = tensors[0], root](rcoll_comm *comm) { run_broadcast(tensor, root, comm); });
    }

    /* ---- Reductions ---- */

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        const at::Tensor &tensor = only(tensors);
        if (!tensor.is_sparse() || !tensor.is_cpu())
            return allreduce_dense(Kind::ALLREDUCE, tensors, options);
        TORCH_CHECK_VALUE(options.reduceOp.op_ == c10d::ReduceOp::SUM, "only SUM applies to a sparse tensor");
        return issue(Kind::_ALLREDUCE_SPARSE, "rcoll:sparse_all_reduce", options, tensors,
                     [tensor](rcoll_comm *comm) { run_sparse_allreduce(tensor, comm); });
    }

    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        return allreduce(tensors, options);
    }

    Handle allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options) override
    {
        TORCH_CHECK_VALUE(!tensors.empty(), "the list of tensors is empty");
        return allreduce_dense(Kind::ALLREDUCE_COALESCED, tensors, options);
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &options) override
    {
        int root = root_of(options);
        (root == rank_ ? check_outputs : check_inputs)(tensors, only(tensors).scalar_type());
        Reduction how(options.reduceOp, tensors[0].scalar_type());
        return issue(
            Kind::REDUCE, "rcoll:reduce", options, tensors,
            [tensor = tensors[0], how, root](rcoll_comm *comm) { run_reduce(tensor, how, root, comm); });
    }

    Handle reduce_scatter(Tensors &outputs, std::vector<Tensors> &lists,
                          const c10d::ReduceScatterOptions &options) override
    {
        const at::Tensor &output = only(outputs);
        const Tensors &inputs = only(lists);
        check_outputs(output, output.scalar_type());
        check_inputs(inputs, output.scalar_type());
        Counts counts = uneven_counts(inputs, output, false);
        Reduction how(options.reduceOp, output.scalar_type());
        return issue(Kind::REDUCE_SCATTER, "rcoll:reduce_scatter", options, outputs,
                     [=](rcoll_comm *comm) { run_reduce_scatter(output, inputs, counts, how, comm); });
    }

    Handle _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                const c10d::ReduceScatterOptions &options) override
    {
        return reduce_scatter_each(Kind::_REDUCE_SCATTER_BASE, {output}, {input}, options);
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &options) override
    {
        return reduce_scatter_each(Kind::COALESCED, outputs, inputs, options);
    }

    /* ---- Gathering and scattering ---- */

    Handle allgather(std::vector<Tensors> &lists, Tensors &inputs,
                     const c10d::AllgatherOptions &options) override
    {
        const Tensors &outputs = only(lists);
        const at::Tensor &input = only(inputs);
        check_inputs(input, input.scalar_type());
        check_outputs(outputs, input.scalar_type());
        Counts counts = uneven_counts(outputs, input, true);
        return issue(Kind::ALLGATHER, "rcoll:all_gather", options, outputs,
                     [=](rcoll_comm *comm) { run_allgather(outputs, input, counts, comm); });
    }

    Handle _allgather_base(at::Tensor &output, at::Tensor &input,
                           const c10d::AllgatherOptions &options) override
    {
        return allgather_each(Kind::_ALLGATHER_BASE, {output}, {input}, options);
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &options) override
    {
        return allgather_each(Kind::COALESCED, outputs, inputs, options);
    }

    /* There is a list for each rank, with a tensor for each input. */
    Handle allgather_coalesced(std::vector<Tensors> &lists, Tensors &inputs,
                               const c10d::AllgatherOptions &options) override
    {
        TORCH_CHECK_VALUE(!inputs.empty(), "the list of tensors is empty");
        check_inputs(inputs, inputs[0].scalar_type());
        check_count("output lists", (int64_t)lists.size(), size_);
        Tensors outputs;
        for (const Tensors &list : lists) {
            check_outputs(list, inputs[0].scalar_type());
            TORCH_CHECK_VALUE(lengths_of(list, false) == lengths_of(inputs, false),
                              "each output list must have tensors of the inputs' sizes");
            outputs.insert(outputs.end(), list.begin(), list.end());
        }
        return issue(Kind::ALLGATHER_COALESCED, "rcoll:all_gather", options, outputs,
                     [=](rcoll_comm *comm) { run_allgather(outputs, inputs, {}, comm); });
    }

    Handle gather(std::vector<Tensors> &lists, Tensors &inputs, const c10d::GatherOptions &options) override
    {
        int root = root_of(options);
        const at::Tensor &input = only(inputs);
        check_inputs(input, input.scalar_type());
        Tensors outputs = list_at_root(root, lists, input);
        check_outputs(outputs, input.scalar_type());
        return issue(Kind::GATHER, "rcoll:gather", options, outputs,
                     [=](rcoll_comm *comm) { run_gather(outputs, input, root, comm); });
    }

    Handle scatter(Tensors &outputs, std::vector<Tensors> &lists,
                   const c10d::ScatterOptions &options) override
    {
        int root = root_of(options);
        const at::Tensor &output = only(outputs);
        check_outputs(output, output.scalar_type());
        Tensors inputs = list_at_root(root, lists, output);
        check_inputs(inputs, output.scalar_type());
        return issue(Kind::SCATTER, "rcoll:scatter", options, outputs,
                     [=](rcoll_comm *comm) { run_scatter(output, inputs, root, comm); });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options) override
    {
        check_count("inputs", (int64_t)inputs.size(), size_);
        check_count("outputs", (int64_t)outputs.size(), size_);
        check_inputs(inputs, inputs[0].scalar_type());
        check_outputs(outputs, inputs[0].scalar_type());
        return exchange(Kind::ALLTOALL, outputs, lengths_of(outputs, true), inputs, lengths_of(inputs, true),
                        options);
    }

    Handle alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                         std::vector<int64_t> &input_rows, const c10d::AllToAllOptions &options) override
    {
        check_inputs(input, input.scalar_type());
        check_outputs(output, input.scalar_type());
        Counts output_counts = split(output, output_rows);
        Counts input_counts = split(input, input_rows);
        if (!output_rows.empty() || !input_rows.empty())
            return exchange(Kind::ALLTOALL_BASE, {output}, output_counts, {input}, input_counts, options);
        check_count("elements in the output", output.numel(), input.numel());
        return exchange(Kind::ALLTOALL_BASE, {output}, {}, {input}, {}, options);
    }

    /* ---- Sends and receives ---- */

    Handle send(Tensors &tensors, int to, int tag) override
    {
        check_inputs(tensors, only(tensors).scalar_type());
        return transfer(Kind::SEND, tensors, to, tag);
    }

    Handle recv(Tensors &tensors, int from, int tag) override
    {
        check_outputs(tensors, only(tensors).scalar_type());
        check_rank("source", from);
        return transfer(Kind::RECV, tensors, from, tag);
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        check_outputs(tensors, only(tensors).scalar_type());
        return transfer(Kind::RECVANYSOURCE, tensors, RCOLL_ANY_SOURCE, tag);
    }

private:
    template <typename Options>
    Handle issue(Kind kind, const char *title, const Options &options, Tensors outputs, Work::Body body)
    {
        auto work =
            c10::make_intrusive<Work>(group_, rank_, kind, title, std::move(outputs), std::move(body));
        work->timeout = std::max(options.timeout, kNoTimeout);
        bool blocks = !options.asyncOp || !can_announce_later();
        with_pytorch_errors([&] { group_->issue(work->share(), blocks); });
        if (blocks)
            work->wait(kNoTimeout);
        return work;
    }

    Handle transfer(Kind kind, const Tensors &tensors, int peer, int tag)
    {
        TORCH_CHECK_VALUE(tag >= 0, "the tag is ", tag, ", but must not be negative");
        bool receives = kind != Kind::SEND;
        /* A message may be shorter than its receive, so a copy begins with the tensor's values there too. */
        struct Message {
            at::Tensor tensor;
            Flat data{tensor, Flat::INPUT};
        };
        at::AutoDispatchBelowADInplaceOrView no_autograd;
        std::shared_ptr<Message> message(new Message{tensors[0]});
        auto work = c10::make_intrusive<Work>(group_, rank_, kind, receives ? "rcoll:recv" : "rcoll:send",
                                              tensors, [message, receives](rcoll_comm *) {
                                                  if (receives)
                                                      message->data.write_back();
                                              });
        work->receives = receives;
        const Flat &data = message->data;
        auto start = [&](rcoll_comm *comm, rcoll_request **request) {
            return receives ? rcoll_irecv(data.data(), data.bytes(), RCOLL_BYTE, peer, tag, comm, request)
                            : rcoll_isend(data.data(), data.bytes(), RCOLL_BYTE, peer, tag, comm, request);
        };
        Attendance attendance(*work);
        with_pytorch_errors([&] { group_->start_transfer(work->share(), start); });
        if (work->is_done())
            work->announce();
        return work;
    }

    Handle allreduce_dense(Kind kind, const Tensors &tensors, const c10d::AllreduceOptions &options)
    {
        check_outputs(tensors, tensors[0].scalar_type());
        Reduction how(options.reduceOp, tensors[0].scalar_type());
        return issue(kind, "rcoll:all_reduce", options, tensors,
                     [=](rcoll_comm *comm) { run_allreduce(tensors, how, comm); });
    }

    Handle reduce_scatter_each(Kind kind, const Tensors &outputs, const Tensors &inputs,
                               const c10d::ReduceScatterOptions &options)
    {
        check_count("outputs", (int64_t)outputs.size(), (int64_t)inputs.size());
        std::vector<Reduction> hows;
        for (size_t i = 0; i < inputs.size(); i++) {
            check_inputs(inputs[i], inputs[i].scalar_type());
            check_outputs(outputs[i], inputs[i].scalar_type());
            check_count("elements in the input", inputs[i].numel(), outputs[i].numel() * size_);
            hows.emplace_back(options.reduceOp, inputs[i].scalar_type());
        }
        return issue(kind, "rcoll:reduce_scatter", options, outputs, [=](rcoll_comm *comm) {
            for (size_t i = 0; i < inputs.size(); i++)
                run_reduce_scatter(outputs[i], inputs[i], {}, hows[i], comm);
        });
    }

    Handle allgather_each(Kind kind, const Tensors &outputs, const Tensors &inputs,
                          const c10d::AllgatherOptions &options)
    {
        check_count("outputs", (int64_t)outputs.size(), (int64_t)inputs.size());
        for (size_t i = 0; i < inputs.size(); i++) {
            check_inputs(inputs[i], inputs[i].scalar_type());
            check_outputs(outputs[i], inputs[i].scalar_type());
            check_count("elements in the output", outputs[i].numel(), inputs[i].numel() * size_);
        }
        return issue(kind, "rcoll:all_gather", options, outputs, [=](rcoll_comm *comm) {
            for (size_t i = 0; i < inputs.size(); i++)
                run_allgather(outputs[i], inputs[i], {}, comm);
        });
    }

    Handle exchange(Kind kind, const Tensors &outputs, const Counts &output_counts, const Tensors &inputs,
                    const Counts &input_counts, const c10d::AllToAllOptions &options)
    {
        if (!input_counts.empty())
            check_count("bytes that this rank gets from itself", (int64_t)output_counts[rank_],
                        (int64_t)input_counts[rank_]);
        return issue(kind, "rcoll:all_to_all", options, outputs, [=](rcoll_comm *comm) {
            run_alltoall(outputs, output_counts, inputs, input_counts, comm);
        });
    }

    int check_rank(const char *what, int64_t rank) const
    {
        TORCH_CHECK_VALUE(rank >= 0 && rank < size_, "the ", what, " is ", rank, ", but must be 0 to ",
                          size_ - 1);
        return (int)rank;
    }

    template <typename Options> int root_of(const Options &options) const
    {
        return check_rank("root", options.rootRank);
    }

    /* The lengths of a list that has a block for each rank, or none if they are equal. */
    Counts uneven_counts(const Tensors &blocks, const at::Tensor &mine, bool in_bytes) const
    {
        check_count("tensors in the list", (int64_t)blocks.size(), size_);
        check_count("elements in this rank's tensor of the list", blocks[rank_].numel(), mine.numel());
        Counts counts = lengths_of(blocks, in_bytes);
        return all_equal(counts) ? Counts() : counts;
    }

    Tensors list_at_root(int root, const std::vector<Tensors> &lists, const at::Tensor &mine) const
    {
        if (rank_ != root)
            return {};
        TORCH_CHECK_VALUE(uneven_counts(only(lists), mine, false).empty(),
                          "the tensors of the list differ in size");
        return lists[0];
    }

    /* The bytes for each rank, where `rows` divides the first dimension, evenly if it is empty. */
    Counts split(const at::Tensor &tensor, std::vector<int64_t> rows) const
    {
        TORCH_CHECK_VALUE(tensor.dim() > 0, "a tensor with no dimension cannot be split");
        if (rows.empty())
            rows.assign(size_, tensor.size(0) / size_);
        check_count("split sizes", (int64_t)rows.size(), size_);
        TORCH_CHECK_VALUE(
            c10::sum_integers(rows) == tensor.size(0) && *std::min_element(rows.begin(), rows.end()) >= 0,
            "a tensor of ", tensor.size(0), " rows cannot be split into ", at::IntArrayRef(rows));
        size_t row_bytes = c10::multiply_integers(tensor.sizes().slice(1)) * tensor.element_size();
        Counts counts;
        for (int64_t count : rows)
            counts.push_back(count * row_bytes);
        return counts;
    }

    std::shared_ptr<Group> group_;
};

} // namespace rcoll_torch
