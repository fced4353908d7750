#include "runtime/base/lines.h"

#include "runtime/base/error.h"

#include <stdlib.h>
#include <string.h>

#define REFUSE(...) rcoll_fail(RCOLL_ERR_ARGUMENT, __VA_ARGS__)

/* Text pasted from a web page holds no-break spaces, and joined files hold byte-order marks. */
static void blank_out(char *text, const char *sequence)
{
    while ((text = strstr(text, sequence)))
        memset(text, ' ', strlen(sequence));
}

int rcoll_lines_parse(const char *origin, const char *text, size_t length, rcoll_line_parser parse,
                      void *context)
{
    if (memchr(text, '\0', length))
        return REFUSE("%s is not plain text; if it is UTF-16, save it as UTF-8", origin);
    char *copy = strndup(text, length);
    if (!copy)
        return rcoll_out_of_memory();
    blank_out(copy, "\xEF\xBB\xBF");
    blank_out(copy, "\xC2\xA0");

    int rc = RCOLL_OK;
    char *rest = copy;
    for (int number = 1; *rest && rc == RCOLL_OK; number++) {
        char *line = rest;
        char *end = line + strcspn(line, "\r\n");
        rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        rc = parse(context, line);
        if (rc < 0)
            rcoll_fail(rc, "%s:%d: %s", origin, number, rcoll_error_message());
    }
    free(copy);
    return rc;
}

int rcoll_lines_read(const char *kind, const char *path, size_t most_bytes, rcoll_line_parser parse,
                     void *context)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("cannot open the %s %s: %m", kind, path);
    char *text = malloc(most_bytes + 1);
    size_t length = text ? fread(text, 1, most_bytes + 1, file) : 0;
    int rc;
    if (!text)
        rc = rcoll_out_of_memory();
    else if (ferror(file))
        rc = REFUSE("cannot read the %s %s: %m", kind, path);
    else if (length > most_bytes)
        rc = REFUSE("%s is longer than the %zu bytes that a %s may have", path, most_bytes, kind);
    else
        rc = rcoll_lines_parse(path, text, length, parse, context);
    free(text);
    fclose(file);
    return rc;
}
