/* Fills and checks buffers, and asks /proc what this process holds. */
#include "tests/alloc/usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEAP_FILE "memfd:rondo-heap"

uint64_t *allocate_on_host(size_t bytes)
{
    void *address;
    EXPECT_OK(rondo_alloc(bytes, RONDO_HOST, &address));
    EXPECT(address);
    return address;
}

void gather_words(const struct rank *self, uint64_t *in, uint64_t *out, size_t bytes, unsigned seed)
{
    size_t count = bytes / sizeof *in;
    pattern_fill(in, bytes, seed, self->rank);
    EXPECT_OK(rondo_all_gather(in, out, count, RONDO_UINT64, self->comm, rondo_now()));
    for (int rank = 0; rank < self->size; rank++)
        pattern_expect(out + (size_t)rank * count, bytes, seed, rank);
}

static void count_files(struct usage *usage)
{
    DIR *folder = opendir("/proc/self/fd");
    EXPECT(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = {0};
        struct stat file;
        usage->descriptors +=
            readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0;
        if (!strstr(target, HEAP_FILE))
            continue;
        EXPECT(fstatat(dirfd(folder), entry->d_name, &file, 0) == 0);
        EXPECT(!(file.st_mode & (S_IRWXG | S_IRWXO)));
        usage->heap_bytes += (size_t)file.st_blocks * 512;
    }
    closedir(folder);
}

static void count_windows(struct usage *usage)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    EXPECT(maps);
    bool in_window = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        in_window |= strstr(line, HEAP_FILE) && strstr(line, " r--s ");
        if (!in_window || strncmp(line, "Rss:", 4) != 0)
            continue;
        usage->windows++;
        usage->borrowed_bytes += strtoul(line + 4, NULL, 10) * KIB;
        in_window = false;
    }
    fclose(maps);
}

struct usage usage_now(void)
{
    struct usage usage = {0};
    count_files(&usage);
    count_windows(&usage);
    return usage;
}
