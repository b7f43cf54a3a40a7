/* A trial is one call as one rank sees it: enough to make its inputs and to work out its result. */
#ifndef RONDO_TESTS_SUPPORT_TRIAL_H
#define RONDO_TESTS_SUPPORT_TRIAL_H

#include "tests/support/memory.h"
#include "tests/support/numbers.h"
#include "tests/support/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

enum trial_operation {
    ALL_GATHER,
    ALL_TO_ALL,
    GATHER,
    SCATTER,
    BROADCAST,
    REDUCE,
    ALL_REDUCE,
    REDUCE_SCATTER,
    SCAN,
    EXCLUSIVE_SCAN,
    BARRIER,
    ALL_GATHER_V,
    GATHER_V,
    SCATTER_V,
    ALL_TO_ALL_V,
    REDUCE_SCATTER_V,
    SHIFT, /* a send to the rank that is `root` places on, in a group with the receive */
    TRIAL_OPERATIONS
};

enum trait {
    MANY_IN = 1, /* the input has a block for each rank */
    MANY_OUT = 2,
    FROM_ROOT = 4, /* only the root has an input */
    TO_ROOT = 8,
    REDUCES = 16,
    UNEVEN = 32
};

struct operation_shape {
    const char *name;
    unsigned traits;
};

extern const struct operation_shape shapes[TRIAL_OPERATIONS];

enum trial_mode { NOW, ASYNC, PERSISTENT, GROUPED, ON_STREAM, ON_RING, TRIAL_MODES };

enum { TRIAL_ALGORITHMS = 11 };
extern const char *const algorithms[TRIAL_ALGORITHMS]; /* "auto" is first */

struct trial {
    /* The ranks agree on these. */
    enum trial_operation operation;
    int type, op;        /* as in numbers.h */
    size_t opaque_bytes; /* of an opaque element */
    size_t count;        /* of a block; if they are uneven, of the longest that there may be */
    int root;
    enum trial_mode mode;
    int algorithm;
    bool no_direct_copy, reproducible;
    bool ill_conditioned; /* without this, every order of reduction is exact */
    bool symmetric;       /* all_to_all_v receives from each rank as much as it sends there */
    unsigned seed;

    /* Each rank has its own of these. */
    bool in_place;   /* where the operation allows it */
    bool scattered;  /* uneven blocks are shuffled and have gaps; otherwise offsets are NULL */
    bool nulls;      /* whatever the rank does not use is NULL */
    size_t shift[2]; /* by purpose: elements past an aligned address */
    enum memory_kind kind[2];
};

static inline bool trial_has(const struct trial *trial, unsigned traits)
{
    return shapes[trial->operation].traits & traits;
}

static inline size_t trial_element_bytes(const struct trial *trial)
{
    return trial->type == OPAQUE_TYPE ? trial->opaque_bytes : formats[trial->type].bytes;
}

/* The elements that go from one rank to another, in an operation where any do. */
size_t trial_count(const struct trial *trial, int from, int to);

enum { TRIAL_TEXT_BYTES = 400 };
const char *trial_describe(const struct trial *trial, char text[TRIAL_TEXT_BYTES]);

#ifdef __cplusplus
}
#endif

#endif
