/* The options of rdmarun itself, and what each one sets. */
#include "launcher/front/parser.h"
#include "launcher/front/status.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/parse.h"
#include "runtime/base/settings.h"

#include <hwloc.h>
#include <pmix.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TIME_LIMIT_SECONDS = INT32_MAX, HELP_COLUMN = 33 };

static int64_t milliseconds(const struct parser *p, double least, int most)
{
    double seconds = rcoll_parse_decimal(p->value);
    if (seconds < least || seconds > most)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be seconds from %g to %d", p->typed, p->value, least,
                  most);
    int64_t whole = (int64_t)(seconds * 1000);
    return whole == 0 && seconds > 0 ? 1 : whole;
}

static void set_ranks(struct parser *p)
{
    p->options->job.programs[p->program].ranks = rcoll_parser_count(p, p->value);
}
static void set_ranks_per_host(struct parser *p)
{
    p->options->ranks_per_host = rcoll_parser_count(p, p->value);
}
static void set_cpus_per_rank(struct parser *p)
{
    p->options->job.binding.cpus_per_rank = rcoll_parser_count(p, p->value);
}
static void set_hosts(struct parser *p)
{
    rcoll_require_valid(rcoll_hosts_parse_list(&rcoll_parser_hosts(p)->list, p->typed, p->value));
}
static void set_hostfile(struct parser *p)
{
    rcoll_require_valid(rcoll_hosts_read_file(&rcoll_parser_hosts(p)->file, p->value));
}
static void set_config_file(struct parser *p)
{
    if (p->config_file || p->program > 0)
        rcoll_die(STATUS_USAGE, "%s must be given only once, and in place of the programs", p->typed);
    p->config_file = p->value;
}
static void set_mapping(struct parser *p)
{
    p->options->mapping = rcoll_parser_choice(p, p->option->value) == 0 ? ORDER_BLOCK : ORDER_CYCLIC;
}
static void set_report_bindings(struct parser *p)
{
    p->options->job.report_bindings = true;
}
static void set_rsh(struct parser *p)
{
    p->options->rsh = p->value;
    p->options->avoid_srun = true;
}
static void set_time_limit(struct parser *p)
{
    p->options->time_limit_ms = milliseconds(p, 0, MOST_TIME_LIMIT_SECONDS);
}
static void set_output_file(struct parser *p)
{
    p->options->output_pattern[0] = rcoll_parser_pattern(p);
    p->one_output_file = true;
}
static void set_error_file(struct parser *p)
{
    p->options->output_pattern[1] = rcoll_parser_pattern(p);
}
static void set_timestamp_output(struct parser *p)
{
    p->options->timestamp_output = true;
}
static void set_input_rank(struct parser *p)
{
    p->options->job.input_rank = (int)rcoll_parse_whole(p->value, JOB_MOST_RANKS - 1);
    if (p->options->job.input_rank < 0 && strcasecmp(p->value, "none") != 0)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be one rank, or none", p->typed, p->value);
}
static void set_start_timeout(struct parser *p)
{
    p->options->start_timeout_ms = (int)milliseconds(p, 0.1, JOB_MOST_GRACE_MS / 1000);
}
static void set_grace(struct parser *p)
{
    p->options->job.grace_ms = (int)milliseconds(p, 0, JOB_MOST_GRACE_MS / 1000);
}
static void set_tag_output(struct parser *p)
{
    p->options->tag_pattern = "[%r] ";
}
static void set_dry_run(struct parser *p)
{
    p->options->dry_run = true;
}
static void set_trace(struct parser *p)
{
    p->options->trace = p->value;
    p->options->job.traced = true;
}
static void show_status(struct parser *p)
{
    rcoll_status_show_jobs();
}
static void set_check(struct parser *p)
{
    p->options->check = true;
}
static void set_json(struct parser *p)
{
    p->json = true;
}
static void set_show_settings(struct parser *p)
{
    p->show_settings = true;
}

