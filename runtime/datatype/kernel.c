#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/datatype/form.h"

#include <string.h>

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx2(void)
{
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") && has_avx2();
}
#endif

/* From slowest to fastest. A CPU that runs one runs all before it. */
static const struct form {
    const char *name;
    const char *names_so_far;
    bool (*runs_here)(void);
    const struct rcoll_kernel_table *table;
} forms[] = {
    {"portable", "portable", always, &rcoll_kernels_portable},
#ifdef __x86_64__
    {"avx2", "portable or avx2", has_avx2, &rcoll_kernels_avx2},
    {"avx512", "portable, avx2 or avx512", has_avx512, &rcoll_kernels_avx512},
#endif
};

static const struct form *chosen = forms;

int rcoll_kernels_select(const char *form)
{
    size_t best = RCOLL_LENGTH(forms) - 1;
    while (best > 0 && !forms[best].runs_here())
        best--;

    for (size_t i = 0; i <= best; i++) {
        if (*form ? strcmp(form, forms[i].name) == 0 : i == best) {
            chosen = &forms[i];
            return RCOLL_OK;
        }
    }
    return rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_KERNELS is '%s', but on this CPU it must be %s", form,
                      forms[best].names_so_far);
}

const char *rcoll_kernels_form(void)
{
    return chosen->name;
}

rcoll_kernel *rcoll_kernel_find(rcoll_type type, enum rcoll_op_code op)
{
    bool known = (unsigned)type < RCOLL_TYPE_COUNT && (unsigned)op < RCOLL_OP_USER;
    return known ? chosen->table->kernels[type][op] : NULL;
}
