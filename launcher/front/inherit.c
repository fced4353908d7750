#include "launcher/front/inherit.h"

#include "launcher/common/process.h"
#include "runtime/base/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_listed(const char *assignment, const struct scope *scope)
{
    size_t length = strcspn(assignment, "=");
    for (int i = 0; i < scope->listed.count; i++)
        if (strlen(scope->listed.items[i]) == length && !strncmp(scope->listed.items[i], assignment, length))
            return true;
    return false;
}

static bool is_passed_on(const char *assignment, const struct scope *own, const struct scope *common)
{
    /* What an outer launcher told its own rank would send ours to the wrong server. */
    if (rcoll_starts_with(assignment, "PMIX_") && !rcoll_starts_with(assignment, "PMIX_MCA_"))
        return false;
    if ((own->passing != PASS_UNSET ? own->passing : common->passing) != PASS_LISTED)
        return true;
    /* The program is found through the PATH, and options such as --transport travel as settings. */
    return rcoll_starts_with(assignment, "PATH=") || rcoll_starts_with(assignment, "RCOLL_") ||
           is_listed(assignment, own) || is_listed(assignment, common);
}

static char *absolute_folder(const char *folder)
{
    if (folder && *folder == '/')
        return rcoll_format("%s", folder);
    char *here = get_current_dir_name(); /* keeps symbolic links, which other hosts may resolve otherwise */
    if (!here)
        rcoll_die(STATUS_FAILED, "cannot find the current folder: %m");
    char *path = folder ? rcoll_format("%s/%s", here, folder) : rcoll_format("%s", here);
    free(here);
    return path;
}

static void assign_all(struct strings *environment, const struct strings *assignments)
{
    for (int i = 0; i < assignments->count; i++)
        rcoll_strings_assign(environment, assignments->items[i]);
}

static void check_settings(const struct strings *environment)
{
    char **own = environ;
    environ = environment->items;
    int rc = rcoll_settings_load();
    environ = own;
    rcoll_require_valid(rc);
}

/* Puts `first` at the start of a list such as PATH. If that is not set, it counts as `otherwise`. */
static void put_first(struct strings *environment, const char *name, const char *first, const char *otherwise)
{
    const char *value = rcoll_strings_value(environment, name);
    const char *rest = value ? value : otherwise;
    char *assignment = rcoll_format("%s=%s%s%s", name, first, rest ? ":" : "", rest ? rest : "");
    rcoll_strings_assign(environment, assignment);
    free(assignment);
}

/* api/mpich/redirect.c explains the library. Other hosts have it at the same path, as they do rdmarun. */
static void redirect_mpich(struct strings *environment)
{
    char *folder = rcoll_own_path();
    *strrchr(folder, '/') = '\0';
    char *installed = *MPICH_FOLDER == '/' ? rcoll_format("%s/redirect.so", MPICH_FOLDER)
                                           : rcoll_format("%s/%s/redirect.so", folder, MPICH_FOLDER);
    char *built = rcoll_format("%s/../api/mpich/redirect.so", folder);
    char *path = realpath(access(installed, F_OK) == 0 ? installed : built, NULL);
    if (!path)
        rcoll_die(STATUS_FAILED, "--abi mpich needs %s: %m", installed);
    if (strchr(path, ':'))
        rcoll_die(STATUS_FAILED, "--abi mpich cannot put %s in LD_AUDIT, as its path has a colon", path);
    const char *auditors = rcoll_strings_value(environment, "LD_AUDIT");
    if (!auditors || !strstr(auditors, path))
        put_first(environment, "LD_AUDIT", path, NULL);
    free(path);
    free(built);
    free(installed);
    free(folder);
}

void rcoll_inherit(struct program *program, const struct scope *own, const struct scope *common)
{
    char *folder = absolute_folder(own->folder ? own->folder : common->folder);
    program->folder = folder;

    struct strings environment = {0};
    for (char **assignment = environ; *assignment; assignment++)
        if (is_passed_on(*assignment, own, common))
            rcoll_strings_add(&environment, *assignment);
    char *pwd = rcoll_format("PWD=%s", folder);
    rcoll_strings_assign(&environment, pwd);
    free(pwd);
    /* Without this, a program built with Open MPI 4 would silently run as many jobs of one rank. */
    if (!rcoll_strings_value(&environment, "OMPI_MCA_schizo"))
        rcoll_strings_add(&environment, "OMPI_MCA_schizo=ompi");
    assign_all(&environment, &common->assignments);
    assign_all(&environment, &own->assignments);
    const char *path = own->path ? own->path : common->path;
    if (path)
        put_first(&environment, "PATH", path, "/bin:/usr/bin"); /* execvp's default */
    if ((own->abi != ABI_UNSET ? own->abi : common->abi) == ABI_MPICH)
        redirect_mpich(&environment);
    program->environment = environment;
    check_settings(&environment);
}
