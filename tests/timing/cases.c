/* Gives each case its fixture. */
#include "tests/timing/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The barriers keep allocating and freeing away from streams that wait. */
void run_cases(const struct rank *self, const struct timing_case *cases, size_t count)
{
    struct fixture fixture = {.self = self, .device = rondo_comm_device(self->comm)};
    device_use(fixture.device);
    fixture.words = device_pinned_words(WORDS);
    for (int i = 0; i < STREAMS; i++)
        fixture.streams[i] = device_stream_create(fixture.device);
    for (const struct timing_case *each = cases; each < cases + count; each++) {
        expect_context("%s", each->name);
        memset(fixture.words, 0, WORDS * sizeof(int));
        rank_barrier(self);
        if (!each->alone || self->rank == 0)
            each->run(&fixture);
        for (int i = 0; i < STREAMS; i++)
            device_stream_wait(fixture.streams[i]);
        EXPECT_OK(rondo_comm_sync(self->comm));
        rank_barrier(self);
    }
    for (int i = 0; i < STREAMS; i++)
        device_stream_destroy(fixture.streams[i]);
    device_pinned_free(fixture.words);
    rank_barrier(self);
}

void shorten_deadline(bool shortened)
{
    static char usual[32];
    if (shortened)
        snprintf(usual, sizeof usual, "%s", getenv("RONDO_TIMEOUT"));
    EXPECT(setenv("RONDO_TIMEOUT", shortened ? "0.1" : usual, true) == 0);
}

int word_now(const int *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}
