/* Runs tables of MPI tests, and gives them buffers. */
#include "tests/mpi/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, size, next, previous;
MPI_Request pending;

static int failures;
static uint64_t digest, random_state;

static void copy_on_host(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static struct memory memory = {malloc, free, copy_on_host};

bool expect(bool holds, const char *text, const char *file, int line)
{
    if (!holds && failures++ < 5)
        fprintf(stderr, "rank %d: %s:%d: expected %s\n", rank, file, line, text);
    return holds;
}

void record(const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
}

void *allocate(size_t bytes)
{
    void *address = calloc(bytes + 1, 1);
    if (!address)
        abort();
    return address;
}

void buffer_write(void *buffer, const void *host, size_t bytes)
{
    memory.copy(buffer, host, bytes);
}

void *buffer_from(const void *host, size_t bytes)
{
    void *buffer = memory.allocate(bytes + 1);
    if (!buffer)
        abort();
    buffer_write(buffer, host, bytes);
    return buffer;
}

bool buffer_ends_as(void *buffer, const void *expected, size_t bytes)
{
    void *found = allocate(bytes);
    memory.copy(found, buffer, bytes);
    memory.free(buffer);
    record(found, bytes);
    bool same = !memcmp(found, expected, bytes);
    free(found);
    return same;
}

void random_seed(uint64_t seed)
{
    random_state = seed * 0x9e3779b97f4a7c15;
}

int random_below(int limit)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (int)((random_state >> 33) % (uint64_t)limit);
}

void finish(enum form form)
{
    bool is_persistent = form == PERSISTENT && MPI_VERSION >= 4;
    if (is_persistent)
        MPI_Start(&pending);
    if (form == NONBLOCKING || is_persistent)
        MPI_Wait(&pending, MPI_STATUS_IGNORE);
    if (is_persistent)
        MPI_Request_free(&pending);
}

void integers_open(struct integers *integers, bool spaced)
{
    for (int i = 0; i < COUNT_OF(integers->initial); i++)
        integers->initial[i] = integers->expected[i] = UNSET;
    integers->buffer = buffer_from(integers->initial, sizeof integers->initial);
    integers->step = spaced ? 2 : 1;
    integers->type = MPI_INT;
    if (spaced) {
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &integers->type);
        MPI_Type_commit(&integers->type);
    }
}

void integers_expect(struct integers *integers, int place, int count, int first_value)
{
    for (int i = 0; i < count; i++)
        integers->expected[(place + i) * integers->step] = first_value + i;
}

void integers_set(struct integers *integers, int place, int count, int first_value)
{
    integers_expect(integers, place, count, first_value);
    for (int i = 0; i < count; i++)
        integers->initial[(place + i) * integers->step] = first_value + i;
    buffer_write(integers->buffer, integers->initial, sizeof integers->initial);
}

bool integers_close(struct integers *integers)
{
    if (integers->type != MPI_INT)
        MPI_Type_free(&integers->type);
    return buffer_ends_as(integers->buffer, integers->expected, sizeof integers->expected);
}

static bool passes(const struct test *test)
{
    failures = 0;
    digest = (uint64_t)rank + 1;
    test->run();
    uint64_t sums[] = {(uint64_t)failures, digest};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, WORLD);
    if (rank == 0)
        printf("%s %016llx %s\n", sums[0] ? "FAILED" : "passed", (unsigned long long)sums[1],
               test->name);
    fflush(stdout);
    return !sums[0] && !failures;
}

int suite_run(const struct test *const *tables, const struct memory *chosen)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size > MOST_RANKS || provided != MPI_THREAD_MULTIPLE)
        MPI_Abort(WORLD, 2);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    if (chosen)
        memory = *chosen;
    const char *only = getenv("TEST_MPI_ONLY");
    bool passed = true;
    for (; *tables; tables++)
        for (const struct test *test = *tables; test->name; test++)
            if ((!chosen || test->uses_memory) && (!only || strstr(test->name, only)))
                passed &= passes(test);
    return MPI_Finalize() != MPI_SUCCESS || !passed;
}
