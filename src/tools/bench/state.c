/* The calls that the ranks make for the program's own ends. */
#include "tools/bench/state.h"

#include <stdio.h>

bool library_ok(rondo_status status)
{
    if (status)
        fprintf(stderr, "rondo-bench: %s: %s\n", rondo_status_name(status), rondo_last_error());
    return !status;
}

bool take_maximum(struct rank *self, double *value)
{
    if (!library_ok(
            rondo_all_gather(value, self->values, 1, RONDO_FLOAT64, self->trial.comm, rondo_now())))
        return false;
    for (int rank = 0; rank < self->trial.ranks; rank++)
        if (self->values[rank] > *value)
            *value = self->values[rank];
    return true;
}

bool meet(struct rank *self)
{
    double nothing = 0;
    return take_maximum(self, &nothing);
}
