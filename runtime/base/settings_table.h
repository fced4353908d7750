/* Every RCOLL_ variable. A row is X(kind, field, NAME, default, allowed, scope, help).
 *
 * kind     FLAG, CHOICE (the index of a word), NUMBER, BYTES (takes K, M and G), SECONDS (kept as
 *          nanoseconds) or TEXT
 * allowed  "word|word" for a choice, "lowest..highest" for a quantity
 * scope    JOB if it must be equal on all ranks, otherwise RANK */
#pragma once

enum { RCOLL_TRANSPORT_AUTO, RCOLL_TRANSPORT_SHM, RCOLL_TRANSPORT_RDMA, RCOLL_TRANSPORT_TCP };
enum { RCOLL_CROWDED_AUTO, RCOLL_CROWDED_NO, RCOLL_CROWDED_YES };
enum { RCOLL_CONNECT_AUTO, RCOLL_CONNECT_MESH, RCOLL_CONNECT_DEMAND };

/* clang-format off */
#define RCOLL_SETTINGS(X) \
    X(CHOICE, transport, "TRANSPORT", "auto", "auto|shm|rdma|tcp", JOB, \
      "The path between ranks. auto takes shared memory within a host, then RDMA, then TCP.") \
    X(TEXT, algorithm, "ALGORITHM", "", "", JOB, \
      "Algorithms that override the selection table, such as allreduce:doubling,bcast:binomial.") \
    X(TEXT, tuning, "TUNING", "", "", RANK, \
      "A selection table written by rdmabench tune. Its contents must be equal on all ranks.") \
    X(BYTES, unexpected_bytes, "UNEXPECTED_BYTES", "64M", "0..1024G", JOB, \
      "How much data a rank holds for receives that it has not posted yet.") \
    X(FLAG, progress_thread, "PROGRESS_THREAD", "1", "", RANK, \
      "Run a thread that moves data and answers other ranks while the program computes.") \
    X(FLAG, report, "REPORT", "0", "", JOB, \
      "At finalize, show each rank's host, CPUs, groups and device, and the path and bytes to its peers.") \
    X(FLAG, quiet, "QUIET", "0", "", RANK, \
      "Print no notices.") \
    X(FLAG, backtrace, "BACKTRACE", "0", "", RANK, \
      "Print the stack of a rank that crashes.") \
    X(SECONDS, stall_after, "STALL_AFTER", "60", "0..1000000", RANK, \
      "How long a call waits before a notice names the ranks that it waits for. 0 means never.") \
    X(SECONDS, timeout, "TIMEOUT", "0", "0..1000000", RANK, \
      "How long a call waits before it fails. 0 means for ever.") \
    X(CHOICE, fault_tolerance, "FAULT_TOLERANCE", "no", "no|ulfm", JOB, \
      "With ulfm, the job goes on when a rank dies, and the others are told. rdmarun --with-ft sets it.") \
    X(CHOICE, initial_errhandler, "INITIAL_ERRHANDLER", "mpi_errors_are_fatal", \
      "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return", RANK, \
      "MPI's error handler outside init and finalize, and the first one of MPI_COMM_WORLD and MPI_COMM_SELF.") \
    X(CHOICE, connect, "CONNECT", "auto", "auto|mesh|demand", JOB, \
      "When RDMA and TCP connections are made: all at init, or each on first use. auto goes by RCOLL_MESH_LIMIT.") \
    X(NUMBER, mesh_limit, "MESH_LIMIT", "2048", "0..1000000", JOB, \
      "If a mesh would take more queue pairs or sockets than this on a host, connections are made on first use.") \
    X(SECONDS, connect_timeout, "CONNECT_TIMEOUT", "30", "0.1..3600", RANK, \
      "How long one connection may take to make, retries included. " \
      "Getting the peer's address from the launcher may take as long again.") \
    X(SECONDS, silence_timeout, "SILENCE_TIMEOUT", "30", "2..3600", RANK, \
      "How long another host may leave packets unanswered before its ranks count as lost. " \
      "An agent that is cut off from rdmarun for twice as long ends its ranks.") \
    X(TEXT, kernels, "KERNELS", "", "", RANK, \
      "The form of the reduction kernels: portable, avx2 or avx512. Unset, the best for the CPU.") \
    X(FLAG, cross_memory, "CROSS_MEMORY", "1", "", RANK, \
      "Copy long messages straight from another process on the host, where that is permitted and helps.") \
    X(NUMBER, boards, "BOARDS", "32", "0..1024", JOB, \
      "How many communicators and persistent collectives on a host get a shared board.") \
    X(TEXT, pretend_hosts, "PRETEND_HOSTS", "", "", JOB, \
      "For tests: a repeating list of HOST[.NODE[.CACHE]] that puts ranks in pretend places, such as 0,0,1.") \
    X(TEXT, tcp_interfaces, "TCP_INTERFACES", "", "", RANK, \
      "The interfaces or subnets that TCP may use, such as ib0,ens*,10.1.0.0/16. Unset, all.") \
    X(TEXT, tcp_exclude, "TCP_EXCLUDE", "", "", RANK, \
      "The interfaces or subnets that TCP must not use, in the same form.") \
    X(TEXT, tcp_ports, "TCP_PORTS", "", "", RANK, \
      "The ports at which ranks listen for TCP, such as 20000-20255: one for each rank of a host. Unset, any.") \
    X(CHOICE, pretend_crowded, "PRETEND_CROWDED", "auto", "auto|no|yes", JOB, \
      "For tests: whether to behave as if ranks outnumbered CPUs, whatever the truth is.") \
    X(TEXT, devices, "DEVICES", "", "", RANK, \
      "The RDMA ports to use, such as mlx5_0,mlx5_1:2. Unset, the fast ones nearest to the rank.") \
    X(NUMBER, rails, "RAILS", "4", "1..4", RANK, \
      "How many equally near and fast RDMA ports share the long transfers to one peer.") \
    X(NUMBER, tos, "TOS", "0", "0..255", RANK, \
      "The type of service of RDMA connections, which picks the traffic class. 0 keeps the system's.") \
    X(BYTES, rdma_memory, "RDMA_MEMORY", "32M", "0..1G", RANK, \
      "The most memory that a rank locks for RDMA queues and staging. A lower memlock limit lowers it.") \
    X(BYTES, rdma_cache, "RDMA_CACHE", "512M", "0..1024G", RANK, \
      "The most of the program's memory that a rank keeps registered for RDMA. 0 turns the cache off.") \
    X(NUMBER, rdma_ack_timeout, "RDMA_ACK_TIMEOUT", "0", "0..31", RANK, \
      "A device resends after 4.096 microseconds times 2 to this power. 0 fits it to RCOLL_SILENCE_TIMEOUT.") \
    X(NUMBER, rdma_retries, "RDMA_RETRIES", "6", "0..7", RANK, \
      "How many times a device resends a packet that is not acknowledged.") \
    X(NUMBER, rdma_rnr_retries, "RDMA_RNR_RETRIES", "6", "0..7", RANK, \
      "How many times a peer resends a message that finds no receive. 7 means for ever.") \
    X(BYTES, rdma_inline, "RDMA_INLINE", "304", "0..1024", RANK, \
      "The longest message, with 40 bytes for its header, that is sent inline. The device may lower it.") \
    X(FLAG, rdma_immediate, "RDMA_IMMEDIATE", "1", "", RANK, \
      "Announce writes with immediate data, where both devices can.")
/* clang-format on */
