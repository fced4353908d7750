/* The standard's -configfile, which Open MPI calls --app. Each line holds what would stand between colons on
 * the command line. As in those launchers, words are split at blanks, and quotes have no meaning. */
#include "launcher/front/parser.h"
#include "runtime/base/error.h"
#include "runtime/base/lines.h"

#include <string.h>

enum { CONFIG_FILE_MOST_BYTES = 16 << 20 };

struct reading {
    struct strings *words;
    bool colon_due; /* a line with words has ended, so the next word begins another program */
};

static int parse_line(void *context, char *line)
{
    struct reading *reading = context;
    bool continued = false;
    bool has_words = false;
    char *rest;
    for (char *word = strtok_r(line, RCOLL_BLANKS, &rest); word && *word != '#';
         word = strtok_r(NULL, RCOLL_BLANKS, &rest)) {
        has_words = true;
        size_t length = strlen(word);
        continued = word[length - 1] == '\\' && !rest[strspn(rest, RCOLL_BLANKS)];
        if (continued)
            word[length - 1] = '\0';
        if (strcmp(word, ":") == 0) {
            reading->colon_due = true;
        } else if (*word) {
            if (reading->colon_due && reading->words->count > 0)
                rcoll_strings_add(reading->words, ":");
            reading->colon_due = false;
            rcoll_strings_add(reading->words, word);
        }
    }
    if (has_words && !continued)
        reading->colon_due = true;
    return RCOLL_OK;
}

int rcoll_read_config_file(const char *path, struct strings *words)
{
    struct reading reading = {words, false};
    int rc = rcoll_lines_read("config file", path, CONFIG_FILE_MOST_BYTES, parse_line, &reading);
    if (rc == RCOLL_OK && words->count == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%s names no program", path);
    return rc;
}
