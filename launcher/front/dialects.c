/* The options and variables of other launchers: the standard's mpiexec, Open MPI 4 and 5, MPICH's Hydra and
 * Intel MPI. Each one is translated, or is named in one notice as having no effect, or is refused with
 * advice. Those that are only another name for one of our options are in the table of options.c. */
#include "launcher/front/parser.h"

#include "runtime/base/numbers.h"
#include "runtime/base/parse.h"

#include <stdlib.h>
#include <string.h>

/* The detail is "OPTION" or "OPTION=TEXT". The value that was given, if any, is appended to the text. */
static void translate(struct parser *p)
{
    char *start = rcoll_format("%s", p->option->detail);
    char *name = strsep(&start, "=");
    char *value = rcoll_format("%s%s", start ? start : "", p->value ? p->value : "");
    rcoll_parser_apply(p, name, value);
    free(value);
    free(name);
}

static void mention_unused(struct parser *p, const char *what)
{
    struct strings *unused = &p->options->unused;
    for (int i = 0; i < unused->count; i++)
        if (strcmp(unused->items[i], what) == 0)
            return;
    rcoll_strings_add(unused, what);
}

static void ignore(struct parser *p)
{
    mention_unused(p, p->typed);
}

/* Placement. */

static void set_ranks_per_socket(struct parser *p)
{
    struct binding *binding = &p->options->job.binding;
    binding->map_by = LEVEL_PACKAGE;
    binding->ranks_per_object = rcoll_parser_count(p, p->value);
    if (binding->bind_to == LEVEL_UNSET)
        binding->bind_to = LEVEL_PACKAGE;
}

static void set_oversubscribe(struct parser *p)
{
    p->options->job.binding.overload = !rcoll_is_one_of(p->value, "0|false|no");
}

static void set_default_hostfile(struct parser *p)
{
    p->options->default_hostfile = rcoll_is_one_of(p->value, "none") ? NULL : p->value;
}

static void set_display(struct parser *p)
{
    char *copy = rcoll_format("%s", p->value);
    for (char *rest = copy; rest;) {
        const char *word = strsep(&rest, ",");
        if (rcoll_is_one_of(word, "map|map-devel|allocation|alloc"))
            p->options->display_map = true;
        else if (rcoll_is_one_of(word, "bind|bindings"))
            p->options->job.report_bindings = true;
        else
            rcoll_die(STATUS_USAGE, "%s has '%s', but can show only map, allocation and bindings", p->typed,
                      word);
    }
    free(copy);
}

/* The words ask for a rank on each CPU or core of a host, but the hosts' slots decide that here. */
static void set_intel_ranks_per_host(struct parser *p)
{
    if (rcoll_is_one_of(p->value, "all|allcores"))
        ignore(p);
    else
        rcoll_parser_apply(p, "ppn", p->value);
}

static void set_intel_pinning(struct parser *p)
{
    if (rcoll_is_one_of(p->value, "0|off|no|disable"))
        rcoll_parser_apply(p, "bind", "none");
}

static void set_intel_domain(struct parser *p)
{
    if (rcoll_is_one_of(p->value, "auto|core|numa|socket|node"))
        rcoll_parser_apply(p, "bind", p->value);
    else
        ignore(p);
}

/* The environment. The options that begin with "g" are for all programs. */

static void set_passing(struct parser *p)
{
    const char *name = p->option->names;
    struct scope *scope = *name == 'g' ? &p->common : &p->scopes[p->program];
    scope->passing = strstr(name, "all") ? PASS_ALL : PASS_LISTED;
    char *copy = p->value ? rcoll_format("%s", p->value) : NULL;
    for (char *rest = copy; rest;)
        rcoll_strings_add(&scope->listed, strsep(&rest, ","));
    free(copy);
}

static void set_path(struct parser *p)
{
    rcoll_parser_scope(p)->path = p->value;
}

static void set_common_folder(struct parser *p)
{
    p->common.folder = p->value;
}

static void set_variable_list(struct parser *p)
{
    char *copy = rcoll_format("%s", p->value);
    for (char *rest = copy; rest;) {
        const char *entry = strsep(&rest, ";");
        if (*entry)
            rcoll_parser_apply(p, "x", entry);
    }
    free(copy);
}

