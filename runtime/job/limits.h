/* The limits that a container or a shell puts on this process. */
#pragma once

/* How many CPUs' worth of time its cgroups allow, such as 1.5; INFINITY if there is no quota. */
double rcoll_cpu_share(void);
/* The same, from the given stand-ins for /proc/self/cgroup and /sys/fs/cgroup. */
double rcoll_cgroup_cpus(const char *membership, const char *mounts);
/* The share, rounded up; INT_MAX if there is no quota. */
int rcoll_cpu_quota(void);

/* Under a tight limit, init would crash or fail obscurely. These name the limit, and a value that works. */
int rcoll_check_stack_limit(void);
int rcoll_check_limits_for_pmix(void);
int rcoll_check_limits_for_thread(void);

/* Raises the soft limit to allow `count` more descriptors, or says what limit is needed. */
int rcoll_reserve_descriptors(int count);
