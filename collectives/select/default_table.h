/* The built-in selection table, in the format of RCOLL_TUNING (docs/performance.md). The first rule that
 * matches, and whose algorithm fits, wins. Limits are inclusive, and `bytes` is of one block if there are
 * blocks. The rules for networks and for groups follow from the algorithms' costs and from simulation
 * (docs/simulation.md); no hardware has been measured.
 *
 * The place `board` is ranks of one host that exchange data through a shared-memory board. `crowded` is a
 * board on a host with more ranks than CPUs, where each round makes every rank wait to be scheduled. */
#pragma once

/* clang-format off */
static const char default_table[] =
    "rcoll-tuning 1\n"
    /* collective     place    ranks  bytes  algorithm */
    "barrier          board    16     *      direct\n"
    "barrier          crowded  *      *      direct\n"
    "barrier          board    *      *      grouped\n"
    "barrier          *        *      *      two_level\n"
    "barrier          network  *      *      knomial\n"
    "barrier          *        4      *      direct\n"
    "barrier          *        *      *      dissemination\n"

    "bcast            board    *      *      direct\n"
    "bcast            *        *      *      two_level\n"
    "bcast            *        2      *      direct\n"
    "bcast            network  *      8K     knomial\n"
    "bcast            network  *      32K    multitree\n"
    "bcast            network  9-*    *      multitree\n"
    "bcast            *        *      32K    binomial\n"
    "bcast            *        8      2M     sliced\n"
    "bcast            *        8      *      chain\n"
    "bcast            *        64     *      sliced\n"
    "bcast            *        *      1M     binomial\n"
    "bcast            *        *      *      sliced\n"

    "allreduce        board    2      *      direct\n"
    "allreduce        board    16     4K     direct\n"
    "allreduce        crowded  64     2K     direct\n"
    "allreduce        crowded  *      2K     grouped\n"
    "allreduce        crowded  *      *      sliced\n"
    "allreduce        board    *      *      grouped\n"
    "allreduce        board    *      *      sliced\n"
    "allreduce        network  *      *      subtrees\n"
    "allreduce        *        *      *      two_level\n"
    "allreduce        *        2      *      direct\n"
    "allreduce        *        4      1K     direct\n"
    "allreduce        network  12     2K     knomial\n"
    "allreduce        network  *      1K     knomial\n"
    "allreduce        network  13-*   256K   multitree\n"
    "allreduce        network  64     *      sliced\n"
    "allreduce        *        *      16K    doubling\n"
    "allreduce        *        16     *      sliced\n"
    "allreduce        *        *      *      halving\n"
    "allreduce        *        129-*  256K   folding\n" /* slices this short would cost more in messages */
    "allreduce        *        *      *      sliced\n"

    "reduce           board    4      *      direct\n"
    "reduce           board    16     4K     direct\n"
    "reduce           crowded  *      4K     direct\n"
    "reduce           crowded  *      *      sliced\n"
    "reduce           board    *      *      grouped\n"
    "reduce           board    *      4K     direct\n"
    "reduce           board    *      *      sliced\n"
    "reduce           network  *      *      subtrees\n"
    "reduce           *        *      *      two_level\n"
    "reduce           *        2      *      direct\n"
    "reduce           network  *      2K     knomial\n"
    "reduce           network  13-64  256K   multitree\n"
    "reduce           network  65-*   *      multitree\n"
    "reduce           network  64     *      sliced\n"
    "reduce           *        64     32K    tree\n"
    "reduce           *        64     *      sliced\n"
    "reduce           *        *      1M     tree\n"
    "reduce           *        *      *      sliced\n"

    "reduce_scatter   board    *      2K     direct\n"
    "reduce_scatter   crowded  *      *      direct\n"
    "reduce_scatter   board    *      *      grouped\n"
    "reduce_scatter   board    *      *      direct\n"
    "reduce_scatter   network  *      8K     subtrees\n"
    "reduce_scatter   *        *      *      two_level\n"
    "reduce_scatter   *        8      *      direct\n"
    "reduce_scatter   network  13-*   1K     multitree\n"
    "reduce_scatter   *        *      256    tree\n"
    "reduce_scatter   *        *      *      direct\n"

    "scan             *        4      *      doubling\n"
    "scan             *        64     32K    doubling\n"
    "scan             *        64     *      sliced\n"
    "scan             *        *      1M     doubling\n"
    "scan             *        *      *      sliced\n"

    "gather           board    *      *      direct\n"
    "gather           *        8      *      direct\n"
    "gather           network  *      2K     two_level\n"
    "gather           network  *      1K     knomial\n"
    "gather           *        *      1K     binomial\n"
    "gather           *        *      *      direct\n"

    "scatter          board    *      *      direct\n"
    "scatter          *        8      *      direct\n"
    "scatter          network  *      2K     two_level\n"
    "scatter          network  *      1K     knomial\n"
    "scatter          *        *      1K     binomial\n"
    "scatter          *        *      *      direct\n"

    "allgather        crowded  *      *      direct\n"
    "allgather        board    33-*   64     grouped\n"
    "allgather        board    *      *      direct\n"
    "allgather        *        *      *      two_level\n"
    "allgather        *        4      *      direct\n"
    "allgather        network  12     64K    direct\n"
    "allgather        network  *      8K     k_bruck\n"
    "allgather        network  64     64K    direct\n" /* Bruck's last copy would cost more than it saves */
    "allgather        *        *      8K     bruck\n"
    "allgather        *        *      *      ring\n"

    "alltoall         board    *      *      direct\n"
    "alltoall         *        8      *      direct\n"
    "alltoall         network  *      2K     two_level\n"
    "alltoall         network  129-*  8K     two_level\n"
    "alltoall         network  12     *      direct\n"
    "alltoall         network  *      2K     k_bruck\n"
    "alltoall         *        *      256    bruck\n"
    "alltoall         *        *      *      direct\n";
/* clang-format on */