static const struct option *find_variable(const char *name, size_t length);

/* A parameter is the same as a variable with a prefix. That is set too, for programs built with Open MPI. */
static void set_mca_parameter(struct parser *p)
{
    const char *key = p->value;
    const char *value = rcoll_parser_next_word(p);
    char *name = rcoll_format("%s%s", p->option->detail, key);
    char *assignment = rcoll_format("%s=%s", name, value);
    char *typed = rcoll_format("%s %s", p->typed, key);
    rcoll_strings_assign(&p->common.assignments, assignment);

    p->option = find_variable(name, strlen(name));
    p->typed = typed;
    p->value = value;
    if (!p->option)
        ignore(p);
    else if (p->option->apply)
        p->option->apply(p);
    free(typed);
    free(assignment);
    free(name);
}

/* MPICH takes a negative limit for none. */
static void set_time_limit(struct parser *p)
{
    rcoll_parser_apply(p, "time-limit", rcoll_is_one_of(p->value, "-1") ? "0" : p->value);
}

/* Reaching other hosts. */

#define LAUNCHERS "slurm|ssh|rsh|lsf|sge|pbs|fork"

static void set_launcher(struct parser *p)
{
    /* "fork" starts every host's agent on this machine. */
    static const char *const commands[] = {
        NULL, NULL, "rsh", "blaunch", "qrsh -inherit -V", "pbs_tmrsh", "sh -c 'shift; eval \"exec $*\"' sh"};
    int choice = rcoll_parser_choice(p, LAUNCHERS);
    p->options->avoid_srun = choice > 0;
    p->default_rsh = commands[choice];
}

/* A site's module may name a launcher that only its own MPI has, such as pbsdsh. That must not fail a job. */
static void set_launcher_if_known(struct parser *p)
{
    if (rcoll_is_one_of(p->value, LAUNCHERS))
        set_launcher(p);
    else
        ignore(p);
}

/* Unlike --rsh, this does not replace srun. Open MPI allows a list such as "ssh : rsh". */
static void set_remote_shell(struct parser *p)
{
    p->options->rsh = rcoll_format("%.*s", (int)strcspn(p->value, ":"), p->value);
}

/* Slurm sets these for every batch job, with an argument that is meant for srun. */
static void set_remote_shell_arguments(struct parser *p)
{
    if (!rcoll_is_one_of(p->value, "--external-launcher"))
        p->options->rsh_arguments = p->value;
}

/* MPICH writes the range as "FIRST:LAST". */
static void set_port_range(struct parser *p)
{
    char *assignment = rcoll_format("RCOLL_TCP_PORTS=%s", p->value);
    char *colon = strchr(assignment, ':');
    if (colon)
        *colon = '-';
    rcoll_strings_assign(&p->common.assignments, assignment);
    free(assignment);
}

/* Output. */

static void set_tag_pattern(struct parser *p)
{
    p->options->tag_pattern = rcoll_parser_pattern(p);
}

static void set_stdout_pattern(struct parser *p)
{
    p->options->output_pattern[0] = rcoll_parser_pattern(p);
}

/* Appends a pattern for each stream to a name that the user gave. */
static void set_output_files(struct parser *p, const char *name, const char *out, const char *errors)
{
    if (!*name)
        rcoll_die(STATUS_USAGE, "%s is '%s', which names no file or folder", p->typed, p->value);
    char *escaped = rcoll_zeroed(strlen(name) + 1, 2);
    for (char *to = escaped; *name; *to++ = *name++)
        if (*name == '%')
            *to++ = '%';
    p->options->output_pattern[0] = rcoll_format("%s%s", escaped, out);
    p->options->output_pattern[1] = rcoll_format("%s%s", escaped, errors);
    free(escaped);
}

