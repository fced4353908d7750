#include "operation.h"

#include <csignal>
#include <pthread.h>
#include <thread>
#include <utility>

namespace rcoll_torch
{
namespace
{

/* A callback thread ends when it has had nothing to do for this long. */
constexpr Seconds IDLE_TIME{10};

struct State {
    std::mutex mutex;
    std::condition_variable changed;

    int announcing = 0;                /* callback threads that are busy */
    std::atomic<bool> stopped = false; /* written under the mutex; a reader without it needs no order */
};

/* It is never destroyed, because threads still wait on it when the process exits. The child of a fork has
 * none of those threads, and starts afresh. */
State *state = [] {
    pthread_atfork(nullptr, nullptr, [] { state = new State; });
    return new State;
}();

thread_local const Operation *attended;
thread_local bool on_callback_thread, on_exiting_thread;

void announce_in_turn(CallbackQueue &queue)
{
    on_callback_thread = true;
    Lock lock = lock_state();
    while (
        queue.more_ended.wait_for(lock, IDLE_TIME, [&] { return !queue.ended.empty() && !state->stopped; })) {
        std::shared_ptr<Operation> operation = std::move(queue.ended.front());
        queue.ended.pop_front();
        state->announcing++;
        lock.unlock();
        operation->announce();
        operation.reset();
        lock.lock();
        state->announcing--;
        if (state->stopped)
            state->changed.notify_all();
    }
    queue.has_thread = false;
}

} // namespace

Lock lock_state()
{
    return Lock(state->mutex);
}

std::condition_variable &state_changed()
{
    return state->changed;
}

void check(int rc)
{
    if (rc < 0)
        throw Error(rc, rcoll_error_message());
}

void end_operation(std::shared_ptr<Operation> operation, std::exception_ptr error)
{
    Lock lock = lock_state();
    operation->error = std::move(error);
    /* Release: a thread that sees this also sees the error and the output. */
    operation->done.store(true, std::memory_order_release);
    state->changed.notify_all();
    if (operation.get() == attended)
        return;
    std::shared_ptr<CallbackQueue> queue = operation->callbacks();
    queue->ended.push_back(std::move(operation));
    if (!std::exchange(queue->has_thread, true))
        start_thread("rcoll-callbacks", [queue] { announce_in_turn(*queue); });
    queue->more_ended.notify_one();
}

Attendance::Attendance(const Operation &operation) : outer_(std::exchange(attended, &operation)) {}

Attendance::~Attendance()
{
    attended = outer_;
}

bool can_announce_later()
{
    return !on_callback_thread && !state->stopped.load(std::memory_order_relaxed);
}

/* A callback may be stuck in a collective, so the wait for it is bounded. */
void stop_callbacks()
{
    on_exiting_thread = true;
    Lock lock = lock_state();
    state->stopped = true;
    state->changed.wait_for(lock, Seconds(5), [] { return state->announcing == 0; });
}

bool is_exiting_thread()
{
    return on_exiting_thread;
}

void start_thread(const char *name, std::function<void()> run)
{
    std::thread([name, run = std::move(run)] {
        sigset_t signals;
        sigfillset(&signals);
        for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) /* which faulthandler reports */
            sigdelset(&signals, fault);
        pthread_sigmask(SIG_SETMASK, &signals, nullptr);
        pthread_setname_np(pthread_self(), name);
        run();
    }).detach();
}

} // namespace rcoll_torch
