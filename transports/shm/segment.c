/* Makes and maps segments. */
#include "transports/shm/segment.h"

#include "base/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct mapping {
    struct mapping *next;
    ino_t inode;
    void *address;
    size_t bytes;
    int users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping *mappings;

rondo_status segment_create(size_t bytes, int *fd)
{
    /* Past this limit, ftruncate would end the process with SIGXFSZ. */
    struct rlimit limit;
    *fd = -1;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return FAIL(RONDO_ERROR_NO_MEMORY,
                    "cannot make shared memory: its %zu bytes are past the limit on a file's size",
                    bytes);
    *fd = memfd_create("rondo", MFD_CLOEXEC);
    if (*fd >= 0 && fchmod(*fd, S_IRUSR | S_IWUSR) == 0 && ftruncate(*fd, (off_t)bytes) == 0)
        return RONDO_OK;
    rondo_status status = error_from_errno(RONDO_ERROR_TRANSPORT, "cannot make shared memory");
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return status;
}

static rondo_status add_mapping(int fd, ino_t inode, size_t bytes, struct mapping **added)
{
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (address == MAP_FAILED)
        return error_from_errno(RONDO_ERROR_TRANSPORT, "cannot map shared memory");
    *added = malloc(sizeof **added);
    if (!*added) {
        munmap(address, bytes);
        return FAIL_NO_MEMORY("a mapping");
    }
    /* A core dump would touch every page. */
    madvise(address, bytes, MADV_DONTDUMP);
    **added = (struct mapping){mappings, inode, address, bytes, 0};
    mappings = *added;
    return RONDO_OK;
}

rondo_status segment_map(int fd, size_t bytes, void **address)
{
    struct stat file;
    if (fstat(fd, &file))
        return error_from_errno(RONDO_ERROR_TRANSPORT, "shared memory did not arrive");
    pthread_mutex_lock(&lock);
    struct mapping *mapping = mappings;
    while (mapping && mapping->inode != file.st_ino)
        mapping = mapping->next;
    rondo_status status = mapping ? RONDO_OK : add_mapping(fd, file.st_ino, bytes, &mapping);
    if (mapping) {
        mapping->users++;
        *address = mapping->address;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void segment_unmap(void *address)
{
    pthread_mutex_lock(&lock);
    struct mapping **place = &mappings;
    while ((*place)->address != address)
        place = &(*place)->next;
    struct mapping *mapping = *place;
    if (--mapping->users == 0) {
        *place = mapping->next;
        munmap(mapping->address, mapping->bytes);
        free(mapping);
    }
    pthread_mutex_unlock(&lock);
}
