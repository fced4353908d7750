/* What the files that read the command line share. parser.c goes through the words, options.c has our own
 * options, dialects.c those of other launchers, and map_by.c the values of --map-by and its relatives. */
#pragma once

#include "launcher/front/inherit.h"
#include "launcher/front/options.h"

struct parser {
    struct options *options;
    struct scope common;  /* for all programs */
    struct scope *scopes; /* by program */
    int program;          /* the one whose options are being read */
    char **words;         /* those that are left */

    /* The option that is being applied. `typed` is what messages call it. */
    const struct option *option;
    const char *typed, *value;

    const char *config_file; /* NULL if not given */
    bool in_config_file;
    const char *default_rsh;   /* the command of a launcher that was chosen by name; or NULL */
    enum order object_ranking; /* what --rank-by asks for within a host */
    bool show_settings, json, one_output_file;
};

struct option {
    const char *names; /* the first is shown; any of them takes one dash or two */
    const char *value; /* what the help calls it; NULL if there is none */
    void (*apply)(struct parser *parser);
    const char *help;   /* NULL to leave it out */
    const char *detail; /* for `apply`, such as a setting's name; without `apply`, why it is refused */
};

/* Returns NULL if no row has this name. */
const struct option *rcoll_find_option(const struct option *rows, size_t count, const char *name,
                                       size_t length);

/* All of these exit on a mistake. */

/* Applies the option of this name as if it had been typed, but messages still name what really was. */
void rcoll_parser_apply(struct parser *parser, const char *name, const char *value);
const char *rcoll_parser_next_word(struct parser *parser);
/* The whole number in `text`, which is the option's value or a part of it. */
int rcoll_parser_count(const struct parser *parser, const char *text);
/* The index of the option's value in a list such as "block|cyclic". */
int rcoll_parser_choice(const struct parser *parser, const char *choices);
/* The option's value, after checking its % escapes. */
const char *rcoll_parser_pattern(const struct parser *parser);
/* The scope of an option that is for all programs before the first one, and otherwise for one. */
struct scope *rcoll_parser_scope(struct parser *parser);
struct named_hosts *rcoll_parser_hosts(const struct parser *parser);

/* These return NULL for a name that is not in their table. */
const struct option *rcoll_own_option(const char *name, size_t length);
const struct option *rcoll_dialect_option(const char *name, size_t length);
/* Acts on a NAME=VALUE that is meant for another launcher. Any other is left alone. */
void rcoll_dialect_variable(struct parser *parser, const char *assignment);

void rcoll_parse_map_by(struct parser *parser);
void rcoll_parse_rank_by(struct parser *parser);
void rcoll_parse_bind_to(struct parser *parser);
void rcoll_parse_cpu_set(struct parser *parser);
/* Settles what depends on several of those options. */
void rcoll_finish_binding(struct parser *parser);

/* Gives the words of a config file as a command line would have them, with a ":" between lines. */
int rcoll_read_config_file(const char *path, struct strings *words);
