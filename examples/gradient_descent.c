/* Fits a linear model by data-parallel gradient descent. Each rank holds its own samples, and every
 * step adds up their gradients. All ranks get the same bits, so their weights never drift apart.
 *
 *   rdmacc gradient_descent.c -o gradient_descent && rdmarun -n 4 ./gradient_descent */
#include <rcoll.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEATURES = 16, SAMPLES_PER_RANK = 1000, MOST_STEPS = 1000 };
static const double learning_rate = 0.5, good_enough = 1e-12;

static struct sample {
    double features[FEATURES];
    double target;
} samples[SAMPLES_PER_RANK];

struct totals {
    double gradient[FEATURES];
    double loss;
};

static void must(int result)
{
    if (result != RCOLL_OK) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        rcoll_abort(1);
    }
}

static double uniform(void)
{
    return 2.0 * rand() / RAND_MAX - 1;
}

/* The weights to be discovered are 1, 2, 3 and so on. */
static void make_samples(void)
{
    for (int s = 0; s < SAMPLES_PER_RANK; s++) {
        for (int f = 0; f < FEATURES; f++) {
            samples[s].features[f] = uniform();
            samples[s].target += (f + 1) * samples[s].features[f];
        }
    }
}

static struct totals evaluate(const double *weights)
{
    struct totals totals = {{0}, 0};
    for (int s = 0; s < SAMPLES_PER_RANK; s++) {
        double error = -samples[s].target;
        for (int f = 0; f < FEATURES; f++)
            error += weights[f] * samples[s].features[f];
        for (int f = 0; f < FEATURES; f++)
            totals.gradient[f] += 2 * error * samples[s].features[f];
        totals.loss += error * error;
    }
    return totals;
}

int main(void)
{
    must(rcoll_init());
    int rank = rcoll_rank(RCOLL_WORLD);
    double all_samples = (double)SAMPLES_PER_RANK * rcoll_size(RCOLL_WORLD);
    srand(rank + 1);
    make_samples();

    /* Everyone starts from rank 0's guess. */
    double weights[FEATURES];
    for (int f = 0; f < FEATURES; f++)
        weights[f] = uniform();
    must(rcoll_bcast(weights, FEATURES, RCOLL_DOUBLE, 0, RCOLL_WORLD));

    double loss = 1;
    int step = 0;
    for (; step < MOST_STEPS && loss > good_enough; step++) {
        struct totals totals = evaluate(weights);
        must(rcoll_allreduce(RCOLL_IN_PLACE, &totals, FEATURES + 1, RCOLL_DOUBLE, RCOLL_SUM, RCOLL_WORLD));
        for (int f = 0; f < FEATURES; f++)
            weights[f] -= learning_rate * totals.gradient[f] / all_samples;
        loss = totals.loss / all_samples;
    }

    if (rank == 0)
        printf("after %d steps the loss is %.1e, and the weights are %.3f, %.3f ... %.3f\n", step, loss,
               weights[0], weights[1], weights[FEATURES - 1]);
    must(rcoll_finalize());
    return loss > good_enough;
}
