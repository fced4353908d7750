/* A process group: a communicator, and a queue of its collectives.
 *
 * The collectives run one at a time, in the order of their issue, as blocking calls of rcoll. So the ranks
 * need not agree on async_op. A thread that waits for a collective runs the queue itself. Otherwise the
 * group's worker thread does, which starts with the first asynchronous one. Sends and receives do not queue.
 */
#pragma once

#include "job.h"

#include <deque>

namespace rcoll_torch
{

struct GroupOptions {
    std::string name;             /* the same on all members */
    std::vector<int64_t> members; /* ranks of the default group; empty for that group itself */
    /* Its timeout is the group's. The rest is used only if the group has to start a job. */
    rcoll_store store;
    std::shared_ptr<void> store_context;
};

class Group : public std::enable_shared_from_this<Group>
{
public:
    explicit Group(const GroupOptions &options);
    Group(const Group &) = delete;
    Group &operator=(const Group &) = delete;
    ~Group();

    /* With `awaited`, the caller goes on to await it, so no worker is needed. */
    void issue(std::shared_ptr<Operation> collective, bool awaited);
    /* `start` makes the request. */
    void start_transfer(const std::shared_ptr<Operation> &transfer,
                        const std::function<int(rcoll_comm *, rcoll_request **)> &start);
    /* Returns when the collective is done. */
    void await(Operation &collective);
    /* The number of collectives so far. */
    uint64_t issued() const;

    void set_timeout(Seconds timeout);
    /* Fails all pending and later operations, on every rank. */
    void abort();
    /* Takes no more operations. Those that were issued go on. */
    void close();
    /* Closes the group, and ends the job if the group has started it. */
    void shut_down(bool has_failed);

    Job &job() const { return *job_; }
    const std::string &name() const { return name_; }
    const std::shared_ptr<CallbackQueue> &callbacks() const { return callbacks_; }

private:
    struct Queued {
        std::shared_ptr<Operation> collective;
        Job::Use use;
    };

    void run_first(Lock &lock);
    std::exception_ptr run(Operation &collective);
    void wake_worker();
    void work();

    std::shared_ptr<Job> job_;
    bool started_job_ = false;
    std::string name_;
    rcoll_comm *comm_ = nullptr;
    std::shared_ptr<CallbackQueue> callbacks_ = std::make_shared<CallbackQueue>();

    Seconds timeout_;
    uint64_t issued_ = 0;
    std::deque<Queued> queue_;
    bool running_ = false; /* some thread is in a collective */
    bool has_worker_ = false, closed_ = false;
    std::condition_variable has_work_;
};

} // namespace rcoll_torch
