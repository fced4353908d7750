/* Intercommunicators and partitions over Soft-RoCE. */
#include "tests/rdma/guests.h"

namespace guests
{
namespace
{

TEST(BetweenGuests, IntercommunicatorsAndPartitionsWork)
{
    const std::string program = "tests/mpi/mpi_ranks ";
    EXPECT_TRUE(
        succeeded(run_job(across_guests(3, program + "special_intercommunicator_collectives_briefly"))));
    EXPECT_TRUE(
        succeeded(run_job(across_guests(2, program + "partitions_travel_as_soon_as_they_are_ready"))));
}

} // namespace
} // namespace guests
