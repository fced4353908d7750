/* MPI_Status in MPICH's binary interface. */
#pragma once

struct mpich_status {
    int count_lo;               /* the low 32 bits of the length in bytes */
    int count_hi_and_cancelled; /* its other bits, above one that says whether the request was cancelled */
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
};
