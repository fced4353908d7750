/* Reads the text files that users write: hostfiles, node files, config files and tuning tables.
 * Lines may end with LF, CRLF or CR. Byte-order marks and no-break spaces count as blanks. */
#pragma once

#include <stddef.h>

#define RCOLL_BLANKS " \t\v\f"

/* May change the line, which has no line end. A failure is reported with the file's name and line. */
typedef int (*rcoll_line_parser)(void *context, char *line);

/* `origin` names the text in errors. */
int rcoll_lines_parse(const char *origin, const char *text, size_t length, rcoll_line_parser parse,
                      void *context);
/* `kind` is what errors call the file, such as "hostfile". */
int rcoll_lines_read(const char *kind, const char *path, size_t most_bytes, rcoll_line_parser parse,
                     void *context);
