/* The handle that PyTorch gets for an operation. */
#pragma once

#include "group.h"
#include "tensors.h"

#include <ATen/record_function.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

namespace rcoll_torch
{

/* PyTorch's own exception for the failures of a backend. */
inline std::exception_ptr for_pytorch(std::exception_ptr error)
{
    try {
        if (error)
            std::rethrow_exception(error);
    } catch (const Error &ours) {
        return std::make_exception_ptr(
            C10_BUILD_ERROR(DistBackendError, std::string("rcoll: ") + ours.what()));
    } catch (const std::exception &) {
        return error;
    }
    return nullptr;
}

template <typename Function> auto with_pytorch_errors(Function function)
{
    try {
        return function();
    } catch (const Error &) {
        std::rethrow_exception(for_pytorch(std::current_exception()));
    }
}

/* The end of the job, here or at a peer, wakes a daemon thread that waits. If it went back to an interpreter
 * that is being finalized, Python would unwind it through a destructor, which aborts the process. */
inline void sleep_if_python_has_ended()
{
    while (!Py_IsInitialized() && !is_exiting_thread())
        pause();
}

class Work : public c10d::Work, public Operation
{
public:
    using Body = std::function<void(rcoll_comm *)>;

    /* `body` is what `run` does, and holds the tensors that it needs. `title` is for the profiler. */
    Work(std::shared_ptr<Group> group, int rank, c10d::OpType kind, const char *title, Tensors outputs,
         Body body)
        : c10d::Work(rank, kind, at::hasCallbacks() ? title : nullptr,
                     at::hasCallbacks() ? std::optional(outputs) : std::nullopt),
          group_(std::move(group)), title_(title), outputs_(std::move(outputs)), body_(std::move(body))
    {
    }

    /* A reference for the group, which keeps the tensors alive when the program drops its handle. */
    std::shared_ptr<Operation> share()
    {
        c10::raw::intrusive_ptr::incref(this);
        return {this, [](Work *work) { c10::raw::intrusive_ptr::decref(work); }};
    }

    void run(rcoll_comm *comm) override
    {
        /* Tensors are written as plain memory would be, even parameters and those of inference mode. */
        at::AutoDispatchBelowADInplaceOrView no_autograd;
        body_(comm);
    }

    void announce() override
    {
        Lock lock(mutex_);
        c10::intrusive_ptr<c10::ivalue::Future> future = future_;
        bool is_first = !std::exchange(announced_, true);
        lock.unlock();
        if (is_first)
            finish(exception());
        if (future && is_first)
            complete(*future);
        else if (future)
            future->wait();
    }

    const std::shared_ptr<CallbackQueue> &callbacks() const override { return group_->callbacks(); }

    bool wait(std::chrono::milliseconds limit) override
    {
        if (!is_done()) {
            Attendance attendance(*this);
            if (limit != kNoTimeout)
                await_at_most(limit);
            else if (is_transfer())
                group_->job().await(*this);
            else
                group_->await(*this);
        }
        sleep_if_python_has_ended();
        announce();
        if (error)
            std::rethrow_exception(exception());
        synchronize();
        return true;
    }

    bool isCompleted() override
    {
        if (is_transfer() && !is_done())
            group_->job().test(*this);
        Lock lock(mutex_);
        return is_done() && (!future_ || future_->completed());
    }

    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        Lock lock(mutex_);
        if (future_)
            return future_;
        future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
        if (announced_)
            complete(*future_);
        else if (is_transfer())
            group_->job().keep_polling();
        return future_;
    }

    std::exception_ptr exception() const override { return is_done() ? for_pytorch(error) : nullptr; }
    bool isSuccess() const override { return !is_done() || !error; }

    std::vector<at::Tensor> result() override
    {
        TORCH_CHECK(is_done(), "the work has no result yet; call wait() first");
        return outputs_;
    }

    int sourceRank() const override
    {
        TORCH_CHECK(receives && is_done(), "only a receive that is complete has a source");
        return source;
    }

private:
    bool is_transfer() const { return c10d::isP2POp(opType_); }

    void complete(c10::ivalue::Future &future) const
    {
        if (error)
            future.setError(exception());
        else
            future.markCompleted(outputs_);
    }

    /* The operation goes on after this limit, so the caller must not run it. */
    void await_at_most(std::chrono::milliseconds limit)
    {
        if (is_transfer())
            group_->job().keep_polling();
        Lock lock = lock_state();
        TORCH_CHECK_WITH(DistBackendError, state_changed().wait_for(lock, limit, [&] { return is_done(); }),
                         title_, " on ", group_->name(), " has not completed within the ", limit.count(),
                         " ms that wait() was given");
    }

    std::shared_ptr<Group> group_;
    const char *title_;
    Tensors outputs_;
    Body body_;
    /* mutex_ guards these two. The future is made only if the program asks for it. */
    c10::intrusive_ptr<c10::ivalue::Future> future_;
    bool announced_ = false;
};

} // namespace rcoll_torch
