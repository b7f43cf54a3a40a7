/* The table of algorithms. A new one is a file that defines a method, and a line in the table.
 * Their costs speak of N ranks, a count of n bytes, and prices a for a round, m for a message, b
 * for a byte that is moved and r for a byte of a reduction's source. Two-level algorithms pay one
 * set of prices inside an island, and another between them. */
#ifndef RONDO_PLAN_ALGORITHMS_H
#define RONDO_PLAN_ALGORITHMS_H

#include "plan/builder.h"
#include "plan/model.h"

/* How one algorithm does one operation. */
struct method {
    struct bounds (*build)(struct builder *builder);
    double (*seconds)(const struct model *model); /* for two ranks or more */
};

/* NULL where the operation lacks the algorithm, or either is unknown. */
const struct method *method_find(enum operation operation, enum algorithm algorithm);

#endif
