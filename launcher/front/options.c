#include "launcher/front/options.h"

#include "launcher/front/parser.h"
#include "launcher/front/status.h"
#include "launcher/process.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <hwloc.h>
#include <pmix.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_GRACE_MS = 3000,
    DEFAULT_START_TIMEOUT_MS = 30000,
    MOST_TIME_LIMIT_SECONDS = INT32_MAX,
    HELP_COLUMN = 33,
};

static void require(int rc)
{
    if (rc < 0)
        rcoll_die(STATUS_USAGE, "%s", rcoll_error_message());
}

int rcoll_parser_choice(const struct parser *p, const char *choices)
{
    int index = rcoll_index_of_word(choices, p->value, strlen(p->value), strncasecmp);
    if (index < 0)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be one of %s", p->typed, p->value, choices);
    return index;
}

int rcoll_parser_count(const struct parser *p, const char *text)
{
    int number;
    if (rcoll_parse_count(text, JOB_MOST_RANKS, &number))
        return number;
    rcoll_die(STATUS_USAGE, "%s %s '%s', but %s a whole number from 1 to %d", p->typed,
              text == p->value ? "is" : "has", text, text == p->value ? "must be" : "needs", JOB_MOST_RANKS);
}

static int64_t milliseconds(const struct parser *p, double least, int most)
{
    char *rest;
    double seconds = strtod(p->value, &rest);
    if (!isdigit((unsigned char)*p->value) || *rest || seconds < least || seconds > most)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be seconds from %g to %d", p->typed, p->value, least,
                  most);
    int64_t whole = (int64_t)(seconds * 1000);
    return whole == 0 && seconds > 0 ? 1 : whole;
}

const char *rcoll_parser_pattern(const struct parser *p)
{
    if (!*p->value)
        rcoll_die(STATUS_USAGE, "%s is empty, but must be %s", p->typed, p->option->value);
    for (const char *at = p->value; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("rRh%", at[1]))
            rcoll_die(STATUS_USAGE, "%s has '%.2s', but a pattern may have only %%r, %%R, %%h and %%%%",
                      p->typed, at);
    return p->value;
}

const char *rcoll_parser_next_word(struct parser *p)
{
    if (!*p->words)
        rcoll_die(STATUS_USAGE, "%s must be followed by %s", p->typed, p->option->value);
    return *p->words++;
}

/* On the command line, what comes before the first program is for all of them. */
static bool is_for_all(const struct parser *p)
{
    return p->program == 0 && !p->in_config_file;
}

struct scope *rcoll_parser_scope(struct parser *p)
{
    return is_for_all(p) ? &p->common : &p->scopes[p->program];
}

