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
    [MACHINE_HOST] = {.within = PRICE(0.25, 0.03, 8), .between = PRICE(3, 0.4, 10)},
    /* A kernel never leaves its island. */
    [MACHINE_KERNEL] = {.within = PRICE(2, 0.15, 200), .between = PRICE(2, 0.15, 200)},
    /* In an island, the GPU switches from process to process in each round. */
    [MACHINE_DOORBELL] = {.within = PRICE(200, 2, 300), .between = PRICE(25, 4, 10)},
};

double cost_seconds(const struct layout *layout, enum machine machine, enum operation operation,
                    enum algorithm algorithm, size_t bytes)
{
    const struct method *method = method_find(operation, algorithm);
    if (!method)
        return INFINITY;
    struct model model = {layout, &prices[machine], (double)bytes};
    return layout->size == 1 ? model_within(&model, 0, 1) : method->seconds(&model);
}

enum algorithm cost_choose(const struct layout *layout, enum machine machine,
                           enum operation operation, size_t bytes)
{
    /* Direct takes ties, since in an island it needs no edges. */
    enum algorithm best = ALGORITHM_DIRECT;
    double least = cost_seconds(layout, machine, operation, best, bytes);
    for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++) {
        double seconds = cost_seconds(layout, machine, operation, algorithm, bytes);
        if (seconds < least) {
            best = algorithm;
            least = seconds;
        }
    }
    return best;
}
