#include "collectives/select/tuning.h"

#include "collectives/select/default_table.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/lines.h"
#include "runtime/base/parse.h"
#include "runtime/base/settings.h"

#include <string.h>

enum { FORMAT_VERSION = 1, LARGEST_FILE = 1 << 20 };

const char *const rcoll_place_names[RCOLL_PLACES] = {"*", "board", "crowded", "host", "network"};
struct rcoll_tuning rcoll_tuning;

static int find_algorithm(const char *collective, const char *name, const struct rcoll_algorithm **algorithm)
{
    for (int i = 0; i < RCOLL_COLLECTIVE_COUNT; i++)
        if (strcmp(collective, rcoll_traits[i].name) == 0)
            return rcoll_algorithm_find((rcoll_collective)i, name, algorithm);
    rcoll_fail(RCOLL_ERR_SETTING,
               "'%s' is no collective; they are barrier, bcast, allreduce, reduce, reduce_scatter, scan, "
               "gather, scatter, allgather and alltoall",
               collective);
    return RCOLL_ERR_SETTING;
}

static int parse_overrides(char *list)
{
    for (char *item; (item = strtok_r(list, "," RCOLL_BLANKS, &list));) {
        const struct rcoll_algorithm *algorithm;
        char *colon = strchr(item, ':');
        if (!colon)
            return rcoll_fail(RCOLL_ERR_SETTING, "'%s' must be COLLECTIVE:ALGORITHM, such as bcast:binomial",
                              item);
        *colon = '\0';
        if (find_algorithm(item, colon + 1, &algorithm) < 0)
            return RCOLL_ERR_SETTING;
        rcoll_tuning.overrides[algorithm->family] = algorithm;
    }
    return RCOLL_OK;
}

static int parse_limit(const char *what, const char *word, size_t *limit)
{
    *limit = SIZE_MAX;
    if (strcmp(word, "*") == 0)
        return RCOLL_OK;
    /* A fraction is refused, because "4.000" may be someone's four thousand. */
    double length = strpbrk(word, ".eE") ? -1 : rcoll_parse_length(word);
    if (length >= 0 && length <= 0x1p53) {
        *limit = (size_t)length;
        return RCOLL_OK;
    }
    return rcoll_fail(RCOLL_ERR_SETTING, "the limit on %s is '%s', but must be a whole number or *", what,
                      word);
}

static int parse_ranks(char *word, struct rcoll_rule *rule)
{
    char *dash = strchr(word + 1, '-');
    if (!dash)
        return parse_limit("ranks", word, &rule->ranks);
    *dash = '\0';
    if ((strcmp(word, "*") != 0 && parse_limit("ranks", word, &rule->fewest_ranks) < 0) ||
        parse_limit("ranks", dash + 1, &rule->ranks) < 0)
        return RCOLL_ERR_SETTING;
    if (rule->fewest_ranks > rule->ranks)
        return rcoll_fail(RCOLL_ERR_SETTING, "the ranks are %s-%s, but the lower limit must come first", word,
                          dash + 1);
    return RCOLL_OK;
}

static int parse_rule(char *const *words, int count)
{
    struct rcoll_rule rule = {0};
    if (count != 5)
        return rcoll_fail(RCOLL_ERR_SETTING,
                          "a rule has five words: collective, place, ranks, bytes and algorithm");
    if (find_algorithm(words[0], words[4], &rule.algorithm) < 0 || parse_ranks(words[2], &rule) < 0 ||
        parse_limit("bytes", words[3], &rule.bytes) < 0)
        return RCOLL_ERR_SETTING;
    while (rule.place < RCOLL_PLACES && strcmp(words[1], rcoll_place_names[rule.place]) != 0)
        rule.place++;
    if (rule.place == RCOLL_PLACES)
        return rcoll_fail(RCOLL_ERR_SETTING,
                          "the place is '%s', but must be board, crowded, host, network or *", words[1]);
    if (!RCOLL_GROW(rcoll_tuning.rules, rcoll_tuning.rule_count))
        return rcoll_out_of_memory();
    rcoll_tuning.rules[rcoll_tuning.rule_count++] = rule;
    return RCOLL_OK;
}

static int refuse_heading(void)
{
    return rcoll_fail(RCOLL_ERR_SETTING, "a table must start with 'rcoll-tuning %d'", FORMAT_VERSION);
}

static int parse_heading(char *const *words, int count)
{
    bool is_heading = count == 2 && strcmp(words[0], "rcoll-tuning") == 0;
    int version = is_heading ? (int)rcoll_parse_whole(words[1], INT32_MAX) : -1;
    if (version < 0)
        return refuse_heading();
    if (version != FORMAT_VERSION)
        return rcoll_fail(RCOLL_ERR_SETTING, "the format is version %d, but this rcoll reads version %d",
                          version, FORMAT_VERSION);
    return RCOLL_OK;
}

static int parse_line(void *context, char *line)
{
    bool *has_heading = context;
    char *words[6]; /* one more than a rule has, so that an extra word is noticed */
    int count = 0;
    char *rest;
    *strchrnul(line, '#') = '\0';
    for (char *word = strtok_r(line, RCOLL_BLANKS, &rest); word && count < (int)RCOLL_LENGTH(words);
         word = strtok_r(NULL, RCOLL_BLANKS, &rest))
        words[count++] = word;
    if (count == 0)
        return RCOLL_OK;
    if (*has_heading)
        return parse_rule(words, count);
    *has_heading = true;
    return parse_heading(words, count);
}

static int load_file(const char *path)
{
    bool has_heading = false;
    int rc = rcoll_lines_read("tuning table", path, LARGEST_FILE, parse_line, &has_heading);
    if (rc < 0 || has_heading)
        return rc;
    rc = refuse_heading();
    return rcoll_fail(rc, "%s:1: %s", path, rcoll_error_message());
}

static uint64_t hash_rules(void)
{
    uint64_t hash = 0;
    for (int i = 0; i < rcoll_tuning.rule_count; i++) {
        const struct rcoll_rule *rule = &rcoll_tuning.rules[i];
        hash = rcoll_mix(rcoll_mix(rcoll_mix(hash, rule->place), rule->ranks), rule->bytes);
        hash = rcoll_mix(rcoll_mix(hash, rule->fewest_ranks),
                         (uint64_t)(rule->algorithm - rcoll_algorithm_at(RCOLL_BARRIER, 0)));
    }
    return hash;
}

int rcoll_tuning_load(uint64_t *hash)
{
    if (*rcoll_settings.tuning && load_file(rcoll_settings.tuning) < 0)
        return rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_TUNING: %s", rcoll_error_message());
    *hash = hash_rules();

    bool has_heading = false;
    int rc = rcoll_lines_parse("the built-in table", default_table, strlen(default_table), parse_line,
                               &has_heading);
    if (rc < 0)
        return rc;
    char *list = strdup(rcoll_settings.algorithm);
    if (!list)
        return rcoll_out_of_memory();
    if (parse_overrides(list) < 0)
        rc = rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_ALGORITHM: %s", rcoll_error_message());
    free(list);
    return rc;
}

void rcoll_tuning_unload(void)
{
    free(rcoll_tuning.rules);
    rcoll_tuning = (struct rcoll_tuning){0};
}
