/* Holds each machine's prices, and picks the algorithm that is cheapest at them. */
#include "plan/cost.h"

#include "plan/algorithms.h"

#include <math.h>

/* Microseconds for a round and for a message, and gigabytes a second. */
#define PRICE(round, message, speed)                   \
    {                                                  \
        (round) * 1e-6, (message)*1e-6, 1e-9 / (speed) \
    }

static const struct prices prices[MACHINES] = {
    [MACHINE_HOST] = {.within = PRICE(0.25, 0.03, 8),
                      .between = PRICE(3, 0.4, 10),
                      .term = 1e-9 / 16,
                      .slice_bytes = 64e3},
    /* A kernel never leaves its island, and one rank's few blocks cannot feed all the others. */
    [MACHINE_KERNEL] = {.within = PRICE(2, 0.15, 200),
                        .between = PRICE(2, 0.15, 200),
                        .term = 1e-9 / 50,
                        .slice_bytes = 64e3,
                        .readers_share_a_link = true},
    /* In an island, the GPU switches from process to process in each round. */
    [MACHINE_DOORBELL] = {.within = PRICE(200, 2, 300),
                          .between = PRICE(25, 4, 10),
                          .term = 1e-9 / 100,
                          .slice_bytes = 1e6},
};

static struct model model_of(const struct layout *layout, enum machine machine,
                             enum operation operation, size_t bytes)
{
    struct model model = {layout, &prices[machine], .block_bytes = (double)bytes};
    return operation_traits[operation] & SHARED_COUNTS ? model_of_parts(&model) : model;
}

static double seconds_of(const struct model *model, const struct method *method)
{
    return model->layout->size == 1 ? model_within(model, 0, 1) : method->seconds(model);
}

double cost_seconds(const struct layout *layout, enum machine machine, enum operation operation,
                    enum algorithm algorithm, size_t bytes)
{
    const struct method *method = method_find(operation, algorithm);
    if (!method)
        return INFINITY;
    struct model model = model_of(layout, machine, operation, bytes);
    return seconds_of(&model, method);
}

/* Prices are those of the slowest rank, and hide that an island's ranks share one memory. There the
 * algorithms that relay gain nothing, and only direct and split are sure to fuse. */
static bool is_candidate(const struct layout *layout, enum algorithm algorithm)
{
    return layout->islands > 1 || algorithm == ALGORITHM_DIRECT || algorithm == ALGORITHM_SPLIT;
}

/* Returns false if all that are strict enough cost infinitely much. */
static bool find_cheapest(const struct model *model, enum operation operation, enum rigour rigour,
                          enum algorithm *best)
{
    /* Every operation has direct, at every rigour. It takes ties, since it has the fewest rounds.
     */
    *best = ALGORITHM_DIRECT;
    double least = seconds_of(model, method_find(operation, *best));
    for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++) {
        if (!plan_exists(operation, algorithm, rigour) || !is_candidate(model->layout, algorithm))
            continue;
        double seconds = seconds_of(model, method_find(operation, algorithm));
        if (seconds < least) {
            *best = algorithm;
            least = seconds;
        }
    }
    return isfinite(least);
}

enum algorithm cost_choose(const struct layout *layout, enum machine machine,
                           enum operation operation, enum rigour rigour, size_t bytes)
{
    struct model model = model_of(layout, machine, operation, bytes);
    enum algorithm best;
    if (!find_cheapest(&model, operation, rigour, &best)) {
        model.any_peers = true;
        find_cheapest(&model, operation, rigour, &best);
    }
    return best;
}
