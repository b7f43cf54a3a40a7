/* Lists each operation's algorithms, and builds plans with them. */
#include "plan/algorithms.h"

#include "base/error.h"
#include "plan/all_gather/all_gather.h"

static const struct method *const methods[OPERATIONS][ALGORITHMS] = {
    [OPERATION_ALL_GATHER][ALGORITHM_RING] = &all_gather_ring,
    [OPERATION_ALL_GATHER][ALGORITHM_TREE] = &all_gather_tree,
    [OPERATION_ALL_GATHER][ALGORITHM_DIRECT] = &all_gather_direct,
    [OPERATION_ALL_GATHER][ALGORITHM_BRUCK] = &all_gather_bruck,
};

const struct method *method_find(enum operation operation, enum algorithm algorithm)
{
    bool known = (unsigned)operation < OPERATIONS && (unsigned)algorithm < ALGORITHMS;
    return known ? methods[operation][algorithm] : NULL;
}

bool plan_exists(enum operation operation, enum algorithm algorithm)
{
    return method_find(operation, algorithm) != NULL;
}

rondo_status plan_build(const struct layout *layout, struct plan_key key, int rank,
                        struct plan **plan)
{
    *plan = NULL;
    const struct method *method = method_find(key.operation, key.algorithm);
    if (!method)
        return FAIL(RONDO_ERROR_UNSUPPORTED, "operation %d has no algorithm %d", (int)key.operation,
                    (int)key.algorithm);
    if (rank < 0 || rank >= layout->size)
        return FAIL(RONDO_ERROR_ARGUMENT, "rank %d is not one of the %d ranks", rank, layout->size);
    if (key.root < 0 || key.root >= layout->size)
        return FAIL(RONDO_ERROR_ARGUMENT, "root %d is not one of the %d ranks", key.root,
                    layout->size);

    struct builder builder;
    builder_begin(&builder, layout, key, rank);
    struct bounds bounds = method->build(&builder);
    return builder_finish(&builder, bounds, plan);
}
