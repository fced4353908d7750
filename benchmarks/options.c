#include "options.h"

#include "runtime/base/parse.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char options_help[] =
    "  -m, --message-size [MIN:]MAX  bytes in one rank's block, doubling; K, M and G work (1:1M)\n"
    "  -i, --iterations N            timed calls for each size (1000, or 100 above 8K)\n"
    "  -x, --warmup N                calls before those (100, or 10 above 8K)\n"
    "  -T, --type TYPE               the element type (float for reductions, otherwise byte)\n"
    "  -W, --window-size N           messages in flight, for bandwidth, stream and datagram (64)\n"
    "  -f, --full                    also show the fastest and slowest ranks' times\n"
    "  -c, --validation              check the result of every call\n"
    "      --form FORM               of a collective or put: blocking, nonblocking or persistent\n"
    "      --registered              take buffers from rcoll_alloc\n"
    "      --counters                show the library's counters, per call and rank\n"
    "      --json                    print one JSON object, not a table\n"
    "  -h, --help\n"
    "      --version\n";

enum { FORM = 256, REGISTERED, COUNTERS, JSON, VERSION };

static const struct option flags[] = {
    {"message-size", required_argument, NULL, 'm'},
    {"iterations", required_argument, NULL, 'i'},
    {"warmup", required_argument, NULL, 'x'},
    {"type", required_argument, NULL, 'T'},
    {"window-size", required_argument, NULL, 'W'},
    {"full", no_argument, NULL, 'f'},
    {"validation", no_argument, NULL, 'c'},
    {"form", required_argument, NULL, FORM},
    {"registered", no_argument, NULL, REGISTERED},
    {"counters", no_argument, NULL, COUNTERS},
    {"json", no_argument, NULL, JSON},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION},
    {NULL, 0, NULL, 0},
};

int usage_error(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (rcoll_rank(RCOLL_WORLD) == 0)
        fprintf(stderr, "rdmabench: %s\n", text);
    return EXIT_USAGE;
}

int require_two_ranks(const char *benchmark)
{
    int ranks = rcoll_size(RCOLL_WORLD);
    return ranks == 2 ? 0 : usage_error("%s needs exactly 2 ranks, not %d", benchmark, ranks);
}

static int parse_number(char flag, const char *text, long least, long most, long *number)
{
    *number = rcoll_parse_whole(text, most);
    if (*number < least)
        return usage_error("-%c is '%s', but must be a whole number from %ld to %ld", flag, text, least,
                           most);
    return 0;
}

/* Returns what follows the size, or NULL if there is no size of at most 1024G. */
static const char *scan_bytes(const char *text, size_t *bytes)
{
    static const char units[] = "KMG";
    const int64_t most = INT64_C(1) << 40;
    int64_t number = rcoll_scan_whole(&text, most);
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (number < 0 || number > most >> shift)
        return NULL;
    *bytes = (size_t)number << shift;
    return unit ? text + 1 : text;
}

static int parse_sizes(const char *text, struct options *options)
{
    const char *rest = scan_bytes(text, &options->max_bytes);
    options->min_bytes = options->max_bytes > 0;
    if (rest && *rest == ':') {
        options->min_bytes = options->max_bytes;
        rest = scan_bytes(rest + 1, &options->max_bytes);
    }
    if (!rest || *rest || options->min_bytes > options->max_bytes)
        return usage_error("-m is '%s', but must be MAX or MIN:MAX in bytes, such as 8:4M, up to 1024G",
                           text);
    return 0;
}

static int parse_type(const char *text, struct options *options)
{
    const char *name = strcmp(text, "mpi_char") == 0    ? "int8"
                       : strcmp(text, "mpi_int") == 0   ? "int32"
                       : strcmp(text, "mpi_float") == 0 ? "float"
                                                        : text;
    char allowed[256] = "";
    for (rcoll_type type = RCOLL_BYTE; type <= RCOLL_DOUBLE; type++) {
        if (strcmp(name, rcoll_type_name(type)) == 0) {
            options->type = type;
            options->type_given = true;
            return 0;
        }
        size_t used = strlen(allowed);
        snprintf(allowed + used, sizeof allowed - used, "%s, ", rcoll_type_name(type));
    }
    return usage_error("-T is '%s', but must be %smpi_char, mpi_int or mpi_float", text, allowed);
}

static int parse_form(const char *text, rcoll_form *form)
{
    static const char *const names[] = {"blocking", "nonblocking", "persistent"};
    for (*form = RCOLL_BLOCKING; *form <= RCOLL_PERSISTENT; ++*form)
        if (strcmp(text, names[*form]) == 0)
            return 0;
    return usage_error("--form is '%s', but must be blocking, nonblocking or persistent", text);
}

static int parse_flag(int flag, const char *word, struct options *options)
{
    switch (flag) {
    case 'm': return parse_sizes(optarg, options);
    case 'i': return parse_number('i', optarg, 1, 1000000000, &options->iterations);
    case 'x': return parse_number('x', optarg, 0, 1000000000, &options->warmups);
    case 'W': return parse_number('W', optarg, 1, MOST_IN_FLIGHT, &options->window);
    case 'T': return parse_type(optarg, options);
    case FORM: return parse_form(optarg, &options->form);
    case 'f': options->full = true; return 0;
    case 'c': options->check = true; return 0;
    case 'h': options->help = true; return 0;
    case REGISTERED: options->registered = true; return 0;
    case COUNTERS: options->counters = true; return 0;
    case JSON: options->json = true; return 0;
    case VERSION: options->version = true; return 0;
    case ':': return usage_error("%s needs a value", word);
    default:
        if (optopt > 0 && optopt < FORM && !strchr("fch", optopt))
            return usage_error("unknown option '-%c'; --help lists them", optopt);
        return usage_error("unknown option '%s'; --help lists them", word);
    }
}

int options_parse(int argc, char **argv, struct options *options)
{
    *options =
        (struct options){.min_bytes = 1, .max_bytes = 1 << 20, .iterations = -1, .warmups = -1, .window = 64};
    int flag;
    while ((flag = getopt_long(argc, argv, ":m:i:x:T:W:fch", flags, NULL)) != -1)
        if (parse_flag(flag, argv[optind - 1], options) != 0)
            return EXIT_USAGE;
    if (argc - optind > 1)
        return usage_error("unexpected argument '%s'; give one benchmark", argv[optind + 1]);
    options->command = argv[optind];
    return 0;
}
