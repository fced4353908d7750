#include "launcher/front/options.h"

#include "launcher/front/inherit.h"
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

enum { DEFAULT_GRACE_MS = 3000, DEFAULT_START_TIMEOUT_MS = 30000 };

struct parser {
    struct options *options;
    struct program *program; /* the one whose options are being read */
    struct program defaults; /* the folder and variables that are for all programs */
    char **words;            /* those that are left */
    const struct option *option;
    const char *typed, *value;
    bool show_settings, json;
};

struct option {
    const char *names; /* the first is shown; any of them takes one dash or two */
    const char *value; /* what the help calls it; NULL if there is none */
    void (*apply)(struct parser *parser);
    const char *help; /* NULL to leave it out */
    const char *setting;
};

static void require(int rc)
{
    if (rc < 0)
        rcoll_die(STATUS_USAGE, "%s", rcoll_error_message());
}

static int choice(const struct parser *p)
{
    int index = rcoll_index_of_word(p->option->value, p->value, strlen(p->value), strncasecmp);
    if (index < 0)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be one of %s", p->typed, p->value, p->option->value);
    return index;
}

static int count(const struct parser *p)
{
    int number;
    if (!rcoll_parse_count(p->value, JOB_MOST_RANKS, &number))
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be a whole number from 1 to %d", p->typed, p->value,
                  JOB_MOST_RANKS);
    return number;
}

static int milliseconds(const struct parser *p, double least)
{
    char *rest;
    double seconds = strtod(p->value, &rest);
    if (!isdigit((unsigned char)*p->value) || *rest || seconds < least || seconds * 1000 > JOB_MOST_GRACE_MS)
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be seconds from %g to %d", p->typed, p->value, least,
                  JOB_MOST_GRACE_MS / 1000);
    return (int)(seconds * 1000);
}

static const char *next_value(struct parser *p)
{
    if (!*p->words)
        rcoll_die(STATUS_USAGE, "%s must be followed by %s", p->typed, p->option->value);
    return *p->words++;
}

static struct hosts *hosts_once(const struct parser *p)
{
    if (p->options->hosts.count > 0 || p->program != p->options->job.programs)
        rcoll_die(STATUS_USAGE,
                  "%s: give the hosts once, before the first program; programs fill them in order", p->typed);
    return &p->options->hosts;
}

static void set_ranks(struct parser *p)
{
    p->program->ranks = count(p);
}
static void set_ranks_per_host(struct parser *p)
{
    p->options->ranks_per_host = count(p);
}
static void set_hosts(struct parser *p)
{
    require(rcoll_hosts_parse_list(hosts_once(p), p->typed, p->value));
}
static void set_hostfile(struct parser *p)
{
    require(rcoll_hosts_read_file(hosts_once(p), p->value));
}
static void set_mapping(struct parser *p)
{
    p->options->mapping = (enum mapping)choice(p);
}
static void set_open_mpi_mapping(struct parser *p)
{
    p->options->mapping = choice(p) == 0 ? MAP_CYCLIC : MAP_BLOCK;
}
static void set_binding(struct parser *p)
{
    p->options->job.binding = (enum binding)choice(p);
}
static void set_rsh(struct parser *p)
{
    p->options->rsh = p->value;
}
static void set_start_timeout(struct parser *p)
{
    p->options->start_timeout_ms = milliseconds(p, 0.1);
}
static void set_grace(struct parser *p)
{
    p->options->job.grace_ms = milliseconds(p, 0);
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
    setenv(p->option->setting, p->value ? p->value : "1", 1);
    if (rcoll_settings_load() < 0 && rcoll_starts_with(rcoll_error_message(), p->option->setting))
        rcoll_die(STATUS_USAGE, "%s%s", p->typed, rcoll_error_message() + strlen(p->option->setting));
}

/* What comes before the first program is for all, and what comes after a colon for one. */
static struct program *scope_by_place(struct parser *p)
{
    return p->program == p->options->job.programs ? &p->defaults : p->program;
}

