/* Choosing a grid's shape. */
#include "api/mpi/core/entry.h"

enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 }; /* of any int */

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* rising */
    int count, trial[MOST_FACTORS], best[MOST_FACTORS];
};

static void list_divisors(struct search *search, int number)
{
    int small = 0;
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[small++] = divisor;
    search->divisor_count = small;
    while (small--)
        if (number / search->divisors[small] != search->divisors[small])
            search->divisors[search->divisor_count++] = number / search->divisors[small];
}

static int spread(const int *factors, int count)
{
    return factors[0] - factors[count - 1];
}

/* Tries the falling sequences of factors, and keeps the first with the least spread. */
static void factorise(struct search *search, int depth, int left, int limit)
{
    if (depth == search->count) {
        if (left == 1 && (!search->best[0] || spread(search->trial, depth) < spread(search->best, depth)))
            for (int i = 0; i < depth; i++)
                search->best[i] = search->trial[i];
        return;
    }
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= limit; i++) {
        int factor = search->trial[depth] = search->divisors[i];
        bool no_better =
            search->best[0] && spread(search->trial, depth + 1) >= spread(search->best, search->count);
        if (left % factor == 0 && !no_better && (factor > 1 || left == 1))
            factorise(search, depth + 1, left / factor, factor);
    }
}

ENTRY(MPI_Dims_create, int nnodes, int ndims, int dims[])
{
    if (!IN_RANGE(MPI_ERR_ARG, nnodes, 1, INT32_MAX) || !NOT_NEGATIVE(MPI_ERR_DIMS, ndims) ||
        !ARRAY_NOT_NULL(dims, ndims))
        return RAISE(NO_COMM);
    int left = nnodes, open = 0;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] && left % dims[i]))
            return CHECKED(
                NO_COMM, FAIL(MPI_ERR_DIMS, "dims[%d] is %d, but must be 0 or divide %d", i, dims[i], left));
        left /= dims[i] ? dims[i] : 1;
        open += !dims[i];
    }
    if (!open)
        return CHECKED(NO_COMM, left == 1 || FAIL(MPI_ERR_DIMS, "dims make %d ranks, but nnodes is %d",
                                                  nnodes / left, nnodes));

    struct search search = {.count = open < MOST_FACTORS ? open : MOST_FACTORS};
    list_divisors(&search, left);
    factorise(&search, 0, left, left);
    for (int i = 0, next = 0; i < ndims; i++)
        if (!dims[i])
            dims[i] = next < search.count ? search.best[next++] : 1;
    return MPI_SUCCESS;
}
