/* The ways in which a program changes its memory between two transfers. */
#include "tests/registration/cache_ranks.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void unmap(char *data)
{
    CHECK_EQ(munmap(data, MAPPING), 0);
    map_at(data, MAPPING, MAP_FIXED_NOREPLACE);
}

static void unmap_one_page(char *data)
{
    CHECK_EQ(munmap(data + PAGE, PAGE), 0);
    map_at(data + PAGE, PAGE, MAP_FIXED_NOREPLACE);
}

static void unmap_by_raw_calls(char *data)
{
    CHECK_EQ(syscall(SYS_munmap, data, (size_t)MAPPING), 0);
    CHECK_EQ(syscall(SYS_mmap, data, (size_t)MAPPING, (long)READ_WRITE, (long)ANONYMOUS | MAP_FIXED_NOREPLACE,
                     -1L, 0L),
             (uintptr_t)data);
}

static void map_over(char *data)
{
    map_at(data, MAPPING, MAP_FIXED);
}

static void attach_over(char *data)
{
    int segment = shmget(IPC_PRIVATE, MAPPING, 0600);
    CHECK(shmat(segment, data, SHM_REMAP) == data);
    CHECK_EQ(shmctl(segment, IPC_RMID, NULL), 0);
}

/* None of the three calls gives an event. */
static void attach_detach_and_map(char *data)
{
    attach_over(data);
    CHECK_EQ(shmdt(data), 0);
    map_at(data, MAPPING, MAP_FIXED_NOREPLACE);
}

static char *move(char *from, size_t bytes, char *to, int flags)
{
    CHECK(mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) == to);
    return to;
}

static void move_away(char *data)
{
    CHECK_EQ(munmap(move(data, MAPPING, map_apart(MAPPING), 0), MAPPING), 0);
    map_at(data, MAPPING, MAP_FIXED_NOREPLACE);
}

/* The mapping stays, and stays watched. Only its pages go. */
static void move_pages_away(char *data)
{
    CHECK_EQ(munmap(move(data, MAPPING, map_apart(MAPPING), MREMAP_DONTUNMAP), MAPPING), 0);
}

static void move_another_over(char *data)
{
    move(map_apart(MAPPING), MAPPING, data, 0);
}

static void move_second_half_over_first(char *data)
{
    move(data + BUFFER, BUFFER, data, 0);
    CHECK(mremap(data, BUFFER, MAPPING, 0) == data);
}

static void shrink_and_grow(char *data)
{
    CHECK(mremap(data, MAPPING, PAGE, 0) == data);
    CHECK(mremap(data, PAGE, MAPPING, 0) == data);
}

static void discard(char *data)
{
    CHECK_EQ(madvise(data, BUFFER, MADV_DONTNEED), 0);
}

static void discard_one_page(char *data)
{
    CHECK_EQ(madvise(data + MESSAGE - PAGE, PAGE, MADV_DONTNEED), 0);
}

static void free_lazily(char *data)
{
    CHECK_EQ(madvise(data, BUFFER, MADV_FREE), 0);
    CHECK_EQ(madvise(data, BUFFER, MADV_PAGEOUT), 0);
}

static void protect_for_a_while(char *data)
{
    CHECK_EQ(mprotect(data, MAPPING, PROT_NONE), 0);
    CHECK_EQ(mprotect(data, MAPPING, PROT_READ), 0);
    CHECK_EQ(mprotect(data, MAPPING, READ_WRITE), 0);
}

static void split_and_discard(char *data)
{
    CHECK_EQ(madvise(data + PAGE, PAGE, MADV_DONTDUMP), 0);
    discard(data);
}

/* The event that matters finds the ring full. */
static void overflow_and_discard(char *data)
{
    for (int i = 0; i < 1100; i++)
        CHECK_EQ(madvise(data + MAPPING - PAGE, PAGE, MADV_DONTNEED), 0);
    discard(data);
}

/* overflow_and_discard is not here, as it is slow. */
const struct change changes[] = {
    {"munmap", unmap, false},
    {"munmap of one page", unmap_one_page, false},
    {"raw system calls", unmap_by_raw_calls, false},
    {"MAP_FIXED", map_over, false},
    {"shmat", attach_over, false},
    {"shmat and shmdt", attach_detach_and_map, false},
    {"mremap away", move_away, true},
    {"MREMAP_DONTUNMAP", move_pages_away, true},
    {"mremap over", move_another_over, false},
    {"mremap of watched memory over", move_second_half_over_first, true},
    {"mremap in place", shrink_and_grow, true},
    {"MADV_DONTNEED", discard, false},
    {"MADV_DONTNEED of one page", discard_one_page, false},
    {"MADV_FREE", free_lazily, true},
    {"mprotect", protect_for_a_while, false},
    {"a split mapping", split_and_discard, false},
};
const size_t change_count = LENGTH(changes);