/* Takes Open MPI 5's list, such as "tag,dir=logs:nocopy". The files get Open MPI's names for job 1. */
static void set_output(struct parser *p)
{
    char *copy = rcoll_format("%s", p->value);
    const char *folder = NULL;
    const char *file = NULL;
    bool with_job_number = true;
    bool copied = true;
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, ",:");
        const char *word = strsep(&value, "=");
        if (rcoll_is_one_of(word, "dir|directory") && value)
            folder = value;
        else if (rcoll_is_one_of(word, "file") && value)
            file = value;
        else if (rcoll_is_one_of(word, "nocopy|copy"))
            copied = rcoll_is_one_of(word, "copy");
        else if (rcoll_is_one_of(word, "nojobid"))
            with_job_number = false;
        else if (rcoll_is_one_of(word, "tag|tag-fullname"))
            p->options->tag_pattern = "[%r] ";
        else if (rcoll_is_one_of(word, "tag-detailed"))
            p->options->tag_pattern = "[%r][%h] ";
        else if (rcoll_is_one_of(word, "timestamp"))
            p->options->timestamp_output = true;
        else if (rcoll_is_one_of(word, "merge|merge-stderr-to-stdout"))
            p->options->merge_errors = true;
        else if (rcoll_is_one_of(word, "raw"))
            mention_unused(p, "--output raw");
        else
            rcoll_die(STATUS_USAGE,
                      "%s has '%s', but takes only tag, timestamp, merge, dir=FOLDER, file=NAME and nocopy",
                      p->typed, word);
    }
    if (folder && with_job_number)
        set_output_files(p, folder, "/1/rank.%R/stdout", "/1/rank.%R/stderr");
    else if (folder)
        set_output_files(p, folder, "/rank.%R/stdout", "/rank.%R/stderr");
    else if (file)
        set_output_files(p, file, ".1.%R.out", ".1.%R.err");
    if (folder || file)
        p->options->output_also_shown = copied;
    free(copy);
}

/* clang-format off */
#define MEANS(names, value, ours) {names, value, translate, NULL, ours}
#define CALLS(names, value, function) {names, value, function, NULL, NULL}
#define ALWAYS_SO(names, value) {names, value, NULL, NULL, NULL}
#define NO_EFFECT(names, value) {names, value, ignore, NULL, NULL}
#define REFUSED(names, advice) {names, NULL, NULL, NULL, advice}

