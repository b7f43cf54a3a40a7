/* What the kernel says of where a thread may run. */
#include "topology/topology.h"

#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

void site_of_thread(struct site *site)
{
    /* The kernel refuses a mask with fewer bits than it has processors, which is at most 8192. */
    cpu_set_t allowed[8192 / CPU_SETSIZE];
    bool known = sched_getaffinity(0, sizeof allowed, allowed) == 0;
    long online = known ? 0 : sysconf(_SC_NPROCESSORS_ONLN);
    *site = (struct site){0};
    for (int cpu = 0; cpu < SITE_CPU_WORDS * 64; cpu++)
        if (known ? CPU_ISSET_S(cpu, sizeof allowed, allowed) : cpu < online)
            site->cpus[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

int site_count_cpus(const struct site *sites, int count)
{
    int total = 0;
    for (int word = 0; word < SITE_CPU_WORDS; word++) {
        uint64_t cpus = 0;
        for (int i = 0; i < count; i++)
            cpus |= sites[i].cpus[word];
        total += __builtin_popcountll(cpus);
    }
    return total;
}
