#include "runtime/job/origin.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A rank leaves two marks for its children, because each can be missed. A child that is given a saved copy of
 * the environment lacks the variable, and one whose parent has gone cannot find the rank's mapping. */
#define MARK_VARIABLE "_RCOLL_JOINED"

enum { MARK_BYTES = 240 /* the name of a memfd is limited to 249 */ };

struct rcoll_origin rcoll_origin;

/* Returns 0 if the variable is not set. */
static int number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? (int)strtol(value, NULL, 10) : 0;
}

/* ---- Launchers without PMIx ---- */

/* A process is one of several tasks if `variable` is at least `least`, and `companion` is set too. A batch
 * script is given none of these, unlike SLURM_NTASKS for example. */
static const struct foreign_launcher {
    const char *name, *variable;
    int least; /* 2 for a count of tasks, and 1 for a task's number */
    const char *companion;
    bool unique; /* no wrapper script sets the companion, so it also shows this launcher within a rank */
} foreign_launchers[] = {
    {"torchrun", "LOCAL_WORLD_SIZE", 2, "TORCHELASTIC_RUN_ID", true},
    {"a PyTorch launcher", "WORLD_SIZE", 2, "RANK", false},
    {"srun", "SLURM_STEP_NUM_TASKS", 2, NULL, false},
    {"Flux", "FLUX_JOB_SIZE", 2, NULL, false},
    {"jsrun", "JSM_NAMESPACE_SIZE", 2, NULL, false},
    {"Cray PALS", "PALS_LOCAL_SIZE", 2, NULL, false},
    {"Cray PALS", "PALS_RANKID", 1, NULL, false},
    {"aprun", "ALPS_APP_PE", 1, NULL, false},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_SIZE", 2, NULL, false},
    {"MVAPICH's launcher", "MPIRUN_NPROCS", 2, NULL, false},
    {"a PMI launcher", "PMI_SIZE", 2, "PMI_FD", true},
    {"a PMI launcher", "PMI_SIZE", 2, NULL, false},
    {"a PMI launcher", "PMI_RANK", 1, NULL, false},
    {"a PMI launcher", "PMI_ID", 1, "PMI_PORT", false},
    {"Hydra", "MPI_LOCALNRANKS", 2, NULL, false},
    {"Open MPI's launcher", "OMPI_COMM_WORLD_SIZE", 2, NULL, false},
    {"horovodrun", "HOROVOD_SIZE", 2, "HOROVOD_RANK", false},
};

static bool started_by(const struct foreign_launcher *launcher)
{
    return number_in(launcher->variable) >= launcher->least &&
           (!launcher->companion || getenv(launcher->companion));
}

/* With no way to find each other, the tasks would each run the whole job alone. */
static int refuse(const struct foreign_launcher *launcher)
{
    return rcoll_fail(RCOLL_ERR_SYSTEM,
                      "started as one of several tasks by %s (%s is %.20s), which gives them no PMIx to find "
                      "each other with; use rdmarun, prterun or 'srun --mpi=pmix'",
                      launcher->name, launcher->variable, getenv(launcher->variable));
}

/* ---- Ancestors ---- */

/* Whether a process started with the value of `variable` that this one has. */
static bool shares_variable(int pid, const char *variable)
{
    char entry[512];
    snprintf(entry, sizeof entry, "%s=%s", variable, getenv(variable));
    return rcoll_proc_started_with(pid, entry);
}

struct ancestry {
    int first;     /* the rank's first process: this one, or its outermost wrapper */
    int launcher;  /* that process's parent */
    bool marked;   /* an ancestor has called init as this rank */
    bool has_pmix; /* the launcher has loaded the PMIx library */
};

