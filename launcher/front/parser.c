/* Reads the command line: options, a program and its arguments, and the same again after each colon. */
#include "launcher/front/parser.h"

#include "launcher/common/process.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/parse.h"
#include "runtime/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_GRACE_MS = 3000, DEFAULT_START_TIMEOUT_MS = 30000 };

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

struct named_hosts *rcoll_parser_hosts(const struct parser *p)
{
    return is_for_all(p) ? &p->options->common_hosts : &p->options->program_hosts[p->program];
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
    const struct option *own = rcoll_own_option(name, length);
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
static void choose_check_program(struct parser *p, struct program *program)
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
    rcoll_require_valid(rcoll_read_config_file(p->config_file, &words));
    p->words = words.items;
    p->in_config_file = true;
}

static void add_program(struct parser *p)
{
    struct options *options = p->options;
    p->program = options->job.program_count++;
    size_t count = (size_t)p->program;
    options->job.programs = rcoll_need(rcoll_grown(options->job.programs, count, sizeof(struct program)));
    options->program_hosts =
        rcoll_need(rcoll_grown(options->program_hosts, count, sizeof(struct named_hosts)));
    p->scopes = rcoll_need(rcoll_grown(p->scopes, count, sizeof(struct scope)));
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
        choose_check_program(p, program);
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
    /* A variable for another launcher may be the site's default, so it yields to a setting of our own. */
    for (char **assignment = environ; *assignment; assignment++)
        if (rcoll_starts_with(*assignment, "RCOLL_"))
            rcoll_strings_unset(&parser.common.assignments, *assignment);
    parse_program(&parser);
    while (*parser.words++) {
        add_program(&parser);
        parse_program(&parser);
    }
    finish(&parser);

    if (parser.show_settings) {
        environ = options->job.programs[0].environment.items;
        rcoll_settings_warn_unknown();
        struct rcoll_setting_text setting;
        for (size_t i = 0; rcoll_setting_describe(i, &setting); i++)
            printf("%s=%s  (%s)\n    %s\n", setting.name, setting.in_force, setting.values, setting.help);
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