static void set_folder(struct parser *p)
{
    struct program *scope = scope_by_place(p);
    free(scope->folder);
    scope->folder = rcoll_format("%s", p->value);
}

/* Takes NAME=VALUE, or NAME and then VALUE. */
static void assign(struct parser *p, struct program *scope)
{
    if (!*p->value || *p->value == '=')
        rcoll_die(STATUS_USAGE, "%s is '%s', but must be %s", p->typed, p->value, p->option->value);
    char *assignment =
        strchr(p->value, '=') ? rcoll_format("%s", p->value) : rcoll_format("%s=%s", p->value, next_value(p));
    rcoll_strings_assign(&scope->environment, assignment);
    free(assignment);
}

static void set_variable(struct parser *p)
{
    /* With no value there is nothing to do, as the whole environment is passed on. */
    if (strchr(p->value, '='))
        assign(p, scope_by_place(p));
}

static void set_variable_for_all(struct parser *p)
{
    assign(p, &p->defaults);
}

static void set_variable_for_one(struct parser *p)
{
    assign(p, p->program);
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
    {"hosts|host|H", "A,B:2,...", set_hosts, "run on these hosts; a number gives a host's slots", NULL},
    {"hostfile|machinefile|f", "FILE", set_hostfile, "read the hosts from a file", NULL},
    {"ppn|N|npernode|perhost", "N", set_ranks_per_host, "give every host N slots", NULL},
    {"map", "block|cyclic", set_mapping, "number the ranks host by host, or round the hosts", NULL},
    {"map-by", "node|slot|core", set_open_mpi_mapping, NULL, NULL},
    {"bind|bind-to", "auto|core|numa|none", set_binding, "the CPUs of each rank (auto: an even share)", NULL},
    {"dry-run", NULL, set_dry_run, "print the placement, and start nothing", NULL},
    {"x", "NAME[=VALUE]", set_variable, "set a variable for the ranks", NULL},
    {"genv", "NAME VALUE", set_variable_for_all, NULL, NULL},
    {"env", "NAME VALUE", set_variable_for_one, NULL, NULL},
    {"wdir|wd", "FOLDER", set_folder, "start the ranks in this folder", NULL},
    {"tag-output|l|prepend-rank", NULL, set_tag_output, "begin each line of output with its rank", NULL},
    {"rsh", "COMMAND", set_rsh, "reach other hosts with this instead of ssh or srun", NULL},
    {"start-timeout", "SECONDS", set_start_timeout, "how long a host may take to answer (30)", NULL},
    {"grace", "SECONDS", set_grace, "how long ranks have to stop before they are killed (3)", NULL},
    {"transport", "auto|shm|rdma|tcp", set_setting, "the path between ranks", "RCOLL_TRANSPORT"},
    {"report", NULL, set_setting, "show each rank's CPUs, device and traffic at the end", "RCOLL_REPORT"},
    {"stall-after", "SECONDS", set_setting, "name the ranks that keep a call waiting this long",
     "RCOLL_STALL_AFTER"},
    {"timeout", "SECONDS", set_setting, "fail a call that waits this long", "RCOLL_TIMEOUT"},
    {"status", NULL, show_status, "show who waits for whom in your running jobs", NULL},
    {"trace", "FILE", set_trace, "write a timeline of all calls, for Perfetto", NULL},
    {"check", NULL, set_check, "run no program, but test the hosts and the links between them", NULL},
    {"json", NULL, set_json, "give the result of --check as JSON", NULL},
    {"settings", NULL, set_show_settings, "list the RCOLL_ variables and their values", NULL},
    {"version|V", NULL, show_version, "show the versions of rcoll and its libraries", NULL},
    {"help|h", NULL, show_help, "show this help", NULL},
    {"oversubscribe|allow-run-as-root", NULL, NULL, NULL, NULL},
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
        printf("%*s%s\n", 33 - width, "", o->help);
    }
    puts("\nThe usual spellings of mpirun work too, such as -np, -H, -f and -genv. See 'man rdmarun'.");
    rcoll_exit_after_printing();
}

