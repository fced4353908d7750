/* Reads the RCOLL_ variables that settings_table.h lists. */
#pragma once

#include "rcoll_ext.h"
#include "runtime/base/settings_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RCOLL_SETTING_FLAG bool
#define RCOLL_SETTING_CHOICE int
#define RCOLL_SETTING_NUMBER int
#define RCOLL_SETTING_BYTES size_t
#define RCOLL_SETTING_SECONDS int64_t
#define RCOLL_SETTING_TEXT const char *

struct rcoll_settings {
#define RCOLL_SETTING_FIELD(kind, field, ...) RCOLL_SETTING_##kind field;
    RCOLL_SETTINGS(RCOLL_SETTING_FIELD)
#undef RCOLL_SETTING_FIELD
};

extern struct rcoll_settings rcoll_settings;
/* What a message adds to the timeout: the variable's name, or nothing if the program has given its own. */
extern const char *rcoll_timeout_origin;

/* Fills rcoll_settings from the environment. An empty variable counts as unset. */
int rcoll_settings_load(void);
/* For rcoll_setting. The value is from rcoll_settings if they are `loaded`, and else from the environment. */
const char *rcoll_setting_read(size_t index, bool loaded, rcoll_setting_value *value);
/* Gives a notice, with the nearest real name, for each RCOLL_ variable that is not a setting. */
void rcoll_settings_warn_unknown(void);
/* Writes a line "NAME=value" for each setting that must be equal on all ranks and is not at its default. */
void rcoll_settings_shared(char *text, size_t capacity);

/* A setting in words, for 'rdmarun --settings' and the manual. */
struct rcoll_setting_text {
    const char *name, *initial, *in_force;
    char values[128], help[512];
};

/* Returns false if `index` is past the last setting. */
bool rcoll_setting_describe(size_t index, struct rcoll_setting_text *text);
