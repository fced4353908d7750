/* The library that LD_AUDIT names, to make a program load our libmpi.so.12 in place of MPICH's.
 *
 * The dynamic linker shows it each name before it searches (see rtld-audit(7)). So this overrides an RPATH,
 * which LD_LIBRARY_PATH cannot, and a full path given to dlopen, which LD_PRELOAD cannot. And a process that
 * does not use MPI, such as a shell, does not load it. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *soname, *ours; /* relative to this library's folder */
} libraries[] = {
    {"libmpi.so.12", "libmpi.so.12"},         {"libmpich.so.12", "libmpi.so.12"},
    {"libmpifort.so.12", "libmpifort.so.12"}, {"libmpichfort.so.12", "libmpifort.so.12"},
    {"libmpicxx.so.12", "libmpicxx.so.12"},   {"libmpichcxx.so.12", "libmpicxx.so.12"},
};

/* Also true of libmpi.so and libmpi.so.12.6.2, but not of Open MPI's libmpi.so.40. */
static int is_named(const char *file, const char *soname)
{
    size_t length = strlen(soname), unversioned = (size_t)(strrchr(soname, '.') - soname);
    if (strlen(file) == unversioned)
        return strncmp(file, soname, unversioned) == 0;
    return strncmp(file, soname, length) == 0 && (file[length] == '\0' || file[length] == '.');
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static char path[PATH_MAX]; /* The dynamic linker holds its lock while it uses this. */
    const char *slash = strrchr(name, '/');
    Dl_info self;
    (void)cookie;
    for (size_t i = 0; flag == LA_SER_ORIG && i < sizeof libraries / sizeof *libraries; i++) {
        if (!is_named(slash ? slash + 1 : name, libraries[i].soname) || !dladdr(path, &self))
            continue;
        const char *end = strrchr(self.dli_fname, '/');
        snprintf(path, sizeof path, "%.*s%s", end ? (int)(end + 1 - self.dli_fname) : 0, self.dli_fname,
                 libraries[i].ours);
        return path;
    }
    return (char *)name;
}
