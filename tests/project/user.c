/* A user's program, in what C and C++ have in common. install.sh builds it both ways. */
#include <rondo.h>

#include <stdint.h>
#include <stdio.h>

enum { MOST_RANKS = 8 };

static rondo_status print_squares(rondo_comm *world)
{
    int32_t number = rondo_rank(world) + 1, square = number * number, squares[MOST_RANKS] = {0};
    rondo_status status = rondo_all_gather(&square, squares, 1, RONDO_INT32, world, rondo_now());
    if (rondo_rank(world) == 0)
        for (int rank = 0; rank < rondo_size(world); rank++)
            printf("%d;", squares[rank]);
    return status;
}

int main(void)
{
    rondo_comm *world;
    if (rondo_init(&world) != RONDO_OK || rondo_size(world) > MOST_RANKS ||
        print_squares(world) != RONDO_OK || rondo_finalize() != RONDO_OK) {
        fprintf(stderr, "%s\n", rondo_last_error());
        return 1;
    }
    return 0;
}