static void parse_option(struct parser *p)
{
    const char *word = *p->words++;
    const char *name = word + (word[1] == '-' ? 2 : 1);
    bool joined_count = word[1] == 'n' && isdigit((unsigned char)word[2]); /* -n4 */
    size_t length = joined_count ? 1 : strcspn(name, "=");

    p->option = table;
    while (rcoll_index_of_word(p->option->names, name, length, strncmp) < 0)
        if (++p->option == table + RCOLL_LENGTH(table))
            rcoll_die(STATUS_USAGE, "'%s' is not an option; 'rdmarun --help' lists them", word);

    char *typed = rcoll_format("%.*s", (int)(name + length - word), word);
    p->typed = typed;
    p->value = name[length] ? name + length + !joined_count : NULL;
    if (p->value && !p->option->value)
        rcoll_die(STATUS_USAGE, "%s takes no value, but was given '%s'", typed, p->value);
    if (!p->value && p->option->value)
        p->value = next_value(p);
    if (p->option->apply)
        p->option->apply(p);
    free(typed);
}

/* The health check is an ordinary job, whose program is installed beside this one. */
static void name_the_check(struct parser *p)
{
    if (p->program->arguments.count > 0 || *p->words || p->options->job.program_count > 1)
        rcoll_die(STATUS_USAGE, "--check takes no program");
    if (p->program->ranks || p->options->ranks_per_host)
        rcoll_die(STATUS_USAGE, "--check takes no number of ranks; name the hosts with --hosts");
    char *self = rcoll_own_path();
    char *path = rcoll_format("%.*s/rdmarun-check", (int)(strrchr(self, '/') - self), self);
    rcoll_strings_add(&p->program->arguments, path);
    if (p->json)
        rcoll_strings_add(&p->program->arguments, "--json");
    free(path);
    free(self);
    p->options->job.binding = BIND_NONE;
}

/* Reads options, a program and its arguments, up to a colon or the end. */
static void parse_program(struct parser *p)
{
    struct job *job = &p->options->job;
    job->programs =
        rcoll_need(reallocarray(job->programs, (size_t)job->program_count + 1, sizeof *p->program));
    p->program = &job->programs[job->program_count++];
    *p->program = (struct program){0};

    while (*p->words && **p->words == '-' && strcmp(*p->words, "--") != 0)
        parse_option(p);
    if (*p->words && strcmp(*p->words, "--") == 0)
        p->words++;
    while (*p->words && strcmp(*p->words, ":") != 0)
        rcoll_strings_add(&p->program->arguments, *p->words++);
    if (p->options->check)
        name_the_check(p);
    else if (p->json)
        rcoll_die(STATUS_USAGE, "--json goes only with --check");
    if (p->program->arguments.count == 0 && !p->show_settings)
        rcoll_die(STATUS_USAGE, "no program was given; try 'rdmarun -n 2 PROGRAM' or 'rdmarun --help'");
}

void rcoll_options_parse(char **words, struct options *options)
{
    *options =
        (struct options){.job.grace_ms = DEFAULT_GRACE_MS, .start_timeout_ms = DEFAULT_START_TIMEOUT_MS};
    const char *name = program_invocation_short_name;
    options->job.as_mpiexec = rcoll_starts_with(name, "mpiexec") || rcoll_starts_with(name, "mpirun");
    struct parser parser = {.options = options, .words = words};
    do
        parse_program(&parser);
    while (*parser.words++);

    struct job *job = &options->job;
    for (int i = 0; i < job->program_count; i++)
        rcoll_inherit(&job->programs[i], &parser.defaults);
    free(parser.defaults.folder);
    rcoll_strings_free(&parser.defaults.environment);
    if (parser.show_settings) {
        environ = job->programs[0].environment.items;
        rcoll_settings_warn_unknown();
        rcoll_settings_print(stdout, false);
        rcoll_exit_after_printing();
    }
}