static void announce(const char *name)
{
    if (rank == 0)
        printf("trying %s\n", name);
    fflush(stdout);
}

static void try_change(void (*apply)(char *data), use_buffer *use, bool by_another_thread)
{
    char *data = map_apart(MAPPING);
    prime(use, data);
    if (by_another_thread)
        in_another_thread(apply, data);
    else
        apply(data);
    use(data);
    CHECK_EQ(munmap(data, MAPPING), 0);
}

/* The new mapping comes to be watched for another buffer's sake, so that it passes for the old one. */
static void replace_silently_and_use_the_rest(char *data)
{
    attach_detach_and_map(data);
    prime(use_in_message, data + BUFFER);
}

static void *only_unmap(void *data)
{
    CHECK_EQ(munmap(data, MAPPING), 0);
    return NULL;
}

/* The addresses are free before munmap has given its event. */
static void reuse_during_munmap(void)
{
    char *data = map_apart(MAPPING);
    pthread_t thread;
    prime(use_in_message, data);
    CHECK_EQ(pthread_create(&thread, NULL, only_unmap, data), 0);
    while (mmap(data, MAPPING, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != data)
        sched_yield();
    use_in_message(data);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    use_in_message(data);
    CHECK_EQ(munmap(data, MAPPING), 0);
}

void step_changes(void)
{
    for (size_t i = 0; i < change_count; i++) {
        announce(changes[i].name);
        try_change(changes[i].apply, use_in_message, false);
        try_change(changes[i].apply, use_in_message, true);
        try_change(changes[i].apply, i % 2 ? use_in_bcast : use_in_allreduce, false);
    }
    announce("a full ring");
    try_change(overflow_and_discard, use_in_message, false);
    announce("a silent replacement that is watched again");
    try_change(replace_silently_and_use_the_rest, use_in_message, false);
    announce("reuse during munmap");
    reuse_during_munmap();
}

/* ---- The allocator ---- */

static void move_the_break(void)
{
    char *data = sbrk(MAPPING);
    CHECK(data != (void *)-1);
    prime(use_in_message, data + PAGE);
    /* malloc has had room enough, and has not moved the break meanwhile. */
    CHECK(sbrk(-MAPPING) == data + MAPPING);
    CHECK(sbrk(MAPPING) == data);
    use_in_message(data + PAGE);
}

/* glibc gives the same address again, with new pages. */
static void free_and_allocate(size_t bytes, bool trim)
{
    char *data = malloc(bytes);
    CHECK(data);
    prime(use_in_bcast, data);
    free(data);
    if (trim)
        malloc_trim(0);
    data = malloc(bytes);
    CHECK(data);
    use_in_bcast(data);
    free(data);
}

void step_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    announce("free");
    free_and_allocate(8 << 20, false);
    announce("malloc_trim");
    free_and_allocate(1 << 20, true);
    announce("brk");
    move_the_break();
}

/* ---- Stacks. glibc discards a thread's stack when it ends, and gives it to the next thread. ---- */

enum { DEEP = 64 << 10 };

static void prime_on_stack(char *unused)
{
    (void)unused;
    _Alignas(8) char data[MESSAGE + DEEP];
    prime(use_in_message, data);
}

static void use_on_stack(char *unused)
{
    (void)unused;
    _Alignas(8) char data[MESSAGE + DEEP];
    use_in_message(data);
}

void step_stacks(void)
{
    prime_on_stack(NULL);
    use_on_stack(NULL);
    in_another_thread(prime_on_stack, NULL);
    in_another_thread(use_on_stack, NULL);
}

/* ---- Files. Truncation takes the pages of private mappings too, and gives no event. ---- */

static void truncate_between_uses(int file, int sharing, use_buffer *use)
{
    CHECK_EQ(ftruncate(file, BUFFER), 0);
    char *data = map_apart(BUFFER);
    CHECK(mmap(data, BUFFER, READ_WRITE, sharing | MAP_FIXED, file, 0) == data);
    use(data);
    CHECK_EQ(ftruncate(file, 0), 0);
    CHECK_EQ(ftruncate(file, BUFFER), 0);
    use(data);
    CHECK_EQ(munmap(data, BUFFER), 0);
    close(file);
}

void step_files(void)
{
    truncate_between_uses(memfd_create("shared", 0), MAP_SHARED, use_in_message);
    truncate_between_uses(memfd_create("private", 0), MAP_PRIVATE, use_in_message);
    truncate_between_uses(memfd_create("shared", 0), MAP_SHARED, use_in_allreduce);
    const char *folder = getenv("TMPDIR");
    truncate_between_uses(open(folder ? folder : P_tmpdir, O_TMPFILE | O_RDWR, 0600), MAP_PRIVATE,
                          use_in_bcast);
}

