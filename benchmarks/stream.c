/* Puts between two ranks. Each size gets a latency, from a ping-pong, and a bandwidth, from a stream. */
#include "pattern.h"
#include "report.h"
#include "sweep.h"

enum { SIGNAL = 0 };

struct stream {
    const struct options *options;
    int rank;
    rcoll_window *window;
    char *source, *memory;
    size_t bytes;
    uint64_t signals, rounds; /* so far */
    double wrong_results;
};

/* A burst's puts go to different places of the window, in turn if not all of them fit. */
static size_t places(const struct stream *s, size_t puts)
{
    size_t fit = s->bytes ? s->options->max_bytes / s->bytes : 1;
    return puts < fit ? puts : fit;
}

static void send_burst(struct stream *s, size_t puts, size_t bytes)
{
    bool blocking = s->options->form == RCOLL_BLOCKING;
    int to = 1 - s->rank;
    if (s->options->check) {
        must(rcoll_flush(to, s->window));
        pattern_write(&(struct pattern){RCOLL_BYTE, false, s->rank, s->rank + 1, s->rounds}, s->source,
                      bytes);
    }
    for (size_t i = 1; i < puts; i++)
        must((blocking ? rcoll_put : rcoll_put_async)(s->source, bytes, to, i % places(s, puts) * bytes,
                                                      s->window));
    must((blocking ? rcoll_put_signal : rcoll_put_signal_async)(s->source, bytes, to, 0, SIGNAL, s->window));
}

static void await_burst(struct stream *s, size_t puts, size_t bytes)
{
    must(rcoll_signal_wait(SIGNAL, ++s->signals, s->window, NULL));
    struct pattern expected = {RCOLL_BYTE, false, 1 - s->rank, 2 - s->rank, s->rounds};
    for (size_t i = 0; s->options->check && i < places(s, puts); i++)
        s->wrong_results += !pattern_matches(&expected, s->memory + i * bytes, bytes);
}

/* Returns the time of one round: a burst from rank 0, and a reply. */
static double time_rounds(struct stream *s, long rounds, size_t puts, size_t reply_bytes)
{
    int64_t start = now_ns();
    for (long round = 0; round < rounds; round++, s->rounds++) {
        if (s->rank == 0) {
            send_burst(s, puts, s->bytes);
            await_burst(s, 1, reply_bytes);
        } else {
            await_burst(s, puts, s->bytes);
            send_burst(s, 1, reply_bytes);
        }
    }
    return rounds ? (double)(now_ns() - start) / 1e3 / (double)rounds : 0;
}

static struct row measure(struct stream *s)
{
    const struct options *options = s->options;
    size_t burst = options->window;
    struct row row = {.bytes = s->bytes, .iterations = iterations_for(options, s->bytes)};
    long warmups = warmups_for(options, s->bytes);
    s->wrong_results = 0;

    time_rounds(s, warmups, 1, s->bytes);
    row.avg_us = row.min_us = row.max_us = time_rounds(s, row.iterations, 1, s->bytes) / 2;
    time_rounds(s, warmups, burst, 0);
    double weight = options->counters ? 1 / ((double)row.iterations * (double)burst) : 0;
    add_counters(row.counters, -weight);
    row.megabytes_per_second = (double)(burst * s->bytes) / time_rounds(s, row.iterations, burst, 0);
    add_counters(row.counters, weight);
    must(rcoll_allreduce(&s->wrong_results, &row.wrong_results, 1, RCOLL_DOUBLE, RCOLL_SUM, RCOLL_WORLD));
    return row;
}

static int stream(const struct command *command, const struct options *options)
{
    if (require_two_ranks(command->name) != 0)
        return EXIT_USAGE;
    if (options->form == RCOLL_PERSISTENT)
        return usage_error("--form is 'persistent', but for %s must be blocking or nonblocking",
                           command->name);
    if (options->type != RCOLL_BYTE)
        return usage_error("%s moves bytes, so -T does not apply", command->name);

    struct stream s = {options, rcoll_rank(RCOLL_WORLD), .source = allocate(options, options->max_bytes)};
    must(rcoll_window_alloc(options->max_bytes, 1, RCOLL_WORLD, (void **)&s.memory, &s.window));
    struct report report = {options, .pairwise = true};
    report_begin(&report, RCOLL_BYTE);
    for (s.bytes = options->min_bytes; s.bytes <= options->max_bytes; s.bytes += s.bytes ? s.bytes : 1) {
        struct row row = measure(&s);
        report_row(&report, &row);
    }
    int status = report_end(&report);
    must(rcoll_window_free(s.window));
    release(options, s.source);
    return status;
}

const struct command stream_commands[] = {{"stream", stream, NULL}, {0}};