static struct ancestry trace_ancestry(const char *mark)
{
    struct ancestry found = {.first = getpid(), .launcher = getppid()};
    while (found.launcher > 0) {
        /* Every rank of a host reads the launcher's mappings, so each looks for both things at once. */
        enum { MARK, PMIX, TEXTS };
        const char *texts[TEXTS] = {[MARK] = mark, [PMIX] = "/libpmix"};
        int mappings[TEXTS];
        rcoll_proc_count_mentions(found.launcher, "maps", texts, mappings, TEXTS);
        found.marked |= mappings[MARK] > 0;
        if (!shares_variable(found.launcher, "PMIX_NAMESPACE")) {
            found.has_pmix = mappings[PMIX] > 0;
            break;
        }
        found.first = found.launcher;
        found.launcher = rcoll_read_proc_stat(found.first).parent;
    }
    return found;
}

/* Slurm's daemon belongs to root, so that only its name can be read. */
static bool is_slurm(int pid)
{
    return rcoll_proc_mentions(pid, "comm", "slurmstepd");
}

/* Whether this process was started from the shell of 'srun -n 4 --pty bash', and has `variable` only from
 * that shell. Such a command runs once, however many tasks the step has. Only the step's first task has a
 * terminal, and the tasks of an srun that is typed there have none. */
static bool is_from_interactive_step(const char *variable)
{
    int shell = number_in("SLURM_TASK_PID");
    if (!getenv("SLURM_PTY_PORT") || shell == getpid() || !shares_variable(shell, variable))
        return false;
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return false;
    close(terminal);
    return true;
}

/* The variable holds the mark and the rank's pid. A rank that replaces itself by exec is still the rank. */
static bool inherited_mark(const char *mark)
{
    const char *value = getenv(MARK_VARIABLE);
    return value && strncmp(value, mark, strlen(mark)) == 0 &&
           strtol(value + strlen(mark), NULL, 10) != getpid();
}

/* Both marks outlast finalize: a program that the rank starts after that is no rank either. */
static void leave_marks(const char *mark)
{
    char value[MARK_BYTES + 16];
    snprintf(value, sizeof value, "%s%d", mark, (int)getpid());
    setenv(MARK_VARIABLE, value, 1);
    int file = memfd_create(mark, MFD_CLOEXEC);
    if (file >= 0) {
        (void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
        close(file);
    }
}

int rcoll_origin_find(void)
{
    const struct foreign_launcher *end = foreign_launchers + RCOLL_LENGTH(foreign_launchers);
    const char *job = getenv("PMIX_NAMESPACE");
    if (!job) {
        /* A rank's child still has the variables of the rank's launcher, even if it was denied PMIx's. */
        bool is_child = getenv(MARK_VARIABLE) != NULL;
        for (const struct foreign_launcher *launcher = foreign_launchers; launcher < end; launcher++)
            if (started_by(launcher) && (!is_child || launcher->unique) &&
                !is_from_interactive_step(launcher->variable))
                return refuse(launcher);
        return RCOLL_OK;
    }

    /* The mark names the job, so that a rank may start a launcher for another one. */
    char mark[MARK_BYTES];
    snprintf(mark, sizeof mark, "rcoll-job:%.200s:", job);
    struct ancestry ancestry = trace_ancestry(mark);
    bool wrapped = ancestry.first != getpid();
    for (const struct foreign_launcher *launcher = foreign_launchers; wrapped && launcher < end; launcher++)
        if (launcher->unique && started_by(launcher) && !shares_variable(ancestry.first, launcher->companion))
            return refuse(launcher);
    if (ancestry.marked || inherited_mark(mark))
        return RCOLL_OK;

    leave_marks(mark);
    /* An orphan's parent is init or the like, which must not be taken for the launcher. */
    bool serves_pmix = ancestry.has_pmix || is_slurm(ancestry.launcher);
    rcoll_origin = (struct rcoll_origin){.is_rank = true,
                                         .rank = number_in("PMIX_RANK"),
                                         .wrapped = wrapped,
                                         .launcher = serves_pmix ? ancestry.launcher : 0};
    return RCOLL_OK;
}

/* Slurm forks all of a host's tasks before it lets any of them run. */
int rcoll_slurm_tasks_left(void)
{
    return is_slurm(rcoll_origin.launcher) ? rcoll_proc_count_children(rcoll_origin.launcher) : 0;
}
