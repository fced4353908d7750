#include "tests/support/process.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <system_error>
#include <thread>
#include <unistd.h>

namespace support
{
namespace
{

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(2);
constexpr auto time_to_clean_up = std::chrono::seconds(5);

int checked(int result, const char *what)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

/* Streams are files in memory, so that nobody has to drain a pipe. */
int open_stream(const std::string &contents = "")
{
    int fd = checked(memfd_create("stream", MFD_CLOEXEC), "memfd_create");
    checked(static_cast<int>(pwrite(fd, contents.data(), contents.size(), 0)), "pwrite");
    checked(fcntl(fd, F_SETFL, O_APPEND), "fcntl");
    return fd;
}

std::string read_stream(int fd)
{
    std::string text;
    char block[65536];
    ssize_t bytes;
    while ((bytes = pread(fd, block, sizeof block, static_cast<off_t>(text.size()))) > 0)
        text.append(block, bytes);
    return text;
}

bool write_setting(const char *path, const std::string &text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text.data(), text.size()) >= 0 && close(fd) == 0;
}

bool enter_user_namespace()
{
    std::string user = std::to_string(getuid());
    std::string group = std::to_string(getgid());
    return unshare(CLONE_NEWUSER) == 0 && write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user + " " + user + " 1") &&
           write_setting("/proc/self/gid_map", group + " " + group + " 1");
}

bool enter_private_network()
{
    if (unshare(CLONE_NEWNET) != 0 && (!enter_user_namespace() || unshare(CLONE_NEWNET) != 0))
        return false;
    ifreq loopback = {};
    std::memcpy(loopback.ifr_name, "lo", sizeof "lo");
    loopback.ifr_flags = IFF_UP;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0;
}

[[noreturn]] void give_up(const char *what)
{
    perror(what);
    _exit(127);
}

[[noreturn]] void become(const Command &command, int in, int out, int err)
{
    setpgid(0, 0);
    dup2(in, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    if (command.private_network && !enter_private_network())
        give_up("cannot make a private network namespace");
    if (!command.directory.empty() && chdir(command.directory.c_str()) != 0)
        give_up(command.directory.c_str());
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    for (const auto &[name, value] : command.environment)
        setenv(name.c_str(), value.c_str(), 1);
    std::vector<char *> argv;
    argv.reserve(command.argv.size() + 1);
    for (const std::string &word : command.argv)
        argv.push_back(const_cast<char *>(word.c_str()));
    argv.push_back(nullptr);
    execvp(argv[0], argv.data());
    give_up(argv[0]);
}

bool has_sanitizer_report(const std::string &text)
{
    for (const char *words :
         {"ERROR: AddressSanitizer", "ERROR: LeakSanitizer", "WARNING: ThreadSanitizer", ": runtime error: "})
        if (text.find(words) != std::string::npos)
            return true;
    return false;
}

} // namespace

Process::Process(const Command &command)
    : deadline_(Clock::now() + command.time_limit), out_(open_stream()), err_(open_stream())
{
    int in = open_stream(command.input);
    pid_ = checked(fork(), "fork");
    if (pid_ == 0)
        become(command, in, out_, err_);
    setpgid(pid_, pid_); /* as the child does: either may run first */
    close(in);
}

Process::~Process()
{
    if (pid_ != 0)
        reap();
    close(out_);
    close(err_);
}

std::string Process::out() const
{
    return read_stream(out_);
}

std::string Process::err() const
{
    return read_stream(err_);
}

/* Leaves the child unreaped, so that its id still names its group and no other. */
bool Process::running() const
{
    siginfo_t info = {};
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

bool Process::await_end(Clock::time_point deadline) const
{
    while (running() && Clock::now() < deadline)
        std::this_thread::sleep_for(poll_interval);
    return !running();
}

bool Process::await_output(const std::string &text) const
{
    for (;;) {
        bool last_look = !running() || Clock::now() >= deadline_;
        if (out().find(text) != std::string::npos || err().find(text) != std::string::npos)
            return true;
        if (last_look)
            return false;
        std::this_thread::sleep_for(poll_interval);
    }
}

int Process::reap()
{
    kill(-pid_, SIGTERM);
    await_end(Clock::now() + time_to_clean_up);
    kill(-pid_, SIGKILL);
    int status = 0;
    waitpid(pid_, &status, 0);
    pid_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Outcome Process::finish()
{
    if (pid_ == 0)
        throw std::logic_error("the process has been finished already");
    bool timed_out = !await_end(deadline_);
    int status = reap();
    Outcome outcome = {status, timed_out, out(), err()};
    /* A test that expects its job to fail would not notice that a sanitizer had ended a rank. */
    if (getenv("TEST_BUILD") != nullptr && has_sanitizer_report(outcome.err))
        ADD_FAILURE() << "a sanitizer found a fault: " << outcome;
    return outcome;
}

Outcome run(const Command &command)
{
    return Process(command).finish();
}

std::ostream &operator<<(std::ostream &stream, const Outcome &outcome)
{
    return stream << (outcome.timed_out ? "timed out, " : "") << "status " << outcome.status << "\nstdout:\n"
                  << outcome.out << "stderr:\n"
                  << outcome.err;
}

testing::AssertionResult succeeded(const Outcome &outcome)
{
    return testing::AssertionResult(outcome.status == 0 && !outcome.timed_out) << outcome;
}

const std::string &why_no_private_network()
{
    static const std::string reason = [] {
        Command probe{{"true"}};
        probe.private_network = true;
        return run(probe).err;
    }();
    return reason;
}

} // namespace support
