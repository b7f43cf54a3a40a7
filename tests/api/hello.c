/* Joins whatever job it is in, checks one all-gather and prints its rank, for start.sh. */
#include "tests/api/gather.h"

#include <stdio.h>

int main(void)
{
    rondo_comm *world;
    rondo_status status = rondo_init(&world);
    if (status) {
        fprintf(stderr, "%s: %s\n", rondo_status_name(status), rondo_last_error());
        return 1;
    }
    expect_set_rank(rondo_rank(world));
    EXPECT_OK(gather_bytes(world, 100 * KIB, 1));
    printf("rank %d of %d\n", rondo_rank(world), rondo_size(world));
    EXPECT_OK(rondo_finalize());
    return 0;
}
