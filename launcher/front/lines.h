/* The text files that rdmarun reads a line at a time: hostfiles, node files and config files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BLANKS " \t\v\f"

/* May change the line, which has no line end. A failure is reported with the file's name and line. */
typedef int (*line_parser)(void *context, char *line);

/* `origin` names the text in errors. */
int rcoll_lines_parse(const char *origin, const char *text, size_t length, line_parser parse, void *context);
/* `kind` is what errors call the file, such as "hostfile". */
int rcoll_lines_read(const char *kind, const char *path, size_t most_bytes, line_parser parse, void *context);

/* Whether a word, which may be NULL, is in a list such as "socket|package". Case does not matter. */
bool rcoll_is_one_of(const char *word, const char *list);
