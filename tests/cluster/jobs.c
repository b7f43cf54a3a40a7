/* The jobs that cluster.sh runs on the nodes of a Slurm cluster. See `launch` for their words. */
#include "base/clock.h"
#include "tests/api/gather.h"
#include "tests/cluster/usage.h"
#include "tests/device/cpu_device.h"
#include "tests/support/forbid.h"
#include "tests/support/pattern.h"
#include "tests/support/random.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* Beyond the data: TCP's headers and acknowledgements, and UCX's and Rondo's. */
static const double OVERHEAD = 1.08;

/* Enough that UCX would spread it over all the interfaces that it may use. */
#define TELLING_BYTES (2 * MIB)

/* What a communicator may keep for a rank that it never talks to: numbers and steps, no buffer. */
enum { BYTES_FOR_STRANGER = 1024 };

/* The node of a rank, by the words of $LAYOUT. */
static int node_of(int rank)
{
    const char *layout = getenv("LAYOUT");
    EXPECT(layout);
    const char *nodes = strchr(layout, ':');
    if (nodes)
        return rank % (int)strtol(nodes + 1, NULL, 10);
    for (int node = 0;; node++) {
        char *end;
        if ((rank -= (int)strtol(layout, &end, 10)) < 0)
            return node;
        layout = end + 1;
    }
}

static void expect_layout(const struct rank *self)
{
    int before = 0, together = 0;
    for (int rank = 0; rank < self->size; rank++) {
        together += node_of(rank) == node_of(self->rank);
        before += node_of(rank) == node_of(self->rank) && rank < self->rank;
    }
    EXPECT(rondo_local_size(self->comm) == together);
    EXPECT(rondo_local_rank(self->comm) == before);
}

static void sum(rondo_comm *comm, size_t count)
{
    size_t size = (size_t)rondo_size(comm);
    uint64_t *vector = malloc(count * sizeof *vector), ranks = 0;
    EXPECT(vector);
    for (size_t i = 0; i < count; i++)
        vector[i] = i * (uint64_t)(rondo_rank(comm) + 1);
    EXPECT_OK(rondo_all_reduce(vector, vector, count, RONDO_UINT64, RONDO_SUM, comm, rondo_now()));
    for (size_t rank = 0; rank < size; rank++)
        ranks += rank + 1;
    for (size_t i = 0; i < count; i++)
        EXPECT(vector[i] == i * ranks);
    free(vector);
}

static void random_calls(struct rank *self)
{
    expect_layout(self);
    random_test(self, &host_memory, getenv("TEST_THOROUGH") ? CASES_IN_DECK : 0);
}

/* The sizes take every tier of each transport. */
static void plain_calls(struct rank *self)
{
    expect_layout(self);
    for (size_t bytes = 8; bytes <= 4 * MIB; bytes *= 8) {
        EXPECT_OK(gather_bytes(self->comm, bytes, (unsigned)bytes));
        sum(self->comm, bytes / 4);
    }
}

static struct traffic traffic_so_far(const struct rank *self, const char *interface)
{
    rank_barrier(self);
    struct traffic traffic = usage_traffic(interface);
    rank_barrier(self);
    return traffic;
}

static void expect_bytes(const char *what, size_t bytes, double least, double most)
{
    printf("%s: %zu bytes\n", what, bytes);
    if ((double)bytes < least || (double)bytes > most)
        FAIL("%s: %zu bytes, and not from %.0f to %.0f", what, bytes, least, most);
}

static void count_all_gather(struct rank *self)
{
    EXPECT_OK(gather_bytes(self->comm, 64 * KIB, 0)); /* connects */
    for (size_t block = 64 * KIB; block <= MIB; block *= 16) {
        double foreign = (double)block * (self->size - rondo_local_size(self->comm));
        struct traffic before = traffic_so_far(self, "eth0");
        EXPECT_OK(gather_bytes(self->comm, block, 1));
        expect_bytes("into the node", traffic_so_far(self, "eth0").received - before.received,
                     foreign, foreign * OVERHEAD);
    }
}

static void count_all_reduce(struct rank *self)
{
    const size_t bytes = 16 * MIB;
    struct traffic before = traffic_so_far(self, "eth0");
    sum(self->comm, bytes / sizeof(uint64_t));
    expect_bytes("out of the node", traffic_so_far(self, "eth0").sent - before.sent,
                 (double)bytes / 2, 2.0 * (double)bytes);
}

static void count_bytes(struct rank *self)
{
    count_all_gather(self);
    count_all_reduce(self);
}