static void set_setting(struct parser *p)
{
    if (p->value && !*p->value)
        rcoll_die(STATUS_USAGE, "%s is empty, but must be %s", p->typed, p->option->value);
    setenv(p->option->detail, p->value ? p->value : "1", 1);
    if (rcoll_settings_load() < 0 && rcoll_starts_with(rcoll_error_message(), p->option->detail))
        rcoll_die(STATUS_USAGE, "%s%s", p->typed, rcoll_error_message() + strlen(p->option->detail));
}

/* In a script written for Open MPI, --timeout limits the whole job. */
static void set_timeout(struct parser *p)
{
    if (p->options->job.as_mpiexec)
        set_time_limit(p);
    else
        set_setting(p);
}

/* The other words are Open MPI's. */
static void set_fault_tolerance(struct parser *p)
{
    bool on = rcoll_is_one_of(p->value, "mpi|yes|true|1");
    if (!on && !rcoll_is_one_of(p->value, "false|0"))
        on = rcoll_parser_choice(p, p->option->value) == 0;
    rcoll_strings_assign(&p->common.assignments,
                         on ? "RCOLL_FAULT_TOLERANCE=ulfm" : "RCOLL_FAULT_TOLERANCE=no");
}

static void set_folder(struct parser *p)
{
    rcoll_parser_scope(p)->folder = p->value;
}

static void set_abi(struct parser *p)
{
    rcoll_parser_scope(p)->abi = rcoll_parser_choice(p, p->option->value) == 0 ? ABI_STANDARD : ABI_MPICH;
}

/* Takes NAME=VALUE, or NAME and then VALUE. */
static void assign(struct parser *p, struct scope *scope)
{
    if (!*p->value || *p->value == '=')
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be %s", p->typed, p->value, p->option->value);
    char *assignment = strchr(p->value, '=') ? rcoll_format("%s", p->value)
                                             : rcoll_format("%s=%s", p->value, rcoll_parser_next_word(p));
    rcoll_strings_assign(&scope->assignments, assignment);
    rcoll_dialect_variable(p, assignment);
    free(assignment);
}

static void set_variable(struct parser *p)
{
    if (strchr(p->value, '='))
        assign(p, rcoll_parser_scope(p));
    else
        rcoll_strings_add(&rcoll_parser_scope(p)->listed, p->value);
}

static void set_variable_for_all(struct parser *p)
{
    assign(p, &p->common);
}

static void set_variable_for_one(struct parser *p)
{
    assign(p, &p->scopes[p->program]);
}

static void show_version(struct parser *p)
{
    printf("rdmarun (rcoll) %s\nrdma-core %s\n%s\nhwloc %s\n", RCOLL_VERSION, RDMA_CORE_VERSION,
           PMIx_Get_version(), HWLOC_VERSION);
    rcoll_exit_after_printing();
}

static void show_help(struct parser *p);

