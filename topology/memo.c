/* Keeps the results of rings_lay, and forgets the oldest first. */
#include "topology/memo.h"

#include "base/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MEMOS = 16 };

struct memo {
    const struct graph *graph;
    struct party party; /* its vertices follow the visits */
    int rings;
    struct visit visits[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct memo *memos[MEMOS];
static int oldest;

static bool answers(const struct memo *memo, const struct graph *graph, struct party party, int id)
{
    return memo && memo->graph == graph && id < memo->rings && memo->party.count == party.count &&
           memo->party.among_nodes == party.among_nodes &&
           !memcmp(memo->party.vertices, party.vertices, party.count * sizeof(int));
}

static rondo_status make_memo(const struct graph *graph, struct party party, int rings,
                              struct memo **made)
{
    size_t visits = (size_t)rings * party.count, vertex_bytes = party.count * sizeof(int);
    struct memo *memo = malloc(sizeof *memo + visits * sizeof(struct visit) + vertex_bytes);
    if (!memo)
        return FAIL_NO_MEMORY("the ring's order");
    party.vertices = memcpy(memo->visits + visits, party.vertices, vertex_bytes);
    *memo = (struct memo){graph, party, rings};
    rondo_status status = rings_lay(graph, party, rings, memo->visits);
    if (status) {
        free(memo);
        return status;
    }
    free(memos[oldest]);
    memos[oldest] = *made = memo;
    oldest = (oldest + 1) % MEMOS;
    return RONDO_OK;
}

rondo_status memo_find_ring(const struct graph *graph, struct party party, int id,
                            struct visit *visits)
{
    struct memo *memo = NULL;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MEMOS && !memo; i++)
        if (answers(memos[i], graph, party, id))
            memo = memos[i];
    rondo_status status = memo ? RONDO_OK : make_memo(graph, party, id + 1, &memo);
    if (!status)
        memcpy(visits, memo->visits + (size_t)id * party.count, party.count * sizeof *visits);
    pthread_mutex_unlock(&lock);
    return status;
}
