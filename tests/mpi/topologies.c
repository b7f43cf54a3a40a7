/* Grids and graphs, and the collectives between neighbours. */
#include "tests/mpi/suite.h"

#include <string.h>

enum { BLOCK = 2, MOST_NEIGHBORS = 4 };
enum kind { ALL_GATHER, ALL_GATHER_V, ALL_TO_ALL, ALL_TO_ALL_V, ALL_TO_ALL_W, KINDS };

/* Who fills each block, and from which block of its own. */
struct neighborhood {
    MPI_Comm comm;
    int count, sources[MOST_NEIGHBORS], their_blocks[MOST_NEIGHBORS];
};

static void try_collective(const struct neighborhood *around, enum kind kind, enum form form)
{
    struct integers in, out;
    integers_open(&in, (rank + form) % 2);
    integers_open(&out, kind % 2);
    int counts[MOST_NEIGHBORS], places[MOST_NEIGHBORS];
    MPI_Aint from[MOST_NEIGHBORS], to[MOST_NEIGHBORS];
    MPI_Datatype in_types[MOST_NEIGHBORS], out_types[MOST_NEIGHBORS];
    for (int i = 0; i < around->count; i++) {
        counts[i] = BLOCK;
        places[i] = kind == ALL_GATHER || kind == ALL_TO_ALL ? i * BLOCK : i * (BLOCK + 1);
        from[i] = (MPI_Aint)sizeof(int) * places[i] * in.step;
        to[i] = (MPI_Aint)sizeof(int) * places[i] * out.step;
        in_types[i] = in.type;
        out_types[i] = out.type;
        integers_set(&in, places[i], BLOCK, 100 * rank + 10 * i);
        if (around->sources[i] != MPI_PROC_NULL)
            integers_expect(&out, places[i], BLOCK,
                            100 * around->sources[i] +
                                (kind >= ALL_TO_ALL ? 10 * around->their_blocks[i] : 0));
    }
    MPI_Comm comm = around->comm;
    if (kind == ALL_GATHER)
        IN_FORM(form, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, in.buffer, BLOCK, in.type,
                out.buffer, BLOCK, out.type, comm);
    else if (kind == ALL_GATHER_V)
        IN_FORM(form, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, in.buffer, BLOCK, in.type,
                out.buffer, counts, places, out.type, comm);
    else if (kind == ALL_TO_ALL)
        IN_FORM(form, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in.buffer, BLOCK, in.type,
                out.buffer, BLOCK, out.type, comm);
    else if (kind == ALL_TO_ALL_V)
        IN_FORM(form, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, in.buffer, counts, places,
                in.type, out.buffer, counts, places, out.type, comm);
    else
        IN_FORM(form, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, in.buffer, counts, from,
                in_types, out.buffer, counts, to, out_types, comm);
    EXPECT(integers_close(&in));
    EXPECT(integers_close(&out));
}

/* A receive of anything stands by, and must get none of it. It frees the communicator. */
static void try_collectives(struct neighborhood around)
{
    int stray, cancelled;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, around.comm, &request);
    for (int i = 0; i < KINDS * FORMS; i++)
        try_collective(&around, i % KINDS, i / KINDS);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled);
    MPI_Comm_free(&around.comm);
}

static void dimensions_are_balanced(void)
{
    int square[2] = {0}, cube[3] = {0, 7, 0}, many[4] = {0};
    MPI_Dims_create(18, 2, square);
    MPI_Dims_create(7 * 12, 3, cube);
    MPI_Dims_create(1 << 10, 4, many);
    EXPECT(square[0] == 6 && square[1] == 3 && !memcmp(cube, (int[]){4, 7, 3}, sizeof cube));
    EXPECT(!memcmp(many, (int[]){8, 8, 4, 4}, sizeof many));
}

static void a_grid_has_neighbors(void)
{
    MPI_Comm grid, line, copy;
    int dims[2], periods[2], coords[2], source, dest, found;
    MPI_Cart_create(WORLD, 2, (int[]){1, size}, (int[]){false, true}, false, &grid);
    MPI_Cart_get(grid, 2, dims, periods, coords);
    EXPECT(dims[1] == size && !periods[0] && periods[1] && coords[0] == 0 && coords[1] == rank);
    MPI_Cart_rank(grid, (int[]){0, rank - 1}, &found);
    MPI_Cart_shift(grid, 1, size + 1, &source, &dest);
    EXPECT(found == previous && source == previous && dest == next);
    MPI_Cart_sub(grid, (int[]){true, false}, &line);
    MPI_Cart_shift(line, 0, 1, &source, &dest);
    MPI_Comm_size(line, &found);
    EXPECT(found == 1 && source == MPI_PROC_NULL && dest == MPI_PROC_NULL);
    MPI_Comm_free(&line);
    MPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    try_collectives((struct neighborhood){
        copy, 4, {MPI_PROC_NULL, MPI_PROC_NULL, previous, next}, {0, 0, 3, 2}});
}

/* A star with rank 0 at its middle, which leaves out the ranks beyond 2. */
static void a_graph_has_neighbors(void)
{
    if (size < 3)
        return;
    MPI_Comm star;
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, false, &star);
    if (!EXPECT((star == MPI_COMM_NULL) == (rank > 2)) || rank > 2)
        return;
    int kind, nodes, edges, neighbors[2], degree = UNSET;
    MPI_Topo_test(star, &kind);
    MPI_Graphdims_get(star, &nodes, &edges);
    MPI_Graph_neighbors(star, 0, 2, neighbors);
    EXPECT(kind == MPI_GRAPH && nodes == 3 && edges == 4 && neighbors[0] == 2 && neighbors[1] == 1);
    EXPECT(!MPI_Graph_neighbors_count(star, rank, &degree) && degree == (rank ? 1 : 2));
    try_collectives(rank ? (struct neighborhood){star, 1, {0}, {2 - rank}}
                         : (struct neighborhood){star, 2, {2, 1}, {0, 0}});
}

/* A ring. First each rank names its own edges, and then rank 0 names them all. */
static void a_distributed_graph_has_neighbors(void)
{
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &previous, 1, &next, &rank, MPI_INFO_NULL,
                                   false, &ring);
    try_collectives((struct neighborhood){ring, 1, {previous}, {0}});
    int sources[MOST_RANKS], ones[MOST_RANKS], destinations[MOST_RANKS], found[4];
    int weighted = false;
    for (int i = 0; i < size; i++) {
        sources[i] = i;
        ones[i] = 1;
        destinations[i] = (i + 1) % size;
    }
    MPI_Dist_graph_create(WORLD, rank ? 0 : size, sources, ones, destinations, sources,
                          MPI_INFO_NULL, false, &ring);
    MPI_Dist_graph_neighbors_count(ring, &found[0], &found[1], &weighted);
    EXPECT(found[0] == 1 && found[1] == 1 && weighted);
    MPI_Dist_graph_neighbors(ring, 1, &found[0], &found[1], 1, &found[2], &found[3]);
    EXPECT(!memcmp(found, (int[]){previous, previous, next, rank}, sizeof found));
    MPI_Comm_free(&ring);
}

const struct test topology_tests[] = {
    {"a grid's dimensions are balanced", dimensions_are_balanced, false},
    {"a grid's neighbours exchange blocks", a_grid_has_neighbors, true},
    {"a graph's do", a_graph_has_neighbors, false},
    {"a distributed graph's do", a_distributed_graph_has_neighbors, false},
    {0},
};
