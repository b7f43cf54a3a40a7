/* Reads the kernel's and the allocator's counters. */
#include "tests/cluster/usage.h"

#include "tests/support/expect.h"

#include <dirent.h>
#include <malloc.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

static size_t read_counter(const char *interface, const char *counter)
{
    char path[128], text[32];
    snprintf(path, sizeof path, "/sys/class/net/%s/statistics/%s", interface, counter);
    FILE *file = fopen(path, "re");
    EXPECT(file && fgets(text, sizeof text, file));
    fclose(file);
    return strtoul(text, NULL, 10);
}

struct traffic usage_traffic(const char *interface)
{
    return (struct traffic){read_counter(interface, "rx_bytes"),
                            read_counter(interface, "tx_bytes")};
}

static bool has_ucx_port(const struct sockaddr_in *address)
{
    int port = ntohs(address->sin_port);
    return address->sin_family == AF_INET && port >= FIRST_UCX_PORT && port <= LAST_UCX_PORT;
}

static void count_connection(int fd, struct connections *connections)
{
    struct sockaddr_in here = {0}, there = {0};
    socklen_t here_bytes = sizeof here, there_bytes = sizeof there;
    if (getpeername(fd, (struct sockaddr *)&there, &there_bytes) != 0 ||
        getsockname(fd, (struct sockaddr *)&here, &here_bytes) != 0)
        return;
    if (has_ucx_port(&here) || has_ucx_port(&there))
        connections->ucx++;
    else
        connections->others++;
}

struct connections usage_connections(void)
{
    DIR *folder = opendir("/proc/self/fd");
    EXPECT(folder);
    struct connections connections = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            count_connection((int)strtol(entry->d_name, NULL, 10), &connections);
    closedir(folder);
    return connections;
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);

size_t usage_heap(void)
{
    return __sanitizer_get_current_allocated_bytes();
}
#else
size_t usage_heap(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#endif