static const struct option options[] = {
    MEANS("pernode", NULL, "ppn=1"),
    CALLS("npersocket", "N", set_ranks_per_socket),
    MEANS("ppr", "N:OBJECT", "map-by=ppr:"),
    MEANS("bynode|rr", NULL, "map-by=node"),
    MEANS("byslot", NULL, "map-by=slot"),
    MEANS("bycore", NULL, "map-by=core"),
    MEANS("bysocket", NULL, "map-by=socket"),
    MEANS("oversubscribe", NULL, "map-by=:oversubscribe"),
    MEANS("nooversubscribe", NULL, "map-by=:nooversubscribe"),
    MEANS("nolocal|skip-launch-node", NULL, "map-by=:nolocal"),
    MEANS("use-hwthread-cpus", NULL, "map-by=:hwtcpus"),
    MEANS("bind-to-core", NULL, "bind=core"),
    MEANS("bind-to-socket", NULL, "bind=socket"),
    MEANS("bind-to-none", NULL, "bind=none"),
    CALLS("default-hostfile", "FILE", set_default_hostfile),
    MEANS("display-map|display-devel-map|display-allocation|print-rank-map", NULL, "display=map"),
    CALLS("display", "LIST", set_display),

    CALLS("genvall", NULL, set_passing),
    CALLS("genvnone", NULL, set_passing),
    CALLS("genvlist", "NAME,...", set_passing),
    CALLS("envall", NULL, set_passing),
    CALLS("envnone", NULL, set_passing),
    CALLS("envlist", "NAME,...", set_passing),
    CALLS("path", "FOLDERS", set_path),
    CALLS("gwdir", "FOLDER", set_common_folder),
    {"mca|gmca|omca|gomca", "KEY VALUE", set_mca_parameter, NULL, "OMPI_MCA_"},
    {"prtemca", "KEY VALUE", set_mca_parameter, NULL, "PRTE_MCA_"},
    {"pmixmca|gpmixmca", "KEY VALUE", set_mca_parameter, NULL, "PMIX_MCA_"},

    CALLS("launcher|bootstrap", "NAME", set_launcher),
    CALLS("launcher-exec|bootstrap-exec", "COMMAND", set_remote_shell),
    CALLS("bootstrap-exec-args", "ARGUMENTS", set_remote_shell_arguments),
    MEANS("iface", "INTERFACE", "genv=RCOLL_TCP_INTERFACES="),

    CALLS("output", "LIST", set_output),
    MEANS("output-filename|output-directory", "FOLDER", "output=dir="),
    CALLS("outfile-pattern|outfile", "PATTERN", set_stdout_pattern),
    CALLS("prepend-pattern", "PATTERN", set_tag_pattern),
    MEANS("merge-stderr-to-stdout", NULL, "output=merge"),

    MEANS("enable-recovery|disable-auto-cleanup", NULL, "with-ft=ulfm"),

    ALWAYS_SO("allow-run-as-root|disable-x|enable-auto-cleanup|disable-recovery|noprefix|ordered-output", NULL),

    NO_EFFECT("v|verbose|debug-daemons|debug-daemons-file|leave-session-attached|show-progress", NULL),
    NO_EFFECT("get-stack-traces|report-state-on-timeout|print-all-exitcodes|display-topo", NULL),
    NO_EFFECT("disable-hostname-propagation|enable-hostname-propagation|pmi-port|hetero-nodes", NULL),
    NO_EFFECT("prefix|tmpdir|personality|demux|topolib|rmk|usize|localhost", "VALUE"),

    REFUSED("soft", "give the number of ranks with -n, or leave that out for one rank in each slot"),
    REFUSED("arch", "choose the hosts with --hosts"),
    REFUSED("file", "put the programs and their options in a file for --configfile"),
    REFUSED("rankfile|rf|rankmap|order-nodes",
            "give each program its hosts, as in '-n 1 -H a PROGRAM : -n 1 -H b PROGRAM', and use --map-by"),
    REFUSED("slot-list", "use --cpu-set"),
    REFUSED("add-host|add-hostfile", "name all the hosts with --hosts or --hostfile"),
    REFUSED("membind", "start the program through numactl"),
    REFUSED("gpus-per-proc|g", "pick the GPU by RDMARUN_LOCAL_RANK in a wrapper script"),
    REFUSED("tune|am", "set variables with -x; 'rdmarun --settings' lists those of rcoll"),
    REFUSED("launch-agent", "use --rsh for the command that reaches other hosts"),
    REFUSED("enable-x", "use --rsh 'ssh -X'"),
    REFUSED("preload-binary|preload-files|hybrid-hosts", "put the files at the same path on every host"),
    REFUSED("xterm|debug|debugger|tv|gdb", "start the debugger as the program, as in '-n 2 xterm -e gdb PROGRAM'"),
    REFUSED("xml|xml-file|output-from", "use --tag-output or --output-file"),
    REFUSED("forward-signals", "'man rdmarun' lists the signals that are passed on"),
    REFUSED("runtime-options|rtos", "use --time-limit, --dry-run or --backtrace"),
    REFUSED("report-pid", "the shell has it in $!"),
    REFUSED("continuous|max-restarts", "no rank is restarted; with --with-ft ulfm the others go on without it"),
    REFUSED("dvm|ompi-server|report-uri|nameserver", "jobs cannot connect to each other; run the programs as one "
            "job, with ':' between them"),
};

/* Open MPI 5 reads its launcher's parameters under either prefix. */
#define MCA(key) "OMPI_MCA_" key "|PRTE_MCA_" key

