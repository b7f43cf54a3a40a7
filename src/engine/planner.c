/* Chooses and keeps plans. */
#include "engine/planner.h"

#include "base/error.h"
#include "base/log.h"

#include <stdlib.h>

struct kept_plan {
    struct kept_plan *next;
    struct plan *plan;
};

void planner_open(struct planner *planner, struct layout *layout, enum machine machine, int rank)
{
    *planner = (struct planner){.layout = layout, .machine = machine, .rank = rank};
}

void planner_close(struct planner *planner)
{
    while (planner->plans) {
        struct kept_plan *kept = planner->plans;
        planner->plans = kept->next;
        plan_free(kept->plan);
        free(kept);
    }
    if (planner->layout)
        layout_free(planner->layout);
    *planner = (struct planner){0};
}

static rondo_status find_plan(struct planner *planner, struct plan_key key, size_t bytes,
                              const struct plan **plan)
{
    for (const struct kept_plan *kept = planner->plans; kept; kept = kept->next) {
        *plan = kept->plan;
        if (!memcmp(&kept->plan->key, &key, sizeof key))
            return RONDO_OK;
    }
    struct kept_plan *kept = malloc(sizeof *kept);
    if (!kept)
        return FAIL_NO_MEMORY("a plan");
    rondo_status status = plan_build(planner->layout, key, planner->rank, &kept->plan);
    if (status) {
        free(kept);
        return status;
    }
    kept->next = planner->plans;
    planner->plans = kept;
    *plan = kept->plan;
    if (planner->rank == 0)
        log_line(LOG_INFO, "%s of %zu bytes takes the %s algorithm", operation_names[key.operation],
                 bytes, algorithm_names[key.algorithm]);
    return RONDO_OK;
}

rondo_status planner_choose(struct planner *planner, enum algorithm wanted, struct collective *call)
{
    enum operation operation = call->signature.operation;
    const struct plan *plan = planner->last[operation].plan;
    if (!plan || planner->last[operation].bytes != call->bytes ||
        planner->last[operation].wanted != wanted || plan->key.root != call->signature.root) {
        struct plan_key key = {operation, wanted, call->signature.root};
        if (wanted == ALGORITHM_AUTO || !plan_exists(operation, wanted))
            key.algorithm = cost_choose(planner->layout, planner->machine, operation, call->bytes);
        rondo_status status = find_plan(planner, key, call->bytes, &plan);
        if (status)
            return status;
        planner->last[operation].plan = plan;
        planner->last[operation].bytes = call->bytes;
        planner->last[operation].wanted = wanted;
    }
    call->plan = plan;
    call->signature.algorithm = (uint8_t)plan->key.algorithm;
    return RONDO_OK;
}
