/* The values of --map-by, --rank-by and --bind-to, as Open MPI and MPICH write them. */
#include "launcher/front/parser.h"
#include "runtime/base/parse.h"

#include <stdlib.h>
#include <string.h>

#define LEVELS "hwthread, core, l1cache, l2cache, l3cache, numa, socket"

/* Returns what follows a prefix such as "PE=", or NULL if the word does not have it. */
static const char *after(const char *word, const char *prefix)
{
    return strncasecmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static enum level level_named(const char *word)
{
    static const char *const names[] = {
        [LEVEL_THREAD] = "hwthread|hwt",    [LEVEL_CORE] = "core",
        [LEVEL_L1] = "l1cache|l1",          [LEVEL_L2] = "l2cache|l2",
        [LEVEL_L3] = "l3cache|l3",          [LEVEL_NUMA] = "numa",
        [LEVEL_PACKAGE] = "socket|package", [LEVEL_HOST] = "node|board|machine",
    };
    for (enum level level = LEVEL_THREAD; level <= LEVEL_HOST; level++)
        if (rcoll_is_one_of(word, names[level]))
            return level;
    return LEVEL_UNSET;
}

__attribute__((noreturn)) static void refuse(const struct parser *p, const char *advice)
{
    rcoll_die(STATUS_USAGE, "%s is '%s', but %s", p->typed, p->value, advice);
}

/* Returns -1 for anything but a plain number. hwloc would read one with a leading zero as octal. */
static int cpu_index(const char *text)
{
    return text[0] == '0' && text[1] ? -1 : (int)rcoll_parse_whole(text, JOB_MOST_RANKS);
}

static void set_cpu_list(struct parser *p, const char *list)
{
    char *copy = rcoll_format("%s", list);
    for (char *rest = copy; rest;) {
        char *last = strsep(&rest, ",");
        int first = cpu_index(strsep(&last, "-"));
        if (first < 0 || (last && cpu_index(last) < first))
            refuse(p, "must list CPUs as in 0-3,8");
    }
    free(copy);
    free(p->options->job.binding.cpu_list);
    p->options->job.binding.cpu_list = rcoll_format("%s", list);
}

void rcoll_parse_cpu_set(struct parser *p)
{
    set_cpu_list(p, p->value);
}

static void parse_modifier(struct parser *p, const char *word)
{
    struct options *options = p->options;
    if (after(word, "PE=")) {
        options->job.binding.cpus_per_rank = rcoll_parser_count(p, after(word, "PE="));
    } else if (rcoll_is_one_of(word, "oversubscribe|nooversubscribe")) {
        options->within_slots = rcoll_is_one_of(word, "nooversubscribe");
        options->job.binding.overload = !options->within_slots;
    } else if (rcoll_is_one_of(word, "hwtcpus|corecpus")) {
        options->job.binding.threads_as_cpus = rcoll_is_one_of(word, "hwtcpus");
    } else if (rcoll_is_one_of(word, "nolocal")) {
        options->avoid_this_host = true;
    } else if (rcoll_is_one_of(word, "span")) {
        options->mapping = ORDER_CYCLIC;
        options->ranking = options->ranking == ORDER_UNSET ? ORDER_BLOCK : options->ranking;
    } else {
        refuse(p,
               "the modifiers are PE=N, span, oversubscribe, nooversubscribe, nolocal, hwtcpus and corecpus");
    }
}

/* MPICH writes "core:4" for four cores to each rank, and starts again at the first if they run out. */
static void parse_width(struct parser *p, enum level level, const char *word)
{
    int width = rcoll_parser_count(p, word);
    if (level == LEVEL_THREAD || level == LEVEL_CORE) {
        p->options->job.binding.cpus_per_rank = width;
        p->options->job.binding.overload = true;
    } else if (width > 1) {
        refuse(p, "only cores and hardware threads can be counted; use --cpus-per-rank");
    }
}

static bool is_number(const char *word)
{
    return *word >= '0' && *word <= '9';
}

/* Takes "OBJECT", "ppr:N:OBJECT", "pe-list=CPUS" or nothing, and then any modifiers. */
void rcoll_parse_map_by(struct parser *p)
{
    struct options *options = p->options;
    struct binding *binding = &options->job.binding;
    char *copy = rcoll_format("%s", p->value);
    char *rest = copy;
    const char *word = strsep(&rest, ":");
    enum level level = level_named(word);
    if (*word) { /* this replaces any earlier policy, such as one from the environment */
        options->mapping = rcoll_is_one_of(word, "node") ? ORDER_CYCLIC : ORDER_BLOCK;
        binding->map_by = level == LEVEL_HOST ? LEVEL_UNSET : level;
        binding->ranks_per_object = 0;
    }

    if (rcoll_is_one_of(word, "ppr") && rest) {
        int count = rcoll_parser_count(p, strsep(&rest, ":"));
        level = level_named(strsep(&rest, ":,"));
        if (level == LEVEL_UNSET)
            refuse(p, "must be ppr:N:OBJECT, where the object is one of " LEVELS " and node");
        if (level == LEVEL_HOST) {
            options->ranks_per_host = count;
        } else {
            binding->map_by = level;
            binding->ranks_per_object = count;
        }
    } else if (after(word, "pe-list=")) {
        set_cpu_list(p, after(word, "pe-list="));
    } else if (rcoll_is_one_of(word, "seq|rankfile")) {
        refuse(p, "ranks cannot be placed one by one; give each program its hosts, as in "
                  "'-n 1 -H a PROGRAM : -n 1 -H b PROGRAM'");
    } else if (level == LEVEL_UNSET && !rcoll_is_one_of(word, "slot") && (*word || !rest)) {
        refuse(p, "must be slot, node, ppr:N:OBJECT or one of " LEVELS);
    }

    while ((word = strsep(&rest, ":,"))) {
        if (is_number(word))
            parse_width(p, level, word);
        else
            parse_modifier(p, word);
    }
    free(copy);
}

void rcoll_parse_rank_by(struct parser *p)
{
    enum level level = level_named(p->value);
    if (level == LEVEL_UNSET && !rcoll_is_one_of(p->value, "slot|fill"))
        refuse(p, "must be slot, node, fill or one of " LEVELS);
    p->options->ranking = rcoll_is_one_of(p->value, "node") ? ORDER_CYCLIC : ORDER_BLOCK;
    if (rcoll_is_one_of(p->value, "fill|core|hwthread|hwt"))
        p->object_ranking = ORDER_BLOCK;
    else if (level != LEVEL_UNSET && level != LEVEL_HOST)
        p->object_ranking = ORDER_CYCLIC;
}

void rcoll_parse_bind_to(struct parser *p)
{
    char *copy = rcoll_format("%s", p->value);
    char *rest = copy;
    const char *word = strsep(&rest, ":");
    enum level level = rcoll_is_one_of(word, "none") ? LEVEL_HOST : level_named(word);
    if (level == LEVEL_UNSET && !rcoll_is_one_of(word, "auto"))
        refuse(p, "must be auto, none or one of " LEVELS);
    p->options->job.binding.bind_to = level;

    while ((word = strsep(&rest, ":,"))) {
        if (is_number(word))
            parse_width(p, level, word);
        else if (rcoll_is_one_of(word, "report"))
            p->options->job.report_bindings = true;
        else if (rcoll_is_one_of(word, "overload-allowed|overload"))
            p->options->job.binding.overload = true;
        else if (!rcoll_is_one_of(word, "if-supported")) /* a failure to bind is never an error */
            refuse(p, "the modifiers are overload-allowed, if-supported and report");
    }
    free(copy);
}

void rcoll_finish_binding(struct parser *p)
{
    struct binding *binding = &p->options->job.binding;
    if (binding->map_by == LEVEL_THREAD || (binding->cpus_per_rank && binding->bind_to == LEVEL_THREAD))
        binding->threads_as_cpus = true;

    /* Runs of CPUs follow one another through the whole host, so they need no mapping to cores or threads.
     * Under the name rdmarun, "--map-by core" only fills the hosts in order, and ranks keep even shares. */
    bool spans_host = binding->cpus_per_rank ? binding->map_by <= LEVEL_CORE
                                             : binding->map_by == LEVEL_CORE && !p->options->job.as_mpiexec;
    if (spans_host && !binding->ranks_per_object)
        binding->map_by = LEVEL_UNSET;

    if (p->object_ranking == ORDER_UNSET)
        binding->consecutive = binding->ranks_per_object > 0;
    else
        binding->consecutive = p->object_ranking == ORDER_BLOCK;
}