static struct named_hosts *named_hosts(const struct parser *p)
{
    return is_for_all(p) ? &p->options->common_hosts : &p->options->program_hosts[p->program];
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
    require(rcoll_hosts_parse_list(&named_hosts(p)->list, p->typed, p->value));
}
static void set_hostfile(struct parser *p)
{
    require(rcoll_hosts_read_file(&named_hosts(p)->file, p->value));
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
    int *rank = &p->options->job.input_rank;
    if (strcasecmp(p->value, "none") == 0)
        *rank = -1;
    else if (strcmp(p->value, "0") == 0)
        *rank = 0;
    else if (!rcoll_parse_count(p->value, JOB_MOST_RANKS - 1, rank))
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
    p->options->tag_output = true;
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

static void set_folder(struct parser *p)
{
    rcoll_parser_scope(p)->folder = p->value;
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

const struct option *rcoll_find_option(const struct option *rows, size_t count, const char *name,
                                       size_t length)
{
    for (const struct option *row = rows; row < rows + count; row++)
        if (rcoll_index_of_word(row->names, name, length, strncmp) >= 0)
            return row;
    return NULL;
}

static const struct option *option_named(const char *name, size_t length)
{
    const struct option *own = rcoll_find_option(table, RCOLL_LENGTH(table), name, length);
    return own ? own : rcoll_dialect_option(name, length);
}

void rcoll_parser_apply(struct parser *p, const char *name, const char *value)
{
    const char *typed = p->typed;
    p->option = option_named(name, strlen(name));
    p->value = value;
    p->option->apply(p);
    p->typed = typed;
}

static void parse_option(struct parser *p)
{
    const char *word = *p->words++;
    const char *name = word + (word[1] == '-' ? 2 : 1);
    bool joined_count = word[1] == 'n' && isdigit((unsigned char)word[2]); /* -n4 */
    size_t length = joined_count ? 1 : strcspn(name, "=");
    char *where = p->in_config_file ? rcoll_format("%s: ", p->config_file) : rcoll_format("%s", "");

    p->option = option_named(name, length);
    if (!p->option)
        rcoll_die(STATUS_USAGE, "%s'%s' is not an option; 'rdmarun --help' lists them", where, word);

    char *typed = rcoll_format("%s%.*s", where, (int)(name + length - word), word);
    p->typed = typed;
    p->value = name[length] ? name + length + !joined_count : NULL;
    if (!p->option->apply && p->option->detail)
        rcoll_die(STATUS_USAGE, "%s is not supported; %s", typed, p->option->detail);
    if (p->value && !p->option->value)
        rcoll_die(STATUS_USAGE, "%s takes no value, but was given '%s'", typed, p->value);
    if (!p->value && p->option->value)
        p->value = rcoll_parser_next_word(p);
    if (p->option->apply)
        p->option->apply(p);
    free(typed);
    free(where);
}

/* The health check is an ordinary job, whose program is installed beside this one. */
static void name_the_check(struct parser *p, struct program *program)
{
    if (program->arguments.count > 0 || *p->words || p->program > 0)
        rcoll_die(STATUS_USAGE, "--check takes no program");
    if (program->ranks || p->options->ranks_per_host || p->options->job.binding.ranks_per_object)
        rcoll_die(STATUS_USAGE, "--check takes no number of ranks; name the hosts with --hosts");
    char *self = rcoll_own_path();
    char *path = rcoll_format("%.*s/rdmarun-check", (int)(strrchr(self, '/') - self), self);
    rcoll_strings_add(&program->arguments, path);
    if (p->json)
        rcoll_strings_add(&program->arguments, "--json");
    free(path);
    free(self);
    p->options->job.binding.bind_to = LEVEL_HOST;
}

static bool next_is(const struct parser *p, const char *word)
{
    return *p->words && strcmp(*p->words, word) == 0;
}

static void parse_options(struct parser *p)
{
    while (*p->words && **p->words == '-' && !next_is(p, "--")) {
        parse_option(p);
        /* A line that has only options goes with the next one. */
        if (p->in_config_file && next_is(p, ":"))
            p->words++;
    }
}

static void switch_to_config_file(struct parser *p)
{
    static struct strings words; /* options keep pointers into these */
    if (*p->words)
        rcoll_die(STATUS_USAGE, "'%s' was given, but the programs are to come from %s", *p->words,
                  p->config_file);
    require(rcoll_read_config_file(p->config_file, &words));
    p->words = words.items;
    p->in_config_file = true;
}

static void add_program(struct parser *p)
{
    struct options *options = p->options;
    p->program = options->job.program_count++;
    size_t count = (size_t)options->job.program_count;
    options->job.programs = rcoll_need(reallocarray(options->job.programs, count, sizeof(struct program)));
    options->program_hosts =
        rcoll_need(reallocarray(options->program_hosts, count, sizeof(struct named_hosts)));
    p->scopes = rcoll_need(reallocarray(p->scopes, count, sizeof(struct scope)));
    options->job.programs[p->program] = (struct program){0};
    options->program_hosts[p->program] = (struct named_hosts){0};
    p->scopes[p->program] = (struct scope){0};
}

/* Reads options, a program and its arguments, up to a colon or the end. */
static void parse_program(struct parser *p)
{
    parse_options(p);
    if (p->config_file && !p->in_config_file) {
        switch_to_config_file(p);
        parse_options(p);
    }
    if (next_is(p, "--"))
        p->words++;
    struct program *program = &p->options->job.programs[p->program];
    while (*p->words && !next_is(p, ":"))
        rcoll_strings_add(&program->arguments, *p->words++);

    if (p->options->check)
        name_the_check(p, program);
    else if (p->json)
        rcoll_die(STATUS_USAGE, "--json goes only with --check");
    if (program->arguments.count == 0 && p->in_config_file)
        rcoll_die(STATUS_USAGE, "%s has options that no program follows", p->config_file);
    if (program->arguments.count == 0 && !p->show_settings)
        rcoll_die(STATUS_USAGE, "no program was given; try 'rdmarun -n 2 PROGRAM' or 'rdmarun --help'");
}

static void free_scope(struct scope *scope)
{
    rcoll_strings_free(&scope->assignments);
    rcoll_strings_free(&scope->listed);
}

static void finish(struct parser *p)
{
    struct options *options = p->options;
    rcoll_finish_binding(p);
    if (p->one_output_file && !options->output_pattern[1])
        options->output_pattern[1] = options->output_pattern[0];
    if (!options->rsh)
        options->rsh = p->default_rsh;
    if (p->rsh_arguments)
        options->rsh = rcoll_format("%s %s", options->rsh ? options->rsh : "ssh", p->rsh_arguments);

    for (int i = 0; i < options->job.program_count; i++) {
        rcoll_inherit(&options->job.programs[i], &p->scopes[i], &p->common);
        free_scope(&p->scopes[i]);
    }
    free_scope(&p->common);
    free(p->scopes);
}

void rcoll_options_parse(char **words, struct options *options)
{
    *options =
        (struct options){.job.grace_ms = DEFAULT_GRACE_MS, .start_timeout_ms = DEFAULT_START_TIMEOUT_MS};
    const char *name = program_invocation_short_name;
    options->job.as_mpiexec = rcoll_starts_with(name, "mpiexec") || rcoll_starts_with(name, "mpirun");
    struct parser parser = {.options = options, .words = words};

    /* The environment is read first, so that the command line overrides it. */
    add_program(&parser);
    for (char **assignment = environ; *assignment; assignment++)
        rcoll_dialect_variable(&parser, *assignment);
    parse_program(&parser);
    while (*parser.words++) {
        add_program(&parser);
        parse_program(&parser);
    }
    finish(&parser);

    if (parser.show_settings) {
        environ = options->job.programs[0].environment.items;
        rcoll_settings_warn_unknown();
        rcoll_settings_print(stdout, false);
        rcoll_exit_after_printing();
    }
}

void rcoll_options_mention_unused(const struct options *options)
{
    if (options->unused.count == 0)
        return;
    char *list = rcoll_format("%s", options->unused.items[0]);
    for (int i = 1; i < options->unused.count; i++) {
        char *longer = rcoll_format("%s, %s", list, options->unused.items[i]);
        free(list);
        list = longer;
    }
    for (char *at = list; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    rcoll_notice("ignoring what is meant for another MPI library: %s", list);
    free(list);
}
