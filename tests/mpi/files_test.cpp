/* The cases for files that need more than mpi_test gives each: another transport, a small disk, or a death.
 */
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <filesystem>
#include <gmock/gmock.h>

using namespace support;
using testing::HasSubstr;

namespace
{

Words ranks(const std::string &name)
{
    return {built("tests/mpi/mpi_ranks"), name};
}

TEST(Files, WorkOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *name : {"files_with_random_views_lose_no_byte", "files_give_one_ranks_failure_to_all",
                             "files_share_a_pointer_while_rank_0_makes_no_call"})
        EXPECT_TRUE(succeeded(run_job({3, ranks(name), "tcp"}))) << name;
}

TEST(Files, WorkForOneAndTwoRanks)
{
    for (int count : {1, 2})
        for (const char *name : {"files_with_random_views_lose_no_byte",
                                 "files_start_collectives_without_waiting_for_other_ranks"})
            EXPECT_TRUE(succeeded(run_job({count, ranks(name)}))) << name << " on " << count;
}

TEST(Files, RanksThatWantTheSameBytesReadThemselves)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(
        {4, ranks("special_files_are_read_on_several_hosts"), "tcp", {{"RCOLL_PRETEND_HOSTS", "0,0,1,1"}}})));
}

TEST(Files, ReportAFullDisk)
{
    Scratch folder;
    const Words mount = {
        "unshare", "-rm", "sh", "-ec", R"(mount -t tmpfs -o size=64k none "$0"; exec "$@")", folder.path()};
    Command probe = {mount};
    probe.argv.push_back("true");
    if (run(probe).status != 0)
        GTEST_SKIP() << "this machine gives no private mount namespace";
    Command command =
        command_for({3, ranks("special_files_fill_a_disk"), "shm", {{"TEST_FOLDER", folder.path()}}});
    command.argv.insert(command.argv.begin(), mount.begin(), mount.end());
    EXPECT_TRUE(succeeded(run(command)));
}

TEST(Files, AStallNoticeNamesTheFileAndTheCall)
{
    for (const auto &[name, words] :
         {std::pair{"special_files_stall", "on a in MPI_File_write_all"},
          std::pair{"special_files_stall_behind_requests", "on a in MPI_File_iwrite_all"}}) {
        Scratch folder;
        Process job(
            command_for({2, ranks(name), "shm", {{"TEST_FOLDER", folder.path()}}, {"--stall-after", "0.3"}}));
        EXPECT_TRUE(job.await_output(words)) << job.err();
    }
}

TEST(Files, AKilledJobLeavesItsDataAndNothingElse)
{
    Scratch folder;
    Outcome outcome = run_job({3, ranks("special_files_are_killed"), "shm", {{"TEST_FILE", folder / "a"}}});
    EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome;
    EXPECT_EQ(read_file(folder / "a"), "sssooo");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, ARankThatDiesFailsTheCallOfTheOthers)
{
    Scratch folder;
    Outcome outcome = run_job(
        {2, ranks("special_files_lose_a_rank"), "shm", {{"TEST_FOLDER", folder.path()}}, {"--grace", "100"}});
    EXPECT_FALSE(outcome.timed_out);
    EXPECT_THAT(outcome.out, HasSubstr("survived")) << outcome;
}

/* The guests share the current folder. */
TEST(FilesInGuests, WorkAcrossHostsOverRdma)
{
    const Environment shared = {{"TEST_FOLDER", std::filesystem::current_path()}};
    for (const char *name : {"files_every_form_at_the_shared_pointer", "files_give_one_ranks_failure_to_all"})
        EXPECT_TRUE(succeeded(run_job({3, ranks(name), "rdma", shared, {"--hosts", "node0,node1"}}))) << name;
}

} // namespace
