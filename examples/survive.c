/* Loses a rank and finishes. Run it with: rondo-run -n 4 --keep-going ./survive
 *
 * The ranks share out the terms of a sum in each step. After a death the survivors shrink their
 * communicator, go back to the first step that any of them lacks, and share the terms out anew. */
#include <rondo.h>
#include <signal.h>
#include <stdio.h>

enum { STEPS = 10, TERMS = 1000, FATAL_STEP = 4 };

static int fail(void)
{
    fprintf(stderr, "%s\n", rondo_last_error());
    return 1;
}

static rondo_status run_step(rondo_comm *comm, int step, long *sum)
{
    long part = 0;
    for (int term = rondo_rank(comm); term < TERMS; term += rondo_size(comm))
        part += (long)step * term;
    return rondo_all_reduce(&part, sum, 1, RONDO_INT64, RONDO_SUM, comm, rondo_now());
}

/* Some ranks may have finished a step that failed on others. */
static rondo_status recover(rondo_comm **comm, int *step)
{
    rondo_comm *survivors;
    int reached = *step, first;
    rondo_status status = rondo_comm_shrink(*comm, NULL, 0, &survivors, rondo_now());
    if (status)
        return status;
    rondo_comm_free(comm);
    *comm = survivors;
    status = rondo_all_reduce(&reached, &first, 1, RONDO_INT32, RONDO_MIN, *comm, rondo_now());
    *step = status ? reached : first;
    return status;
}

int main(void)
{
    rondo_comm *comm;
    if (rondo_init(&comm))
        return fail();

    int doomed = rondo_rank(comm) == 1;
    long sums[STEPS], total = 0;
    for (int step = 0; step < STEPS;) {
        if (doomed && step == FATAL_STEP)
            raise(SIGKILL);
        rondo_status status = run_step(comm, step, &sums[step]);
        step += status == RONDO_OK;
        if (status == RONDO_ERROR_PEER_LOST && rondo_rank(comm) == 0)
            printf("%s\n", rondo_last_error());
        while (status == RONDO_ERROR_PEER_LOST)
            status = recover(&comm, &step);
        if (status)
            return fail();
    }

    for (int step = 0; step < STEPS; step++)
        total += sums[step];
    if (rondo_rank(comm) == 0)
        printf("%d ranks finished, with a total of %ld\n", rondo_size(comm), total);
    return rondo_finalize() ? fail() : 0;
}
