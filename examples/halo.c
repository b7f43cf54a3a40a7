/* Finds the steady heat in a plate by Jacobi's method. Each rank holds a strip of rows, and works
 * on its interior while the rows at its edges travel. Run it with: rondo-run -n 4 ./halo */
#include <err.h>
#include <math.h>
#include <rondo.h>
#include <stdio.h>
#include <string.h>

/* The points inside the border. Ranks agree on whether to stop only once in a while. */
enum { ROWS = 14, COLUMNS = 10, SWEEPS_BETWEEN_CHECKS = 20 };
enum { MESSAGES = 4, TAG = 0 };
static const double tolerance = 1e-7;

typedef double row[COLUMNS + 2];

static void check(rondo_status status)
{
    if (status)
        errx(1, "%s", rondo_last_error());
}

/* Rows 1 to `rows` are ours. Rows 0 and `rows` + 1 are the halo: a neighbour's, or the border. The
 * border is held at y * x, and the inside starts cold. */
static void start_cold(row *strip, int first, int rows)
{
    for (int i = 0; i <= rows + 1; i++)
        for (int x = 0, y = first + i; x <= COLUMNS + 1; x++)
            strip[i][x] = y == ROWS + 1 || x == COLUMNS + 1 ? y * x : 0;
}

/* A message to or from RONDO_NO_RANK does nothing, which leaves the border as it is. */
static void set_up_exchange(row *strip, int rows, rondo_comm *comm, rondo_request **requests)
{
    int rank = rondo_rank(comm), count = COLUMNS + 2;
    int above = rank > 0 ? rank - 1 : RONDO_NO_RANK;
    int below = rank < rondo_size(comm) - 1 ? rank + 1 : RONDO_NO_RANK;
    check(rondo_recv(strip[0], count, RONDO_FLOAT64, above, TAG, NULL, comm,
                     rondo_persistent(&requests[0])));
    check(rondo_recv(strip[rows + 1], count, RONDO_FLOAT64, below, TAG, NULL, comm,
                     rondo_persistent(&requests[1])));
    check(rondo_send(strip[1], count, RONDO_FLOAT64, above, TAG, comm,
                     rondo_persistent(&requests[2])));
    check(rondo_send(strip[rows], count, RONDO_FLOAT64, below, TAG, comm,
                     rondo_persistent(&requests[3])));
}

/* Each point becomes the mean of its neighbours. Gives the largest change. */
static double relax(row *strip, row *next, int i)
{
    double change = 0;
    for (int x = 1; x <= COLUMNS; x++) {
        next[i][x] = (strip[i - 1][x] + strip[i + 1][x] + strip[i][x - 1] + strip[i][x + 1]) / 4;
        change = fmax(change, fabs(next[i][x] - strip[i][x]));
    }
    return change;
}

static double sweep(row *strip, row *next, int rows, rondo_request **requests)
{
    for (int i = 0; i < MESSAGES; i++)
        check(rondo_start(requests[i]));
    double change = 0;
    for (int i = 2; i < rows; i++)
        change = fmax(change, relax(strip, next, i));

    /* Only the first row and the last need the halo. */
    check(rondo_wait_all(requests, MESSAGES, NULL));
    change = fmax(change, relax(strip, next, 1));
    change = fmax(change, relax(strip, next, rows));
    memcpy(strip[1], next[1], rows * sizeof(row));
    return change;
}

/* Gives the number of sweeps. */
static int solve(row *strip, int rows, rondo_comm *comm)
{
    row next[rows + 2];
    memcpy(next, strip, sizeof next);
    rondo_request *requests[MESSAGES];
    set_up_exchange(strip, rows, comm, requests);

    int sweeps = 0;
    double residual;
    do {
        for (int i = 0; i < SWEEPS_BETWEEN_CHECKS; i++, sweeps++)
            residual = sweep(strip, next, rows, requests);
        check(
            rondo_all_reduce(&residual, &residual, 1, RONDO_FLOAT64, RONDO_MAX, comm, rondo_now()));
    } while (residual > tolerance);

    for (int i = 0; i < MESSAGES; i++)
        check(rondo_request_free(&requests[i]));
    return sweeps;
}

static int rows_before(int rank, int size)
{
    return ROWS * rank / size;
}

static void print_plate(row *strip, rondo_comm *comm)
{
    int rank = rondo_rank(comm), size = rondo_size(comm);
    size_t counts[ROWS];
    for (int i = 0; i < size; i++)
        counts[i] = (size_t)(rows_before(i + 1, size) - rows_before(i, size)) * (COLUMNS + 2);
    row plate[ROWS];
    check(rondo_gather_v(strip[1], counts[rank], plate, counts, NULL, RONDO_FLOAT64, 0, comm,
                         rondo_now()));
    for (int i = 0; rank == 0 && i < ROWS; i++)
        for (int x = 1; x <= COLUMNS; x++)
            printf("%12.8f%c", plate[i][x], x < COLUMNS ? ' ' : '\n');
}

int main(void)
{
    rondo_comm *world;
    check(rondo_init(&world));
    int rank = rondo_rank(world), size = rondo_size(world);
    if (size > ROWS)
        errx(1, "%d ranks are too many for %d rows", size, ROWS);

    int first = rows_before(rank, size), rows = rows_before(rank + 1, size) - first;
    row strip[rows + 2];
    start_cold(strip, first, rows);
    int sweeps = solve(strip, rows, world);
    if (rank == 0)
        printf("steady after %d sweeps\n", sweeps);
    print_plate(strip, world);
    check(rondo_finalize());
    return 0;
}
