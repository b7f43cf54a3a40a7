/* The host's table of memory operations. */
#include "tests/support/memory.h"

#include "tests/support/expect.h"
#include "tests/support/pattern.h"

#include <stdlib.h>
#include <string.h>

const char *const memory_names[MEMORY_KINDS] = {"pageable", "device", "pinned", "managed", "pool"};

static unsigned char *take(const struct memory *memory, enum memory_kind kind, enum purpose purpose,
                           size_t bytes)
{
    (void)memory, (void)purpose;
    void *buffer = NULL;
    EXPECT(kind == PAGEABLE_MEMORY && posix_memalign(&buffer, CACHE_LINE, bytes) == 0);
    return buffer;
}

static void give_back(unsigned char *buffer)
{
    free(buffer);
}

static void copy(const struct memory *memory, void *to, const void *from, size_t bytes)
{
    (void)memory;
    memcpy(to, from, bytes);
}

const struct memory host_memory = {take, give_back, copy, 1 << PAGEABLE_MEMORY, GUARD_BYTES, NULL};