static const struct option table[] = {
    {"n|np|c", "N", set_ranks, "start N ranks of the program (default: one for each slot)", NULL},
    {"hosts|host|H|hostlist|machines", "A,B:2,...", set_hosts,
     "run on these hosts; a number gives a host's slots", NULL},
    {"hostfile|machinefile|f", "FILE", set_hostfile, "read the hosts from a file", NULL},
    {"configfile|app", "FILE", set_config_file, "read the programs and their options from a file", NULL},
    {"ppn|N|npernode|perhost|grr", "N", set_ranks_per_host, "give every host N slots", NULL},
    {"map", "block|cyclic", set_mapping, "number the ranks host by host, or round the hosts", NULL},
    {"map-by|mapby", "POLICY", rcoll_parse_map_by, "place the ranks by socket, numa, ppr:2:socket, ...",
     NULL},
    {"rank-by|rankby", "POLICY", rcoll_parse_rank_by, NULL, NULL},
    {"bind|bind-to|bindto|binding", "auto|none|hwthread|core|l3cache|numa|socket", rcoll_parse_bind_to,
     "the CPUs of each rank (auto: an even share)", NULL},
    {"cpus-per-rank|cpus-per-proc", "N", set_cpus_per_rank, "bind each rank to N cores", NULL},
    {"cpu-set|cpu-list", "LIST", rcoll_parse_cpu_set, "use only these cores of each host, such as 0-3,8",
     NULL},
    {"report-bindings", NULL, set_report_bindings, "show each rank's CPUs at the start", NULL},
    {"dry-run|do-not-launch", NULL, set_dry_run, "print the placement, and start nothing", NULL},
    {"x", "NAME[=VALUE]", set_variable, "set a variable for the ranks", NULL},
    {"genv", "NAME VALUE", set_variable_for_all, NULL, NULL},
    {"env", "NAME VALUE", set_variable_for_one, NULL, NULL},
    {"wdir|wd", "FOLDER", set_folder, "start the ranks in this folder", NULL},
    {"abi", "standard|mpich", set_abi, "mpich: run a program that was built for MPICH on rcoll", NULL},
    {"tag-output|l|prepend-rank", NULL, set_tag_output, "begin each line of output with its rank", NULL},
    {"timestamp-output", NULL, set_timestamp_output, "begin each line of output with the time", NULL},
    {"output-file", "PATTERN", set_output_file, "write each rank's output to a file, such as log.%r", NULL},
    {"error-file|errfile-pattern|errfile", "PATTERN", set_error_file,
     "write each rank's errors to a file of their own", NULL},
    {"stdin|s", "RANK", set_input_rank, "the rank that reads standard input (0), or none", NULL},
    {"time-limit", "SECONDS", set_time_limit, "end the job if it runs this long", NULL},
    {"rsh", "COMMAND", set_rsh, "reach other hosts with this instead of ssh or srun", NULL},
    {"start-timeout", "SECONDS", set_start_timeout, "how long a host may take to answer (30)", NULL},
    {"grace", "SECONDS", set_grace, "how long ranks have to stop before they are killed (3)", NULL},
    {"with-ft", "ulfm|no", set_fault_tolerance, "ulfm: keep the other ranks running when one dies", NULL},
    {"initial-errhandler", "NAME", set_setting, "MPI's first error handler, such as mpi_errors_return",
     "RCOLL_INITIAL_ERRHANDLER"},
    {"transport", "auto|shm|rdma|tcp", set_setting, "the path between ranks", "RCOLL_TRANSPORT"},
    {"report", NULL, set_setting, "show each rank's CPUs, device and traffic at the end", "RCOLL_REPORT"},
    {"stall-after", "SECONDS", set_setting, "name the ranks that keep a call waiting this long",
     "RCOLL_STALL_AFTER"},
    {"timeout", "SECONDS", set_timeout, "fail a call that waits this long (mpiexec: --time-limit)",
     "RCOLL_TIMEOUT"},
    {"backtrace", NULL, set_setting, "print the stack of a rank that crashes", "RCOLL_BACKTRACE"},
    {"quiet|q", NULL, set_setting, "print no notices", "RCOLL_QUIET"},
    {"status", NULL, show_status, "show who waits for whom in your running jobs", NULL},
    {"trace", "FILE", set_trace, "write a timeline of all calls, for Perfetto", NULL},
    {"check", NULL, set_check, "run no program, but test the hosts and the links between them", NULL},
    {"json", NULL, set_json, "give the result of --check as JSON", NULL},
    {"settings", NULL, set_show_settings, "list the RCOLL_ variables and their values", NULL},
    {"version|V|info", NULL, show_version, "show the versions of rcoll and its libraries", NULL},
    {"help|h", NULL, show_help, "show this help", NULL},
};

static void show_help(struct parser *p)
{
    puts("Usage: rdmarun [OPTION...] PROGRAM [ARGUMENT...] [: [-n N] PROGRAM [ARGUMENT...]]...\n"
         "Starts the ranks of a parallel job, here or on several hosts.\n");
    for (const struct option *o = table; o < table + RCOLL_LENGTH(table); o++) {
        if (!o->help)
            continue;
        int length = (int)strcspn(o->names, "|");
        int width =
            printf("  %s%.*s %s", length > 1 ? "--" : "-", length, o->names, o->value ? o->value : "");
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", o->help);
    }
    puts("\nThe usual options of Open MPI, MPICH and Intel MPI work too. See 'man rdmarun'.");
    rcoll_exit_after_printing();
}

const struct option *rcoll_own_option(const char *name, size_t length)
{
    return rcoll_find_option(table, RCOLL_LENGTH(table), name, length);
}
