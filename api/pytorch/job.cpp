#include "job.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <pthread.h>
#include <thread>

namespace rcoll_torch
{
namespace
{

/* How long a rank that leaves after a failure waits for anything. */
constexpr Seconds PATIENCE{2};

/* The job that has not been finalized. It is never destroyed at exit, and the child of a fork forgets it. */
std::shared_ptr<Job> *running = [] {
    pthread_atfork(nullptr, nullptr, [] { running = new std::shared_ptr<Job>; });
    return new std::shared_ptr<Job>;
}();

} // namespace

/* ---- Starting and ending ---- */

std::shared_ptr<Job> Job::current()
{
    Lock lock = lock_state();
    return *running;
}

std::shared_ptr<Job> Job::start(const rcoll_store &store, std::shared_ptr<void> context,
                                const std::vector<int64_t> &members)
{
    auto job = std::make_shared<Job>();
    job->store_ = std::move(context);
    job->timeout_ = Seconds(store.timeout);
    for (size_t rank = 0; rank < members.size(); rank++)
        job->rank_of_[members[rank]] = (int)rank;
    check(rcoll_init_store(&store, RCOLL_THREADS_MULTIPLE));
    /* Unlike Python's atexit, this is told the exit status. It comes after init, so that it runs while rcoll
     * still has its progress thread. */
    on_exit([](int status, void *) { before_exit(status == 0); }, nullptr);
    Lock lock = lock_state();
    return *running = job;
}

/* Ends the waits that would hold up the end of the job. */
void Job::hurry()
{
    Lock lock = lock_state();
    std::vector<std::shared_ptr<rcoll_request>> receives;
    for (const auto &[key, transfer] : transfers_)
        if (transfer->receives)
            receives.push_back(transfer->request);
    std::vector<rcoll_comm *> impatient(comms_.begin(), may_be_stuck_ ? comms_.end() : comms_.begin());
    lock.unlock();
    for (const std::shared_ptr<rcoll_request> &request : receives)
        rcoll_cancel(request.get());
    for (rcoll_comm *comm : impatient)
        rcoll_comm_set_timeout(comm, PATIENCE.count());
}

void Job::end(bool has_failed)
{
    Lock lock = lock_state();
    if (running->get() != this || std::exchange(ending_, true))
        return;
    may_be_stuck_ |= has_failed;
    lock.unlock();
    hurry();

    lock.lock();
    state_changed().wait(lock, [&] { return users_ == 0; });
    has_failed = may_be_stuck_;
    /* A send goes on within finalize, once its request is freed. */
    std::vector<std::shared_ptr<rcoll_request>> sends;
    sends.reserve(transfers_.size());
    for (const auto &[key, transfer] : transfers_)
        sends.push_back(std::move(transfer->request));
    lock.unlock();
    sends.clear();

    rcoll_comm_set_timeout(rcoll_world(), (has_failed ? PATIENCE : timeout_).count());
    /* An error is printed, as an exception would leave PyTorch unable to start again. The loss of a peer is
     * not, since that peer or its launcher reports the cause. */
    int rc = rcoll_finalize();
    if (rc < 0 && rc != RCOLL_ERR_PEER && !has_failed)
        std::fprintf(stderr, "rcoll: %s\n", rcoll_error_message());
    store_.reset();

    lock.lock();
    auto unfinished = std::exchange(transfers_, {});
    std::shared_ptr<Job> self = std::move(*running);
    lock.unlock();
    for (auto &[key, transfer] : unfinished)
        end_operation(std::move(transfer), std::make_exception_ptr(destroyed()));
}

void Job::before_exit(bool succeeded)
{
    std::shared_ptr<Job> job = current();
    if (job && succeeded)
        job->end(false);
    Lock lock = lock_state();
    if (!job || succeeded || std::exchange(job->ending_, true) || job->users_ == 0)
        return;
    /* No collective should still use PyTorch while its static objects are destroyed. */
    std::unordered_set<rcoll_comm *> comms = job->comms_;
    lock.unlock();
    for (rcoll_comm *comm : comms)
        rcoll_comm_revoke(comm);
    lock.lock();
    state_changed().wait_for(lock, PATIENCE, [&] { return job->users_ == 0; });
}

Error Job::destroyed()
{
    return {RCOLL_ERR_STATE,
            "the process group has been destroyed, or belongs to the parent of this process"};
}

Job::Use::Use(Job &job)
{
    Lock lock = lock_state();
    if (running->get() != &job || job.ending_)
        return;
    job.users_++;
    job_ = &job;
}

Job::Use::~Use()
{
    if (!job_)
        return;
    Lock lock = lock_state();
    if (--job_->users_ == 0 && job_->ending_)
        state_changed().notify_all();
}

/* ---- Communicators ---- */

rcoll_comm *Job::create_comm(const std::vector<int64_t> &members, const std::string &name, Seconds timeout)
{
    Use use(*this);
    if (!use)
        throw destroyed();
    std::vector<int> ranks(members.empty() ? rcoll_size(rcoll_world()) : 0);
    std::iota(ranks.begin(), ranks.end(), 0);
    for (int64_t member : members) {
        if (!rank_of_.empty() && !rank_of_.count(member))
            throw Error(RCOLL_ERR_ARGUMENT,
                        "rank " + std::to_string(member) +
                            " is not in this process's first rcoll group, so it cannot be in a later one; "
                            "make a group of all ranks first");
        ranks.push_back(rank_of_.empty() ? (int)member : rank_of_[member]);
    }
    /* No group uses the world itself, so that new groups can be made after one has failed. A timeout here
     * does revoke the world, so a new group's short timeout does not apply yet. */
    rcoll_comm *comm = nullptr;
    int tag = (int)(std::hash<std::string>()(name) & INT_MAX);
    check(rcoll_comm_set_timeout(rcoll_world(), std::max(timeout, timeout_).count()));
    int rc = rcoll_comm_create(rcoll_world(), ranks.data(), (int)ranks.size(), tag, &comm);
    note_result(rc);
    check(rc);
    rcoll_comm_set_name(comm, name.c_str());
    rcoll_comm_set_timeout(comm, timeout.count());
    Lock lock = lock_state();
    comms_.insert(comm);
    return comm;
}

/* Once the job is ending, hurry or before_exit may be using a copy of comms_, so finalize frees the rest. */
void Job::free_comm(rcoll_comm *comm)
{
    if (Use use{*this}) {
        Lock lock = lock_state();
        if (ending_)
            return;
        comms_.erase(comm);
        lock.unlock();
        rcoll_comm_free(comm);
    }
}

void Job::note_result(int rc)
{
    if (rc != RCOLL_ERR_TIMEOUT && rc != RCOLL_ERR_PEER && rc != RCOLL_ERR_REVOKED)
        return;
    Lock lock = lock_state();
    may_be_stuck_ = true;
    has_lost_peer_ |= rc == RCOLL_ERR_PEER;
}

void Job::note_new_operation()
{
    if (!has_lost_peer_ && !ending_)
        may_be_stuck_ = false;
}

/* ---- Transfers ---- */

void Job::adopt(const std::shared_ptr<Operation> &transfer, rcoll_request *request)
{
    static const rcoll_hooks hooks = {sizeof hooks, nullptr, on_complete, nullptr};
    std::shared_ptr<rcoll_request> kept(request, rcoll_request_free);
    Lock lock = lock_state();
    transfer->request = kept;
    transfers_.emplace(transfer.get(), transfer);
    lock.unlock();
    rcoll_request_set_hooks(request, &hooks, transfer.get());
}

void Job::on_complete(void *context, int result, const rcoll_status *status)
{
    Lock lock = lock_state();
    Job &job = **running;
    std::shared_ptr<Operation> transfer = std::move(job.transfers_.extract(context).mapped());
    std::shared_ptr<rcoll_request> request = std::move(transfer->request);
    lock.unlock();
    std::exception_ptr error;
    try {
        job.note_result(result);
        check(result);
        if (status->cancelled)
            throw destroyed();
        transfer->source = status->source;
        transfer->run(nullptr);
    } catch (const std::exception &) {
        error = std::current_exception();
    }
    end_operation(std::move(transfer), error);
}

void Job::await(Operation &transfer)
{
    if (Use use{*this}) {
        Lock lock = lock_state();
        std::shared_ptr<rcoll_request> request = transfer.request;
        lock.unlock();
        rcoll_request *list[] = {request.get()};
        size_t succeeded = 0;
        rcoll_await_all(list, 1, &succeeded);
    }
    Lock lock = lock_state();
    state_changed().wait(lock, [&] { return transfer.is_done(); });
}

void Job::test(Operation &transfer)
{
    if (Use use{*this}) {
        rcoll_progress();
        Lock lock = lock_state();
        std::shared_ptr<rcoll_request> request = transfer.request;
        lock.unlock();
        bool done = false;
        if (request)
            rcoll_peek(request.get(), &done, nullptr);
    }
}

/* The thread neither waits for the requests nor tests them. A program may post a receive long before its
 * message is due, and either would then give a stall notice and time out. */
void Job::keep_polling()
{
    Lock lock = lock_state();
    if (transfers_.empty() || std::exchange(polling_, true))
        return;
    start_thread("rcoll-transfers", [job = shared_from_this()] {
        for (bool more = true; more;) {
            if (Use use{*job})
                rcoll_progress();
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            Lock held = lock_state();
            more = job->polling_ = !job->transfers_.empty();
        }
    });
}

} // namespace rcoll_torch
