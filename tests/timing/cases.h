/* Tests of gates, timers and graphs that run on any device, and what they need of one. */
#ifndef RONDO_TESTS_TIMING_CASES_H
#define RONDO_TESTS_TIMING_CASES_H

#include "tests/support/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each program defines these. The first readies the others, and makes the device the thread's. */
void device_use(int device);
void *device_stream_create(int device);
void device_stream_wait(void *stream);
void device_stream_destroy(void *stream);
int *device_pinned_words(size_t count);
void device_pinned_free(int *words);
void device_increment(void *stream, int *word);
void device_pause(void *stream); /* for at least PAUSE_SECONDS */

#define PAUSE_SECONDS 0.02

/* One rank's streams, and words that both they and the host reach. */
enum { STREAMS = 3, WORDS = 16 };
struct fixture {
    const struct rank *self;
    int device;
    void *streams[STREAMS];
    int *words;
};

/* Runs each case with the words at 0. Only rank 0 runs one that is `alone`. */
struct timing_case {
    const char *name;
    void (*run)(struct fixture *fixture);
    bool alone;
};
void run_cases(const struct rank *self, const struct timing_case *cases, size_t count);

/* Sets RONDO_TIMEOUT to a tenth of a second, or back. No other rank may be at work. */
void shorten_deadline(bool shortened);

/* Reads a word that a stream may be writing. */
int word_now(const int *word);

void test_gates(struct rank *self);
void test_timers(struct rank *self);
void test_graphs(struct rank *self);

/* For a bare job with RONDO_TIMEOUT=0. It leaves a gate closed, and waits for its stream at exit.
 */
void test_exit_with_closed_gate(struct rank *self);

#ifdef __cplusplus
}
#endif

#endif
