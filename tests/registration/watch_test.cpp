/* The watching of memory, on this machine's kernel, which is seldom the guests'. No device is needed. */
extern "C" {
#include "runtime/memory/events.h"
#include "runtime/memory/watch.h"
}

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

namespace
{

const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
const size_t bytes = 16 * page;
constexpr int read_write = PROT_READ | PROT_WRITE;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;

rcoll_range range_of(const char *start, size_t length)
{
    return {reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + length};
}

class Watch : public testing::Test
{
protected:
    void SetUp() override
    {
        const char *refusal = rcoll_watch_start([](rcoll_range) {});
        if (refusal)
            GTEST_SKIP() << refusal;
        started_ = true;
        data_ = map_between_guards();
    }

    void TearDown() override
    {
        if (started_)
            rcoll_watch_stop();
        for (rcoll_range left; rcoll_events_next(&left);)
            continue;
    }

    static char *map_between_guards()
    {
        char *start =
            static_cast<char *>(mmap(nullptr, bytes + 2 * page, PROT_NONE, anonymous, -1, 0)) + page;
        EXPECT_EQ(mprotect(start, bytes, read_write), 0);
        return start;
    }

    static bool watch(const char *start, size_t length)
    {
        rcoll_watched watched = {range_of(start, length), nullptr, 0};
        rcoll_watch_result result = RCOLL_CHANGING;
        while (result == RCOLL_CHANGING)
            result = rcoll_watch(&watched);
        free(watched.boundaries);
        return result == RCOLL_WATCHED;
    }

    /* Whether a region on the second page would be used again. */
    bool is_trusted() const
    {
        const rcoll_watched watched = {range_of(data_ + page, page), nullptr, 0};
        rcoll_watch_result result = RCOLL_CHANGING;
        while (result == RCOLL_CHANGING)
            result = rcoll_watch_confirm(&watched, watched.range);
        bool trusted = result == RCOLL_WATCHED;
        for (rcoll_range changed; rcoll_events_next(&changed);)
            trusted &= !rcoll_ranges_overlap(changed, watched.range);
        return trusted;
    }

    char *data() const { return data_; }

private:
    char *data_ = nullptr;
    bool started_ = false;
};

TEST_F(Watch, NoticesEachKindOfChange)
{
    const std::function<bool()> changes[] = {
        [&] { return madvise(data(), bytes, MADV_DONTNEED) == 0; },
        [&] { return madvise(data(), bytes, MADV_FREE) == 0; },
        [&] { return mmap(data(), bytes, read_write, anonymous | MAP_FIXED, -1, 0) == data(); },
        [&] {
            const int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
            return mremap(data(), bytes, bytes, flags, map_between_guards()) != MAP_FAILED;
        },
        [&] { return mremap(data(), bytes, page, 0) == data() && mremap(data(), page, bytes, 0) == data(); },
        [&] {
            int segment = shmget(IPC_PRIVATE, bytes, 0600);
            bool attached = shmat(segment, data(), SHM_REMAP) == data();
            return shmctl(segment, IPC_RMID, nullptr) == 0 && attached;
        },
    };
    for (const auto &change : changes) {
        SCOPED_TRACE(&change - changes);
        ASSERT_TRUE(watch(data() + page, page));
        EXPECT_TRUE(is_trusted());
        ASSERT_TRUE(change());
        EXPECT_FALSE(is_trusted());
    }
}

TEST_F(Watch, TrustsNothingOnceAnEventIsLost)
{
    ASSERT_TRUE(watch(data(), bytes));
    ASSERT_EQ(madvise(data(), page, MADV_DONTNEED), 0);
    EXPECT_TRUE(is_trusted());
    for (int i = 0; i <= RCOLL_EVENT_RING; i++)
        ASSERT_EQ(madvise(data(), page, MADV_DONTNEED), 0);
    EXPECT_FALSE(is_trusted());
    EXPECT_TRUE(is_trusted());
}

TEST_F(Watch, RefusesSharedMemoryFilesAndHoles)
{
    int file = memfd_create("file", MFD_CLOEXEC);
    ASSERT_EQ(ftruncate(file, static_cast<off_t>(page)), 0);
    for (int flags : {MAP_SHARED, MAP_PRIVATE, MAP_SHARED | MAP_ANONYMOUS}) {
        char *start = map_between_guards();
        ASSERT_EQ(mmap(start + page, page, read_write, flags | MAP_FIXED, file, 0), start + page);
        EXPECT_FALSE(watch(start, bytes)) << flags;
        EXPECT_TRUE(watch(start + 2 * page, page)) << flags;
    }
    close(file);
    ASSERT_EQ(munmap(data() + page, page), 0);
    EXPECT_FALSE(watch(data(), bytes));
}

TEST_F(Watch, LeavesAnotherUserfaultfdItsMemory)
{
    int own = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
    uffdio_api api = {UFFD_API, 0, 0};
    uffdio_register request = {{range_of(data(), bytes).start, bytes}, UFFDIO_REGISTER_MODE_MISSING, 0};
    ASSERT_EQ(ioctl(own, UFFDIO_API, &api), 0);
    ASSERT_EQ(ioctl(own, UFFDIO_REGISTER, &request), 0);
    EXPECT_FALSE(watch(data(), bytes));
    uffdio_zeropage fill = {{request.range.start, page}, 0, 0};
    EXPECT_EQ(ioctl(own, UFFDIO_ZEROPAGE, &fill), 0);
    close(own);
}

TEST_F(Watch, LeavesTheProgramHalfOfItsMappings)
{
    size_t most = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> most;
    if (most > 100000)
        GTEST_SKIP() << "vm.max_map_count is too high to approach quickly";
    const size_t pages = most / 2 + 2;
    char *many = static_cast<char *>(mmap(nullptr, pages * page, PROT_NONE, anonymous, -1, 0));
    for (size_t i = 0; i < pages; i += 2)
        ASSERT_EQ(mprotect(many + i * page, page, PROT_READ), 0);
    size_t watched = 0;
    while (watched < 1000 && watch(many + 2 * watched * page, page))
        watched++;
    EXPECT_GT(watched, 0U);
    EXPECT_LE(watched, 256U);
    EXPECT_EQ(munmap(many, pages * page), 0);
}

} // namespace
