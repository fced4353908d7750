/* rdmabench: times and checks rcoll's operations. */
#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command *const tables[] = {collective_commands, message_commands, cm_commands,
                                               stream_commands,     tune_commands,    NULL};

void must(int result)
{
    if (result != RCOLL_OK)
        rcoll_abort_because(EXIT_FAILURE, rcoll_error_message());
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *table = tables; *table; table++)
        for (const struct command *command = *table; command->name; command++)
            if (strcmp(command->name, name) == 0)
                return command;
    return NULL;
}

static const char *command_names(void)
{
    static char names[512];
    int used = 0;
    for (const struct command *const *table = tables; *table; table++)
        for (const struct command *command = *table; command->name; command++)
            used += snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", command->name);
    return names;
}

static void print_help(void)
{
    printf("Usage: rdmarun -n RANKS rdmabench BENCHMARK [OPTION...]\n\nBenchmarks:\n");
    enum { WIDTH = 90 };
    for (const char *rest = command_names(); *rest;) {
        const char *end = strlen(rest) > WIDTH ? (char *)memrchr(rest, ' ', WIDTH) : strchr(rest, '\0');
        printf("  %.*s\n", (int)(end - rest), rest);
        rest = end + (*end == ' ');
    }
    printf("\nOptions:\n%s", options_help);
}

static int run(int argc, char **argv)
{
    struct options options;
    if (options_parse(argc, argv, &options) != 0)
        return EXIT_USAGE;
    if (options.help || options.version) {
        if (rcoll_rank(RCOLL_WORLD) == 0 && options.help)
            print_help();
        else if (rcoll_rank(RCOLL_WORLD) == 0)
            printf("rdmabench %s\n", rcoll_version());
        return 0;
    }
    if (!options.command)
        return usage_error("name a benchmark: %s", command_names());
    const struct command *command = find_command(options.command);
    if (!command)
        return usage_error("unknown benchmark '%s'; there are %s", options.command, command_names());
    return command->run(command, &options);
}

int main(int argc, char **argv)
{
    if (rcoll_init() != RCOLL_OK) {
        fprintf(stderr, "rdmabench: %s\n", rcoll_error_message());
        return EXIT_FAILURE;
    }
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "rdmabench: cannot write the results\n");
        status = EXIT_FAILURE;
    }
    /* A rank that left with a failure could get rank 0 stopped before it had said why. */
    must(rcoll_barrier(RCOLL_WORLD));
    must(rcoll_finalize());
    return status;
}
