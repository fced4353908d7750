/* The nanoseconds that a call takes when it waits for nobody: call_cost [threads]
 *
 * It is built for the standard ABI and for MPICH's, so the difference is the cost of translation. It runs as one
 * rank, which sends to itself. Each figure is from the fastest of many short runs. */
#include <mpi.h>
#include <stdio.h>

enum { RUNS = 3000, REPEATS = 20, WINDOW = 16 };

static MPI_Comm comm;
static MPI_Datatype type;
static int out, in[WINDOW];

static void ask_rank(void)
{
    MPI_Comm_rank(comm, in);
}

static void reduce(void)
{
    MPI_Allreduce(&out, in, 1, MPI_INT, MPI_SUM, comm);
}

static void send_and_receive(void)
{
    MPI_Status status;
    MPI_Send(&out, 1, type, 0, 0, comm);
    MPI_Recv(in, 1, type, 0, 0, comm, &status);
}

static void exchange(int count)
{
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];
    for (int i = 0; i < count; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, 0, 0, comm, &requests[i]);
        MPI_Isend(&out, 1, MPI_INT, 0, 0, comm, &requests[count + i]);
    }
    MPI_Waitall(2 * count, requests, statuses);
}

static void exchange_one(void)
{
    exchange(1);
}

static void exchange_many(void)
{
    exchange(WINDOW);
}

static void measure(const char *name, void (*calls)(void), int count)
{
    double best = 1;
    for (int run = 0; run < RUNS; run++) {
        double start = MPI_Wtime();
        for (int i = 0; i < REPEATS; i++)
            calls();
        double seconds = MPI_Wtime() - start;
        best = seconds < best ? seconds : best;
    }
    printf("%-36s %6.1f ns a call\n", name, 1e9 * best / REPEATS / count);
}

int main(int argc, char **argv)
{
    MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Type_contiguous(1, MPI_INT, &type);
    MPI_Type_commit(&type);
    measure("Comm_rank", ask_rank, 1);
    measure("Allreduce", reduce, 1);
    measure("Send, Recv of a derived type", send_and_receive, 2);
    measure("Irecv, Isend, Waitall", exchange_one, 3);
    measure("16 of Irecv and Isend, Waitall", exchange_many, 2 * WINDOW + 1);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
