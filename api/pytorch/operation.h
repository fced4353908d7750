/* Operations, and the threads that announce their ends.
 *
 * Completing a future runs the program's callbacks, and even dropping a tensor may take the interpreter's
 * lock. So a thread that communicates does neither for another thread's operation. It passes the operation on
 * to its group's callback thread, and goes on with the next one. */
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <rcoll_ext.h>
#include <stdexcept>
#include <string>

namespace rcoll_torch
{

using Seconds = std::chrono::duration<double>;
using Lock = std::unique_lock<std::mutex>;

/* One mutex guards all operations, groups and jobs. Its holder neither calls rcoll nor drops an operation. */
Lock lock_state();
/* Notified when an operation ends, and when a job loses its last user. */
std::condition_variable &state_changed();

struct Error : std::runtime_error {
    Error(int code, const std::string &message) : std::runtime_error(message), code(code) {}
    int code; /* of rcoll */
};

/* Throws the Error for a negative code. */
void check(int rc);

class Operation;

/* The operations that a group's callback thread has yet to announce. Groups cannot share that thread: a
 * callback may block in a collective, and the ranks may end the operations of two groups in different orders.
 */
struct CallbackQueue {
    std::deque<std::shared_ptr<Operation>> ended;
    std::condition_variable more_ended;
    bool has_thread = false;
};

/* A collective, or a transfer: a send or a receive. */
class Operation
{
public:
    virtual ~Operation() = default;

    /* For a collective this makes the blocking calls. For a transfer it follows the request's success. */
    virtual void run(rcoll_comm *comm) = 0;
    /* Tells the program that the operation is done. It may be called again, and by two threads at once. */
    virtual void announce() = 0;
    virtual const std::shared_ptr<CallbackQueue> &callbacks() const = 0;

    /* Acquire: pairs with end_operation. */
    bool is_done() const { return done.load(std::memory_order_acquire); }

    std::atomic<bool> done = false;
    std::exception_ptr error;               /* once it is done */
    Seconds timeout{0};                     /* of a collective; 0 for that of its group */
    std::shared_ptr<rcoll_request> request; /* of a pending transfer */
    int source = -1;                        /* of a receive that is done */
    bool receives = false;
};

void end_operation(std::shared_ptr<Operation> operation, std::exception_ptr error);

/* Says that this thread holds a reference to the operation, and will call announce itself. If the operation
 * ends on this thread meanwhile, it is not passed to the callback thread, so a blocking call wakes no thread.
 */
class Attendance
{
public:
    explicit Attendance(const Operation &operation);
    Attendance(const Attendance &) = delete;
    Attendance &operator=(const Attendance &) = delete;
    ~Attendance();

private:
    const Operation *outer_;
};

/* False within a callback, which could wait in vain for its own thread, and after stop_callbacks. */
bool can_announce_later();
/* For the end of the interpreter, which must not be entered from then on. */
void stop_callbacks();
/* Whether this thread has called stop_callbacks, and so is the one that ends the interpreter. */
bool is_exiting_thread();

/* Starts a thread that nobody joins, and on which no signal lands. */
void start_thread(const char *name, std::function<void()> run);

} // namespace rcoll_torch