static void pass_on(rondo_comm *comm)
{
    const size_t bytes = TELLING_BYTES;
    int rank = rondo_rank(comm), size = rondo_size(comm);
    char *buffer = calloc(2, bytes);
    EXPECT(buffer);
    EXPECT_OK(rondo_group_begin());
    EXPECT_OK(rondo_send(buffer, bytes, RONDO_BYTE, (rank + 1) % size, 0, comm, rondo_now()));
    EXPECT_OK(rondo_recv(buffer + bytes, bytes, RONDO_BYTE, (rank + size - 1) % size, 0, NULL, comm,
                         rondo_now()));
    EXPECT_OK(rondo_group_end());
    free(buffer);
}

static void gather_on_host(rondo_comm *comm)
{
    EXPECT_OK(gather_bytes(comm, TELLING_BYTES, 0));
}

static void gather_persistently(rondo_comm *comm)
{
    struct gather gather = {.count = TELLING_BYTES};
    rondo_request *request;
    EXPECT_OK(gather_start(&gather, comm, rondo_persistent(&request)));
    EXPECT_OK(rondo_start(request));
    EXPECT_OK(rondo_wait(&request));
    EXPECT_OK(rondo_request_free(&request));
    gather_finish(&gather);
}

static void gather_on_stream(rondo_comm *comm)
{
    size_t size = (size_t)rondo_size(comm), rank = (size_t)rondo_rank(comm);
    unsigned char *blocks = cpu_allocate(0, size * TELLING_BYTES);
    pattern_fill(blocks + rank * TELLING_BYTES, TELLING_BYTES, 0, (int)rank);
    EXPECT_OK(rondo_all_gather(blocks + rank * TELLING_BYTES, blocks, TELLING_BYTES, RONDO_BYTE,
                               comm, rondo_on_ring()));
    EXPECT_OK(rondo_comm_sync(comm));
    for (size_t from = 0; from < size; from++)
        pattern_expect(blocks + from * TELLING_BYTES, TELLING_BYTES, 0, (int)from);
    cpu_free(blocks);
}

/* Prints which of the node's two interfaces the call's data leaves by. */
static void show_way(const struct rank *self, const char *name, void (*call)(rondo_comm *),
                     rondo_comm *comm)
{
    size_t first = traffic_so_far(self, "eth0").sent, second = traffic_so_far(self, "eth1").sent;
    call(comm);
    bool by_first = traffic_so_far(self, "eth0").sent - first > TELLING_BYTES / 16;
    bool by_second = traffic_so_far(self, "eth1").sent - second > TELLING_BYTES / 16;
    printf("way of %s:%s%s\n", name, by_first ? " eth0" : "", by_second ? " eth1" : "");
}

static void show_ways_of_rings(struct rank *self)
{
    rondo_comm *rings[2] = {self->comm};
    EXPECT_OK(rondo_ring_create(self->comm, 1, NULL, 0, &rings[1], rondo_now()));
    for (int id = 0; id < 2; id++) {
        const char *name = id ? "ring 1" : "ring 0";
        show_way(self, name, gather_on_host, rings[id]);
        show_way(self, name, pass_on, rings[id]);
        show_way(self, name, gather_persistently, rings[id]);
        EXPECT_OK(rondo_comm_attach(rings[id], 0));
        show_way(self, name, gather_on_stream, rings[id]);
    }
}

/* CPU devices are nowhere in the machine, so another file stands in for what GPUs would change. */
static void show_ways_after_attachment(struct rank *self)
{
    rondo_comm *talked;
    EXPECT_OK(rondo_ring_create(self->comm, 2, NULL, 0, &talked, rondo_now()));
    show_way(self, "before", pass_on, talked);
    rondo_comm *comms[] = {self->comm, talked};
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        show_way(self, "before", gather_on_host, comms[i]);
        EXPECT_OK(rondo_comm_set(comms[i], "topology", getenv("LATER_TOPOLOGY")));
        EXPECT_OK(rondo_comm_attach(comms[i], 0));
        show_way(self, "after", gather_on_host, comms[i]);
        show_way(self, "after", gather_on_stream, comms[i]);
    }
    show_way(self, "after", pass_on, self->comm);
    show_way(self, "before", pass_on, talked);
}

static struct connections connections_so_far(const struct rank *self)
{
    rank_barrier(self);
    struct connections connections = usage_connections();
    rank_barrier(self);
    return connections;
}

/* The heap that a communicator of consecutive ranks takes, once its ring has been used. */
static long heap_for_ring(const struct rank *self, int size)
{
    int ranks[MOST_RANKS];
    for (int i = 0; i < size; i++)
        ranks[i] = self->rank / size * size + i;
    rondo_comm *ring;
    rank_barrier(self);
    size_t before = usage_heap();
    rank_barrier(self);
    EXPECT_OK(rondo_ring_create(self->comm, RONDO_NO_RING, ranks, size, &ring, rondo_now()));
    EXPECT_OK(rondo_comm_set(ring, "algorithm", "ring"));
    EXPECT_OK(gather_bytes(ring, 8, 0));
    rank_barrier(self);
    return (long)(usage_heap() - before);
}

