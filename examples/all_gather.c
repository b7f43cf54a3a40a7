/* Every rank learns every rank's square. Run it with: rondo-run -n 4 ./all_gather */
#include <rondo.h>
#include <stdio.h>

static int fail(void)
{
    fprintf(stderr, "%s\n", rondo_last_error());
    return 1;
}

int main(void)
{
    rondo_comm *world;
    if (rondo_init(&world))
        return fail();

    int rank = rondo_rank(world), size = rondo_size(world);
    int square = rank * rank, squares[size];
    if (rondo_all_gather(&square, squares, 1, RONDO_INT32, world, rondo_now()))
        return fail();

    for (int i = 0; rank == 0 && i < size; i++)
        printf("rank %d sent %d\n", i, squares[i]);
    return rondo_finalize() ? fail() : 0;
}
