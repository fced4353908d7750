/* rcoll runs one job in a process at a time. The first group starts it, and later groups are parts of it. */
#pragma once

#include "operation.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace rcoll_torch
{

class Job : public std::enable_shared_from_this<Job>
{
public:
    /* The job that is running, if any. */
    static std::shared_ptr<Job> current();
    /* `context` is what the store's context points to. `members` are as in GroupOptions. */
    static std::shared_ptr<Job> start(const rcoll_store &store, std::shared_ptr<void> context,
                                      const std::vector<int64_t> &members);
    /* Waits for the collectives that were issued, and then for the other ranks. It throws nothing. If the
     * program has failed, or some rank has, the others may never come, and the waits are short. */
    void end(bool has_failed);
    /* After a success it ends the job, or the other ranks would take this one for dead. After a failure it
     * waits for nobody, as the launcher should learn of that at once. */
    static void before_exit(bool succeeded);

    /* Keeps rcoll from being finalized. Every call of rcoll needs one. */
    class Use
    {
    public:
        explicit Use(Job &job);
        Use(Use &&other) noexcept : job_(std::exchange(other.job_, nullptr)) {}
        ~Use();
        /* False if the job is ending, or belongs to the parent of a fork. */
        explicit operator bool() const { return job_ != nullptr; }

    private:
        Job *job_ = nullptr;
    };

    /* The error for a Use that is false. */
    static Error destroyed();

    /* Only the members call. */
    rcoll_comm *create_comm(const std::vector<int64_t> &members, const std::string &name, Seconds timeout);
    void free_comm(rcoll_comm *comm);
    /* Some errors mean that finalize must not wait long for the other ranks. */
    void note_result(int rc);
    /* A program that starts an operation has got over an earlier timeout or abort. Finalize must be patient
     * again, as a late rank may need this one for that operation. The caller holds the lock. */
    void note_new_operation();

    /* Keeps a transfer until its request completes. The caller has a Use. */
    void adopt(const std::shared_ptr<Operation> &transfer, rcoll_request *request);
    void await(Operation &transfer);
    /* Ends the transfer if it can. A loop of these counts as a wait, with a stall notice and a timeout. */
    void test(Operation &transfer);
    /* A transfer's data moves by itself, but its request completes only within a call of rcoll. This has a
     * thread make such calls for as long as there are transfers. */
    void keep_polling();

private:
    static void on_complete(void *context, int result, const rcoll_status *status);
    void hurry();

    std::shared_ptr<void> store_;
    std::unordered_map<int64_t, int> rank_of_; /* by rank in the default group; empty if they are the same */
    Seconds timeout_{0};

    int users_ = 0;
    bool ending_ = false, polling_ = false;
    bool may_be_stuck_ = false; /* some rank may never reach finalize */
    bool has_lost_peer_ = false;
    std::unordered_set<rcoll_comm *> comms_;
    std::unordered_map<const void *, std::shared_ptr<Operation>> transfers_;
};

} // namespace rcoll_torch