static const struct option variables[] = {
    CALLS("MPIEXEC_TIMEOUT|I_MPI_JOB_TIMEOUT", "", set_time_limit),
    MEANS("MPIEXEC_PREFIX_DEFAULT", "", "tag-output"),
    CALLS("HYDRA_HOST_FILE|I_MPI_HYDRA_HOST_FILE|" MCA("orte_default_hostfile") "|" MCA("prte_default_hostfile"),
          "", set_default_hostfile),
    CALLS("HYDRA_LAUNCHER|HYDRA_BOOTSTRAP|I_MPI_HYDRA_BOOTSTRAP", "", set_launcher_if_known),
    CALLS("HYDRA_LAUNCHER_EXEC|HYDRA_BOOTSTRAP_EXEC|I_MPI_HYDRA_BOOTSTRAP_EXEC|" MCA("plm_rsh_agent") "|"
          MCA("orte_rsh_agent") "|" MCA("plm_ssh_agent"), "", set_remote_shell),
    CALLS("HYDRA_LAUNCHER_EXTRA_ARGS|I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS|" MCA("plm_rsh_args") "|"
          MCA("plm_ssh_args"), "", set_remote_shell_arguments),
    MEANS("HYDRA_BINDING|" MCA("hwloc_base_binding_policy") "|" MCA("hwloc_default_binding_policy"), "", "bind"),
    MEANS("HYDRA_MAPPING|" MCA("rmaps_base_mapping_policy") "|" MCA("rmaps_default_mapping_policy"), "", "map-by"),
    MEANS(MCA("rmaps_base_ranking_policy") "|" MCA("rmaps_default_ranking_policy"), "", "rank-by"),
    MEANS("HYDRA_IFACE|I_MPI_HYDRA_IFACE|OMPI_MCA_btl_tcp_if_include", "", "genv=RCOLL_TCP_INTERFACES="),
    MEANS("OMPI_MCA_btl_tcp_if_exclude", "", "genv=RCOLL_TCP_EXCLUDE="),
    CALLS("MPIEXEC_PORT_RANGE|MPICH_PORT_RANGE|MPIR_CVAR_CH3_PORT_RANGE|I_MPI_PORT_RANGE", "", set_port_range),
    MEANS("OMPI_MCA_mpi_ft_enable", "", "with-ft"),
    CALLS("I_MPI_PERHOST", "", set_intel_ranks_per_host),
    CALLS("I_MPI_PIN", "", set_intel_pinning),
    CALLS("I_MPI_PIN_DOMAIN", "", set_intel_domain),
    CALLS(MCA("mca_base_env_list"), "", set_variable_list),
    CALLS(MCA("rmaps_base_oversubscribe"), "", set_oversubscribe),
    NO_EFFECT("MPIEXEC_UNIVERSE_SIZE|MPIEXEC_PREFIX_STDOUT|MPIEXEC_PREFIX_STDERR", ""),
    /* No user asked for these: they come from Slurm, an outer rdmarun, and Intel's start-up script. */
    ALWAYS_SO(MCA("plm_slurm_args") "|OMPI_MCA_schizo|I_MPI_ROOT", ""),
};
/* clang-format on */

const struct option *rcoll_dialect_option(const char *name, size_t length)
{
    return rcoll_find_option(options, RCOLL_LENGTH(options), name, length);
}

static const struct option *find_variable(const char *name, size_t length)
{
    return rcoll_find_option(variables, RCOLL_LENGTH(variables), name, length);
}

static bool is_for_another_mpi(const char *name)
{
    static const char *const prefixes[] = {"OMPI_MCA_", "PRTE_MCA_", "HYDRA_", "MPIR_CVAR_", "I_MPI_"};
    for (size_t i = 0; i < RCOLL_LENGTH(prefixes); i++)
        if (rcoll_starts_with(name, prefixes[i]))
            return true;
    return false;
}

void rcoll_dialect_variable(struct parser *p, const char *assignment)
{
    /* A site may set these for another MPI, so only a script that calls mpiexec or mpirun is taken to mean
     * them. But a time limit is there to protect the site, and always holds. */
    if (!p->options->job.as_mpiexec && !rcoll_starts_with(assignment, "MPIEXEC_TIMEOUT="))
        return;
    size_t length = strcspn(assignment, "=");
    if (!assignment[length] || !assignment[length + 1])
        return;
    const struct option *variable = find_variable(assignment, length);
    char *name = rcoll_format("%.*s", (int)length, assignment);
    if (variable && variable->apply) {
        p->option = variable;
        p->typed = name;
        p->value = rcoll_format("%s", assignment + length + 1); /* options may keep this */
        variable->apply(p);
    } else if (!variable && is_for_another_mpi(name)) {
        mention_unused(p, name);
    }
    free(name);
}