/* For each further rank. The first round makes the connections, which later rings share. */
static long heap_for_more_ranks(const struct rank *self)
{
    int few = self->size / 4;
    long more = 0;
    for (int round = 0; round < 2; round++) {
        more = -heap_for_ring(self, few);
        more += heap_for_ring(self, self->size);
    }
    return more / (self->size - few);
}

/* A pool of UCX's may happen to grow on a few ranks. */
static void expect_mostly_within(const struct rank *self, long value, long limit)
{
    long values[MOST_RANKS];
    int beyond = 0;
    rank_exchange(self, value, values);
    for (int rank = 0; rank < self->size; rank++)
        beyond += values[rank] > limit;
    EXPECT(beyond < self->size / 2);
}

static void exchange_directly(const struct rank *self)
{
    int in[MOST_RANKS], out[MOST_RANKS];
    for (int rank = 0; rank < self->size; rank++)
        in[rank] = self->rank * MOST_RANKS + rank;
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "direct"));
    EXPECT_OK(rondo_all_to_all(in, out, 1, RONDO_INT32, self->comm, rondo_now()));
    for (int rank = 0; rank < self->size; rank++)
        EXPECT(out[rank] == rank * MOST_RANKS + self->rank);
}

static void call_with_default_plans(const struct rank *self)
{
    EXPECT_OK(rondo_barrier(self->comm, rondo_now()));
    for (size_t count = 1; count <= 4 * KIB; count *= 64) {
        EXPECT_OK(gather_bytes(self->comm, count, 0));
        sum(self->comm, count * 16);
    }
}

/* The others wait for long enough to wonder why. */
static void gather_with_late_rank(const struct rank *self)
{
    if (self->rank == self->size / 3)
        clock_sleep(1.5);
    EXPECT_OK(gather_bytes(self->comm, 8, 0));
}

static void count_connections(struct rank *self)
{
    int doublings = 0, neighbours = rondo_local_size(self->comm);
    while (1 << doublings < self->size)
        doublings++;
    expect_layout(self);
    struct connections set_up = connections_so_far(self);
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "ring"));
    gather_with_late_rank(self);
    struct connections ring = connections_so_far(self);
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "auto"));
    call_with_default_plans(self);
    int usual = connections_so_far(self).ucx;
    exchange_directly(self);
    int all = connections_so_far(self).ucx;
    long heap = heap_for_more_ranks(self);
    printf("rank %d: control %d; ucx: ring %d, default plans %d, all-to-all %d; %ld bytes a rank\n",
           self->rank, set_up.others, ring.ucx, usual, all, heap);
    fflush(stdout);
    EXPECT(set_up.others <= 2 * doublings + neighbours);
    EXPECT(ring.others == set_up.others);
    EXPECT(set_up.ucx == 0);
    EXPECT(ring.ucx <= 2);
    EXPECT(usual <= 3 * doublings);
    EXPECT(all >= self->size - neighbours);
    expect_mostly_within(self, heap, BYTES_FOR_STRANGER);
}

static void lose_rank(struct rank *self)
{
    if (self->rank == self->size - 1)
        rank_die(self);
    EXPECT_STATUS(gather_bytes(self->comm, MIB, 0), RONDO_ERROR_PEER_LOST);
    EXPECT_MESSAGE("rank %d", self->size - 1);
    EXPECT_MESSAGE("node%d", node_of(self->size - 1) + 1);
}

/* Twenty cases have every operation. The plain loops of 64 ranks would take minutes for more. */
static const struct test tests[] = {
    {"random", random_calls,
     "8 processes LAYOUT=4+4; 7 processes LAYOUT=5+1+1; 15 processes LAYOUT=7+8; "
     "7 processes LAYOUT=cyclic:3; 6 processes LAYOUT=mpirun:2; "
     "64 processes TEST_CASES=20 LAYOUT=8+8+8+8+8+8+8+8"},
    {"bytes", count_bytes, "7 processes LAYOUT=5+1+1; 9 processes LAYOUT=cyclic:3"},
    {"connections", count_connections, "64 processes LAYOUT=8+8+8+8+8+8+8+8 " USAGE_UCX_PORTS},
    {"death", lose_rank, "4 processes LAYOUT=3+1 keep-going"},
    {"plain", plain_calls, "4 processes LAYOUT=2+2"},
    {"rings", show_ways_of_rings, "2 processes LAYOUT=1+1"},
    {"attachment", show_ways_after_attachment, "2 processes LAYOUT=1+1"},
};

int main(int argc, char **argv)
{
    const char *container = getenv("CONTAINER");
    if (container && strcmp(container, "seccomp") == 0)
        EXPECT(forbid_system_call(SYS_process_vm_readv, EPERM));
    cpu_device_choose();
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