/* ---- Copy on write ---- */

/* While the child lives, it shares the pages that were not pinned when it was forked. */
static void fork_and_use(use_buffer *use, bool pinned_first)
{
    char *data = map_apart(MAPPING);
    uint64_t inherited = next_seed();
    int go[2];
    CHECK_EQ(pipe(go), 0);
    if (pinned_first)
        prime(use, data);
    fill(data, BUFFER, inherited);
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(read(go[0], data + BUFFER, 1), 1);
        verify(data, BUFFER, inherited);
        memset(data, 0, BUFFER);
        CHECK_EQ(munmap(data, MAPPING), 0);
        execlp("true", "true", NULL);
        _exit(1);
    }
    /* Rank 0 registers the pages for reading before it first writes to them. */
    if (rank == 0)
        CHECK_OK(rcoll_ssend(data, MESSAGE, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
    else
        CHECK_OK(rcoll_recv(data, MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
    verify(data, MESSAGE, inherited);
    use(data);
    int status;
    CHECK_EQ(write(go[1], "", 1), 1);
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    use(data);
    discard(data);
    use(data);
    close(go[0]);
    close(go[1]);
    CHECK_EQ(munmap(data, MAPPING), 0);
}

void step_fork(void)
{
    fork_and_use(use_in_message, true);
    fork_and_use(use_in_message, false);
    fork_and_use(use_in_allreduce, true);
}

static void send_zeros(char *data)
{
    if (rank == 0)
        CHECK_OK(rcoll_ssend(data, MESSAGE, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
    else
        CHECK_OK(rcoll_recv(data, MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
    for (size_t i = 0; i < MESSAGE; i++)
        CHECK_EQ(data[i], 0);
}

/* Memory that has only been read is the kernel's one page of zeros. */
void step_zero_page(void)
{
    for (int read_only = 0; read_only < 2; read_only++) {
        char *data = map_apart(MAPPING);
        if (read_only && rank == 0)
            CHECK_EQ(mprotect(data, MAPPING, PROT_READ), 0);
        for (size_t i = 0; i < MESSAGE; i += PAGE)
            CHECK_EQ(((volatile char *)data)[i], 0);
        prime(send_zeros, data);
        CHECK_EQ(mprotect(data, MAPPING, READ_WRITE), 0);
        use_in_message(data);
        CHECK_EQ(munmap(data, MAPPING), 0);
    }
}

/* ---- A persistent collective's buffer is the program's to change between starts. ---- */

static rcoll_request *persistent;

static void use_in_persistent_bcast(char *data)
{
    uint64_t seed = next_seed();
    if (rank == 0)
        fill(data, BUFFER, seed);
    CHECK_OK(rcoll_start(persistent));
    CHECK_OK(rcoll_wait(&persistent, NULL));
    verify(data, BUFFER, seed);
}

void step_persistent(void)
{
    char *data = map_apart(MAPPING);
    CHECK_OK(rcoll_bcast_init(data, BUFFER, RCOLL_BYTE, 0, RCOLL_WORLD, &persistent));
    use_in_persistent_bcast(data);
    discard(data);
    use_in_persistent_bcast(data);
    prime(use_in_persistent_bcast, data);
    CHECK_OK(rcoll_request_free(persistent));
    CHECK_EQ(munmap(data, MAPPING), 0);
}

/* ---- Watching leaves the program's own calls as they were. ---- */

static void discard_while_reducing(const void *left, void *right, size_t count, void *data)
{
    memcpy(right, left, count);
    discard(data);
}

void step_own_calls(void)
{
    /* An operator runs within a call, under the library's lock, so the reader must not need that. */
    char *data = map_apart(MAPPING);
    char operand = 0;
    rcoll_op *op;
    prime(use_in_message, data);
    CHECK_OK(rcoll_op_create(discard_while_reducing, 1, data, &op));
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &operand, 1, RCOLL_BYTE, op, RCOLL_WORLD));
    rcoll_op_free(op);

    prime(use_in_message, data + PAGE);
    /* This fails if the mapping has been split. */
    uint64_t seed = next_seed();
    fill(data, MAPPING, seed);
    data = mremap(data, MAPPING, (size_t)2 * MAPPING, MREMAP_MAYMOVE);
    CHECK(data != MAP_FAILED);
    verify(data, MAPPING, seed);

    /* The kernel's own faults are served too. */
    int zeros = open("/dev/zero", O_RDONLY);
    discard(data);
    CHECK_EQ(read(zeros, data, BUFFER), BUFFER);
    close(zeros);
    CHECK_EQ(munmap(data, (size_t)2 * MAPPING), 0);
}
