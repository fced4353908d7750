#include "collectives/select/tuning.h"

#include "collectives/select/default_table.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"

#include <string.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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
    for (char *item; (item = strtok_r(list, "," BLANKS, &list));) {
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
    /* "4.000" may be someone's four thousand. */
    if (strcmp(word, "*") == 0 || (!strchr(word, '.') && rcoll_parse_bytes(word, limit)))
        return RCOLL_OK;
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

static int parse_heading(char *const *words, int count)
{
    size_t version;
    if (count != 2 || strcmp(words[0], "rcoll-tuning") != 0 || !rcoll_parse_bytes(words[1], &version))
        return rcoll_fail(RCOLL_ERR_SETTING, "a table must start with 'rcoll-tuning %d'", FORMAT_VERSION);
    if (version != FORMAT_VERSION)
        return rcoll_fail(RCOLL_ERR_SETTING, "the format is version %zu, but this rcoll reads version %d",
                          version, FORMAT_VERSION);
    return RCOLL_OK;
}

/* Lines end with LF, CRLF or CR. */
static char *next_line(char **text)
{
    char *line = *text;
    char *end = line ? strpbrk(line, "\r\n") : NULL;
    *text = end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    if (end)
        *end = '\0';
    return line;
}

static int parse_table(const char *name, char *text)
{
    bool has_heading = false;
    int number = 0;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (char *line; (line = next_line(&text));) {
        char *words[6];
        int count = 0;
        number++;
        *strchrnul(line, '#') = '\0';
        while (count < (int)RCOLL_LENGTH(words) && (words[count] = strtok_r(line, BLANKS, &line)))
            count++;
        if (count == 0 && (text || has_heading))
            continue;
        if ((has_heading ? parse_rule(words, count) : parse_heading(words, count)) < 0)
            return rcoll_fail(RCOLL_ERR_SETTING, "%s:%d: %s", name, number, rcoll_error_message());
        has_heading = true;
    }
    return RCOLL_OK;
}

static int load_file(const char *path)
{
    char *text = malloc(LARGEST_FILE + 1);
    if (!text)
        return rcoll_out_of_memory();
    FILE *file = fopen(path, "re");
    size_t bytes = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
    int rc;
    if (!file || ferror(file)) {
        rc = rcoll_fail(RCOLL_ERR_SETTING, "cannot read %s: %m", path);
    } else if (bytes > LARGEST_FILE || memchr(text, '\0', bytes)) {
        rc = rcoll_fail(RCOLL_ERR_SETTING, "%s must be UTF-8 text of at most 1 MiB", path);
    } else {
        text[bytes] = '\0';
        rc = parse_table(path, text);
    }
    if (file)
        fclose(file);
    free(text);
    return rc;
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

    char *table = strdup(default_table);
    char *list = strdup(rcoll_settings.algorithm);
    int rc = table && list ? parse_table("the built-in table", table) : rcoll_out_of_memory();
    if (rc == RCOLL_OK && parse_overrides(list) < 0)
        rc = rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_ALGORITHM: %s", rcoll_error_message());
    free(table);
    free(list);
    return rc;
}

void rcoll_tuning_unload(void)
{
    free(rcoll_tuning.rules);
    rcoll_tuning = (struct rcoll_tuning){0};
}
