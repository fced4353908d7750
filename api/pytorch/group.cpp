#include "group.h"

namespace rcoll_torch
{

Group::Group(const GroupOptions &options)
    : job_(Job::current()), name_(options.members.empty() ? "the default group" : "group " + options.name),
      timeout_(options.store.timeout)
{
    /* The wrapper of TORCH_DISTRIBUTED_DEBUG does not pass a shutdown on, so an old job may be left. */
    if (job_ && options.members.empty())
        std::exchange(job_, nullptr)->end(false);
    started_job_ = !job_;
    if (started_job_)
        job_ = Job::start(options.store, options.store_context, options.members);
    try {
        comm_ = job_->create_comm(options.members, name_, timeout_);
    } catch (const Error &) {
        shut_down(true);
        throw;
    }
}

Group::~Group()
{
    job_->free_comm(comm_);
}

/* ---- Collectives ---- */

void Group::issue(std::shared_ptr<Operation> collective, bool awaited)
{
    Job::Use use(*job_);
    Lock lock = lock_state();
    if (!use || closed_)
        throw Job::destroyed();
    job_->note_new_operation();
    if (!awaited)
        wake_worker();
    queue_.push_back({std::move(collective), std::move(use)});
    issued_++;
}

uint64_t Group::issued() const
{
    Lock lock = lock_state();
    return issued_;
}

std::exception_ptr Group::run(Operation &collective)
{
    try {
        collective.run(comm_);
        return nullptr;
    } catch (const Error &error) {
        job_->note_result(error.code);
        if (error.code == RCOLL_ERR_ARGUMENT || error.code == RCOLL_ERR_MEMORY)
            rcoll_comm_revoke(comm_);
        return std::current_exception();
    } catch (const std::exception &) {
        /* The other ranks would take this rank's next collective for the one that it has left out. */
        rcoll_comm_revoke(comm_);
        return std::current_exception();
    }
}

void Group::run_first(Lock &lock)
{
    {
        Queued first = std::move(queue_.front());
        queue_.pop_front();
        running_ = true;
        Seconds usual = timeout_;
        Seconds own = first.collective->timeout;
        lock.unlock();
        if (own.count() > 0)
            rcoll_comm_set_timeout(comm_, own.count());
        std::exception_ptr error = run(*first.collective);
        if (own.count() > 0)
            rcoll_comm_set_timeout(comm_, usual.count());
        end_operation(std::move(first.collective), error);
    }
    lock.lock();
    running_ = false;
    if (!queue_.empty() || (closed_ && has_worker_))
        wake_worker();
}

void Group::await(Operation &collective)
{
    Lock lock = lock_state();
    while (!collective.is_done()) {
        if (running_ || queue_.empty())
            state_changed().wait(lock);
        else
            run_first(lock);
    }
}

void Group::wake_worker()
{
    if (!has_worker_)
        start_thread("rcoll-worker", [group = shared_from_this()] { group->work(); });
    has_worker_ = true;
    has_work_.notify_one();
}

void Group::work()
{
    Lock lock = lock_state();
    while (!closed_ || !queue_.empty()) {
        if (running_ || queue_.empty())
            has_work_.wait(lock);
        else
            run_first(lock);
    }
    has_worker_ = false;
}

/* ---- The rest ---- */

void Group::start_transfer(const std::shared_ptr<Operation> &transfer,
                           const std::function<int(rcoll_comm *, rcoll_request **)> &start)
{
    Job::Use use(*job_);
    Lock lock = lock_state();
    if (!use || closed_)
        throw Job::destroyed();
    job_->note_new_operation();
    lock.unlock();
    rcoll_request *request = nullptr;
    int rc = start(comm_, &request);
    job_->note_result(rc);
    check(rc);
    job_->adopt(transfer, request);
}

void Group::set_timeout(Seconds timeout)
{
    if (Job::Use use{*job_})
        check(rcoll_comm_set_timeout(comm_, timeout.count()));
    Lock lock = lock_state();
    timeout_ = timeout;
}

void Group::abort()
{
    if (Job::Use use{*job_})
        rcoll_comm_revoke(comm_);
    shut_down(true);
}

void Group::close()
{
    Lock lock = lock_state();
    closed_ = true;
    has_work_.notify_one();
}

void Group::shut_down(bool has_failed)
{
    close();
    if (started_job_)
        job_->end(has_failed);
}

} // namespace rcoll_torch
