/* What a call is, in the few bytes that ranks compare: its signature. Kernels include this too. */
#ifndef RONDO_BASE_CALL_H
#define RONDO_BASE_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* X(NAME, name) */
#define FOR_EACH_OPERATION(X) X(ALL_GATHER, all_gather)

#define FOR_EACH_ALGORITHM(X) \
    X(RING, ring)             \
    X(TREE, tree)             \
    X(DIRECT, direct)         \
    X(BRUCK, bruck)

#define OPERATION_ENUMERATOR(NAME, name) OPERATION_##NAME,
enum operation { FOR_EACH_OPERATION(OPERATION_ENUMERATOR) OPERATIONS };

#define ALGORITHM_ENUMERATOR(NAME, name) ALGORITHM_##NAME,
enum algorithm { FOR_EACH_ALGORITHM(ALGORITHM_ENUMERATOR) ALGORITHMS };

extern const char *const operation_names[OPERATIONS];
extern const char *const algorithm_names[ALGORITHMS];

/* Each kind of call is numbered apart, since it matches only its own kind. */
enum ordering { ORDERED_BY_HOST, ORDERED_BY_STREAM, ORDERED_BY_SETUP, ORDERINGS };

/* What stands for the operation in a call that sets a communicator up. */
enum setup_call { SETUP_CREATE, SETUP_ATTACH };

enum {
    SIGNATURE_ORDERING = 3,      /* these bits hold the ordering */
    SIGNATURE_REFUSED = 1 << 2,  /* the call took its number, but its arguments were bad */
    SIGNATURE_RESERVED = 1 << 30 /* for whoever carries the signature, and 0 on arrival */
};

/* It has no padding, so that it compares as bytes. With the algorithm, the count fixes the bytes on
 * every edge. */
struct signature {
    uint64_t count;
    uint32_t call; /* the first is 1; it wraps */
    int32_t root;
    uint8_t operation;
    uint8_t algorithm;
    uint8_t type;
    uint8_t op;
    uint32_t flags;
};

enum { SIGNATURE_WORDS = sizeof(struct signature) / sizeof(uint64_t), CALL_TEXT_BYTES = 128 };

static inline bool signature_equal(const struct signature *a, const struct signature *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline enum ordering signature_ordering(const struct signature *signature)
{
    return (enum ordering)((signature->flags & SIGNATURE_ORDERING) % ORDERINGS);
}

/* Whether call number `a` comes before `b`. */
static inline bool call_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* These two take signatures from other ranks, and so any bytes. */
const char *signature_operation(const struct signature *signature);

/* Writes "all_gather(1024 x float32)", and returns `text`. */
const char *signature_describe(const struct signature *signature, char text[CALL_TEXT_BYTES]);

#endif
