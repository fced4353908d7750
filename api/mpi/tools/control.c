/* Control variables. They are read-only, since the environment alone gives a setting its value. */
#include "api/mpi/tools/tools.h"

#include "runtime/base/numbers.h"

#include <stdio.h>
#include <string.h>

/* A text may grow after its handle was made, if the program sets the variable before MPI_Init. */
enum { LEAST_TEXT_ROOM = 256 };

struct cvar_handle {
    struct object object;
    int index, count;
};

const char *rcoll_mpi_cvar_name(int index)
{
    return rcoll_setting((size_t)index, NULL);
}

static MPI_Datatype datatype_of(rcoll_setting_kind kind)
{
    switch (kind) {
    case RCOLL_SETTING_IS_BYTES: return MPI_UNSIGNED_LONG_LONG;
    case RCOLL_SETTING_IS_SECONDS: return MPI_DOUBLE;
    case RCOLL_SETTING_IS_TEXT: return MPI_CHAR;
    default: return MPI_INT;
    }
}

ENTRY(MPI_T_cvar_get_num, int *num_cvar)
{
    return rcoll_mpi_tools_count(rcoll_mpi_cvar_name, num_cvar);
}

ENTRY(MPI_T_cvar_get_index, const char *name, int *cvar_index)
{
    return rcoll_mpi_tools_find(rcoll_mpi_cvar_name, name, cvar_index);
}

ENTRY(MPI_T_cvar_get_info, int cvar_index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype,
      MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *scope)
{
    rcoll_setting_value setting;
    const char *found = rcoll_setting((size_t)cvar_index, &setting);
    if (!rcoll_mpi_tools_are_open() || !found)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    rcoll_mpi_tools_give_text(found, name, name_len);
    rcoll_mpi_tools_give_text(setting.help, desc, desc_len);
    GIVE(verbosity, strstr(found, "PRETEND") ? MPI_T_VERBOSITY_MPIDEV_BASIC : MPI_T_VERBOSITY_USER_BASIC);
    GIVE(datatype, datatype_of(setting.kind));
    /* The handle of a choice's enumeration is one more than the variable's index. */
    GIVE(enumtype,
         setting.kind == RCOLL_SETTING_IS_CHOICE ? (MPI_T_enum)((intptr_t)cvar_index + 1) : MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(scope, MPI_T_SCOPE_READONLY);
    return MPI_SUCCESS;
}

ENTRY(MPI_T_cvar_handle_alloc, int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    (void)obj_handle;
    rcoll_setting_value setting;
    if (!rcoll_mpi_tools_are_open() || !rcoll_setting((size_t)cvar_index, &setting))
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    if (!handle || !count)
        return MPI_T_ERR_INVALID;
    struct cvar_handle *made = rcoll_mpi_object_new(KIND_T_CVAR_HANDLE, sizeof *made);
    if (!made)
        return MPI_T_ERR_MEMORY;
    made->index = cvar_index;
    made->count = setting.text ? (int)rcoll_max(strlen(setting.text) + 1, LEAST_TEXT_ROOM) : 1;
    *count = made->count;
    *handle = (MPI_T_cvar_handle)made;
    return MPI_SUCCESS;
}

ENTRY(MPI_T_cvar_handle_free, MPI_T_cvar_handle *handle)
{
    struct cvar_handle *found = handle ? lookup_tool_object(KIND_T_CVAR_HANDLE, *handle) : NULL;
    if (!rcoll_mpi_tools_are_open() || !found)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
    rcoll_mpi_object_delete(&found->object);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_T_cvar_read, MPI_T_cvar_handle handle, void *buf)
{
    const struct cvar_handle *found = lookup_tool_object(KIND_T_CVAR_HANDLE, handle);
    if (!rcoll_mpi_tools_are_open() || !found)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
    rcoll_setting_value setting;
    rcoll_setting((size_t)found->index, &setting);
    if (!buf || setting.number < 0)
        return MPI_T_ERR_INVALID;
    switch (setting.kind) {
    case RCOLL_SETTING_IS_BYTES: *(unsigned long long *)buf = (unsigned long long)setting.number; break;
    case RCOLL_SETTING_IS_SECONDS: *(double *)buf = setting.number; break;
    case RCOLL_SETTING_IS_TEXT: rcoll_mpi_copy_text(buf, setting.text, (size_t)found->count); break;
    default: *(int *)buf = (int)setting.number;
    }
    return MPI_SUCCESS;
}

ENTRY(MPI_T_cvar_write, MPI_T_cvar_handle handle, const void *buf)
{
    (void)buf;
    return rcoll_mpi_tools_refuse(lookup_tool_object(KIND_T_CVAR_HANDLE, handle) ? MPI_T_ERR_CVAR_SET_NEVER
                                                                                 : MPI_T_ERR_INVALID_HANDLE);
}

/* ---- Enumerations, which are the words of a choice ---- */

/* Returns the name, or NULL. */
static const char *find_choice(MPI_T_enum enumtype, rcoll_setting_value *setting)
{
    const char *name = rcoll_setting((uintptr_t)enumtype - 1, setting);
    return name && setting->kind == RCOLL_SETTING_IS_CHOICE ? name : NULL;
}

/* The rest of the list after its first word, or NULL. */
static const char *next_word(const char *words)
{
    const char *bar = strchr(words, '|');
    return bar ? bar + 1 : NULL;
}

ENTRY(MPI_T_enum_get_info, MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    rcoll_setting_value setting;
    const char *found = find_choice(enumtype, &setting);
    if (!rcoll_mpi_tools_are_open() || !found)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
    int count = 0;
    for (const char *word = setting.allowed; word; word = next_word(word))
        count++;
    GIVE(num, count);
    rcoll_mpi_tools_give_text(found, name, name_len);
    return MPI_SUCCESS;
}

ENTRY(MPI_T_enum_get_item, MPI_T_enum enumtype, int index, int *value, char *name, int *name_len)
{
    rcoll_setting_value setting;
    if (!rcoll_mpi_tools_are_open() || !find_choice(enumtype, &setting))
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
    const char *word = index < 0 ? NULL : setting.allowed;
    for (int i = 0; word && i < index; i++)
        word = next_word(word);
    if (!word)
        return MPI_T_ERR_INVALID_INDEX;
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(word, "|"), word);
    GIVE(value, index);
    rcoll_mpi_tools_give_text(text, name, name_len);
    return MPI_SUCCESS;
}
