/* The collectives on tensors, as blocking calls. Their arguments have been checked. Where there is a list
 * with a block for each rank, `counts` gives the blocks' lengths, and is empty if those are known to be
 * equal. */
#pragma once

#include "tensors.h"

namespace rcoll_torch
{

using Counts = std::vector<size_t>;

inline void run_broadcast(const at::Tensor &tensor, int root, rcoll_comm *comm)
{
    bool sends = rcoll_rank(comm) == root;
    Flat data(tensor, sends ? Flat::INPUT : Flat::OUTPUT);
    check(rcoll_bcast(data.data(), data.bytes(), RCOLL_BYTE, root, comm));
    if (!sends)
        data.write_back();
}

inline void run_allreduce(const Tensors &tensors, const Reduction &how, rcoll_comm *comm)
{
    Flat data(tensors, Flat::INPUT, nullptr, how.scalar_type);
    check(rcoll_allreduce(RCOLL_IN_PLACE, data.data(), data.count(), how.type, how.op, comm));
    how.finish(data, rcoll_size(comm));
}

inline void run_reduce(const at::Tensor &tensor, const Reduction &how, int root, rcoll_comm *comm)
{
    bool receives = rcoll_rank(comm) == root;
    Flat data(tensor, Flat::INPUT, nullptr, how.scalar_type);
    check(rcoll_reduce(receives ? RCOLL_IN_PLACE : data.data(), receives ? data.data() : nullptr,
                       data.count(), how.type, how.op, root, comm));
    if (receives)
        how.finish(data, rcoll_size(comm));
}

/* `counts` are in elements. */
inline void run_reduce_scatter(const at::Tensor &output, at::TensorList inputs, const Counts &counts,
                               const Reduction &how, rcoll_comm *comm)
{
    Flat in(inputs, Flat::INPUT, nullptr, how.scalar_type);
    Flat out(output, Flat::OUTPUT, &in, how.scalar_type);
    if (counts.empty())
        check(rcoll_reduce_scatter(in.data(), out.data(), out.count(), how.type, how.op, comm));
    else
        check(rcoll_reduce_scatterv(in.data(), out.data(), counts.data(), how.type, how.op, comm));
    how.finish(out, rcoll_size(comm));
}

/* From here on, `counts` are in bytes. */
inline void run_allgather(at::TensorList outputs, at::TensorList inputs, const Counts &counts,
                          rcoll_comm *comm)
{
    Flat out(outputs, Flat::OUTPUT);
    Flat in(inputs, Flat::INPUT, &out);
    if (counts.empty())
        check(rcoll_allgather(in.data(), out.data(), in.bytes(), RCOLL_BYTE, comm));
    else
        check(rcoll_allgatherv(in.data(), in.bytes(), out.data(), counts.data(), nullptr, RCOLL_BYTE, comm));
    out.write_back();
}

inline void run_gather(const Tensors &outputs, const at::Tensor &input, int root, rcoll_comm *comm)
{
    Flat out(outputs, Flat::OUTPUT);
    Flat in(input, Flat::INPUT, &out);
    check(rcoll_gather(in.data(), out.data(), in.bytes(), RCOLL_BYTE, root, comm));
    out.write_back();
}

inline void run_scatter(const at::Tensor &output, const Tensors &inputs, int root, rcoll_comm *comm)
{
    Flat in(inputs, Flat::INPUT);
    Flat out(output, Flat::OUTPUT, &in);
    check(rcoll_scatter(in.data(), out.data(), out.bytes(), RCOLL_BYTE, root, comm));
    out.write_back();
}

inline void run_alltoall(const Tensors &outputs, const Counts &output_counts, const Tensors &inputs,
                         const Counts &input_counts, rcoll_comm *comm)
{
    Flat out(outputs, Flat::OUTPUT);
    Flat in(inputs, Flat::INPUT, &out);
    if (input_counts.empty())
        check(rcoll_alltoall(in.data(), out.data(), in.bytes() / rcoll_size(comm), RCOLL_BYTE, comm));
    else
        check(rcoll_alltoallv(in.data(), input_counts.data(), nullptr, out.data(), output_counts.data(),
                              nullptr, RCOLL_BYTE, comm));
    out.write_back();
}

/* Every rank gathers all entries in the order of the ranks, and adds up those that have the same index. */
inline void run_sparse_allreduce(const at::Tensor &tensor, rcoll_comm *comm)
{
    at::Tensor mine = tensor.coalesce();
    struct Share {
        int64_t entries;
        size_t form; /* a hash of what must be equal */
    } share = {mine._nnz(), c10::get_hash(mine.sizes().vec(), mine.sparse_dim(), mine.scalar_type())};
    std::vector<Share> shares(rcoll_size(comm));
    check(rcoll_allgather(&share, shares.data(), sizeof share, RCOLL_BYTE, comm));
    int64_t entries = 0;
    for (size_t rank = 0; rank < shares.size(); rank++) {
        TORCH_CHECK_WITH(DistBackendError, shares[rank].form == share.form, "rcoll: rank ",
                         rcoll_rank(rcoll_world()), " called all_reduce with a sparse ", mine.scalar_type(),
                         " tensor of shape ", mine.sizes(), ", but rank ", rcoll_world_rank(comm, (int)rank),
                         " with another type or shape");
        entries += shares[rank].entries;
    }

    auto gather_rows = [&](const at::Tensor &rows) {
        std::vector<int64_t> shape = rows.sizes().vec();
        size_t row_bytes = c10::multiply_integers(rows.sizes().slice(1)) * rows.element_size();
        shape[0] = entries;
        Counts counts;
        for (const Share &other : shares)
            counts.push_back(other.entries * row_bytes);
        at::Tensor all = at::empty(shape, rows.options());
        run_allgather(all, rows, counts, comm);
        return all;
    };
    at::Tensor indices = gather_rows(mine._indices().t()).t().contiguous();
    at::Tensor values = gather_rows(mine._values());
    tensor.copy_(at::_sparse_coo_tensor_unsafe(indices, values, mine.sizes(), mine.options()).coalesce());
}

} // namespace rcoll_torch
