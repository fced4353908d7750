#include "runtime/base/settings.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/parse.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "RCOLL_"

enum kind {
    FLAG = RCOLL_SETTING_IS_FLAG,
    CHOICE = RCOLL_SETTING_IS_CHOICE,
    NUMBER = RCOLL_SETTING_IS_NUMBER,
    BYTES = RCOLL_SETTING_IS_BYTES,
    SECONDS = RCOLL_SETTING_IS_SECONDS,
    TEXT = RCOLL_SETTING_IS_TEXT,
};
enum scope { RANK, JOB };

struct rcoll_settings rcoll_settings;
const char *rcoll_timeout_origin = "";

#define ROW(kind, field, name, initial, allowed, scope, help) \
    {PREFIX name, initial, allowed, help, &rcoll_settings.field, kind, scope},
static const struct setting {
    const char *name, *initial, *allowed, *help;
    void *value;
    enum kind kind;
    enum scope scope;
} settings[] = {RCOLL_SETTINGS(ROW)};

#define EACH_SETTING(s) for (const struct setting *s = settings; s < settings + RCOLL_LENGTH(settings); s++)

/* Returns -1 if the text is no quantity of this kind. */
static double quantity(enum kind kind, const char *text)
{
    return kind == BYTES ? rcoll_parse_length(text) : rcoll_parse_decimal(text);
}

static bool parse_quantity(const struct setting *setting, const char *text)
{
    const char *dots = strstr(setting->allowed, "..");
    assert(dots);
    char lowest[16];
    snprintf(lowest, sizeof lowest, "%.*s", (int)(dots - setting->allowed), setting->allowed);
    double value = quantity(setting->kind, text);
    if (value < quantity(setting->kind, lowest) || value > quantity(setting->kind, dots + 2))
        return false;
    if (setting->kind == SECONDS)
        *(int64_t *)setting->value = (int64_t)(value * RCOLL_SECOND);
    else if (setting->kind == BYTES)
        *(size_t *)setting->value = (size_t)value;
    else
        *(int *)setting->value = (int)value;
    return setting->kind != NUMBER || value == (int)value;
}

static bool parse(const struct setting *setting, const char *text)
{
    switch (setting->kind) {
    case TEXT: *(const char **)setting->value = text; return true;
    case CHOICE: {
        int index = rcoll_index_of_word(setting->allowed, text, strlen(text), strncasecmp);
        *(int *)setting->value = index;
        return index >= 0;
    }
    case FLAG: {
        int index = rcoll_index_of_word("0|1|no|yes|off|on|false|true", text, strlen(text), strncasecmp);
        *(bool *)setting->value = index % 2 == 1;
        return index >= 0;
    }
    default: return parse_quantity(setting, text);
    }
}

static const char *text_in_force(const struct setting *setting)
{
    const char *text = getenv(setting->name);
    return text && *text ? text : setting->initial;
}

static const char *const kind_words[] = {
    [FLAG] = "0 or 1",        [CHOICE] = "one of ",      [NUMBER] = "a whole number in ",
    [BYTES] = "a length in ", [SECONDS] = "seconds in ", [TEXT] = "text",
};

int rcoll_settings_load(void)
{
    EACH_SETTING (s)
        if (!parse(s, text_in_force(s)))
            return rcoll_fail(RCOLL_ERR_SETTING, "%s is '%s', but must be %s%s", s->name, text_in_force(s),
                              kind_words[s->kind], s->allowed);
    return RCOLL_OK;
}

static double number_of(const struct setting *setting)
{
    switch (setting->kind) {
    case FLAG: return *(bool *)setting->value;
    case BYTES: return (double)*(size_t *)setting->value;
    case SECONDS: return (double)*(int64_t *)setting->value / RCOLL_SECOND;
    case TEXT: return 0;
    default: return *(int *)setting->value;
    }
}

const char *rcoll_setting_read(size_t index, bool loaded, rcoll_setting_value *value)
{
    if (index >= RCOLL_LENGTH(settings))
        return NULL;
    struct setting setting = settings[index];
    struct rcoll_settings unloaded = {0};
    if (!loaded)
        setting.value = (char *)&unloaded + ((char *)setting.value - (char *)&rcoll_settings);
    bool valid = loaded || parse(&setting, text_in_force(&setting));
    if (value)
        *value = (rcoll_setting_value){.kind = (rcoll_setting_kind)setting.kind,
                                       .help = setting.help,
                                       .allowed = setting.allowed,
                                       .text = setting.kind == TEXT ? *(const char **)setting.value : NULL,
                                       .number = valid ? number_of(&setting) : -1};
    return setting.name;
}

static size_t edit_distance(const char *typed, size_t typed_length, const char *name)
{
    size_t row[64];
    size_t length = rcoll_min(strlen(name), RCOLL_LENGTH(row) - 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (toupper((unsigned char)typed[i]) != name[j - 1]);
            diagonal = row[j];
            row[j] = rcoll_min(replaced, rcoll_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void rcoll_settings_warn_unknown(void)
{
    for (char **entry = environ; entry && *entry; entry++) { /* clearenv leaves environ NULL */
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        size_t length = strcspn(*entry, "=");
        const char *nearest = settings[0].name;
        EACH_SETTING (s)
            if (edit_distance(*entry, length, s->name) < edit_distance(*entry, length, nearest))
                nearest = s->name;
        if (length != strlen(nearest) || strncmp(*entry, nearest, length) != 0)
            rcoll_notice("%.*s is not a setting; the nearest is %s", (int)length, *entry, nearest);
    }
}

void rcoll_settings_shared(char *text, size_t capacity)
{
    size_t used = 0;
    text[0] = '\0';
    EACH_SETTING (s)
        if (s->scope == JOB && used < capacity && strcmp(text_in_force(s), s->initial) != 0)
            used += (size_t)snprintf(text + used, capacity - used, "%s=%s\n", s->name, text_in_force(s));
}

bool rcoll_setting_describe(size_t index, struct rcoll_setting_text *text)
{
    if (index >= RCOLL_LENGTH(settings))
        return false;
    const struct setting *s = &settings[index];
    *text = (struct rcoll_setting_text){.name = s->name, .initial = s->initial, .in_force = text_in_force(s)};
    snprintf(text->help, sizeof text->help, "%s%s", s->help, s->scope == JOB ? " Equal on all ranks." : "");
    char *end = stpcpy(text->values, kind_words[s->kind]);
    assert(strlen(text->values) + 2 * strlen(s->allowed) < sizeof text->values);
    for (const char *c = s->allowed; *c; c++)
        end = *c == '|' ? stpcpy(end, ", ") : mempcpy(end, c, 1);
    return true;
}
