/* Messages whose peer is late, has left or has died. */
#include "tests/messages/parcel.h"

#include <unistd.h>

static rondo_status receive_byte(const struct rank *self, int from)
{
    char byte;
    return rondo_recv(&byte, 1, RONDO_BYTE, from, 7, NULL, self->comm, rondo_now());
}

static void set_deadline(const struct rank *self)
{
    if (self->rank == 0)
        EXPECT_OK(rondo_comm_set(self->comm, "timeout", "0.3"));
}

static void both_receive(struct rank *self)
{
    set_deadline(self);
    struct parcel in;
    int index;
    parcel_receive(&in, self, SMALL, 1 - self->rank, self->rank);
    rank_barrier(self);
    EXPECT_STATUS(job_says("any") ? rondo_wait_any(&in.request, 1, &index)
                                  : rondo_wait(&in.request),
                  RONDO_ERROR_TIMEOUT);
    EXPECT_MESSAGE("from rank 1, tag 0");
    EXPECT_MESSAGE("waits in recv(%d bytes from rank 0, tag 1)", SMALL);
    guarded_free(&in.buffer);
    EXPECT_STATUS(rondo_send(NULL, 0, RONDO_BYTE, 0, 0, self->comm, rondo_now()),
                  RONDO_ERROR_TIMEOUT);
}

static void culprit_waits_in_message(struct rank *self)
{
    set_deadline(self);
    char byte = 0, all[2];
    rank_barrier(self);
    EXPECT_STATUS(self->rank ? receive_byte(self, 0)
                             : rondo_all_gather(&byte, all, 1, RONDO_BYTE, self->comm, rondo_now()),
                  RONDO_ERROR_TIMEOUT);
    EXPECT_MESSAGE("has not called it; it waits in recv");
}

static void deadline_despite_traffic(struct rank *self)
{
    set_deadline(self);
    if (self->rank == 0)
        EXPECT_STATUS(receive_byte(self, 1), RONDO_ERROR_TIMEOUT);
    while (self->rank == 1 && !rondo_send(NULL, 0, RONDO_BYTE, 0, 8, self->comm, rondo_now()))
        usleep(1000);
}

static void peer_leaves(struct rank *self)
{
    if (self->rank == 1) {
        rank_leave(self);
        return;
    }
    EXPECT_STATUS(job_says("send")
                      ? rondo_send_synchronous(NULL, 0, RONDO_BYTE, 1, 0, self->comm, rondo_now())
                      : receive_byte(self, 1),
                  RONDO_ERROR_PEER_LOST);
    EXPECT_MESSAGE("rank 1");
}

static void others_leave_in_turn(struct rank *self)
{
    if (self->rank == 0) {
        EXPECT_OK(receive_byte(self, RONDO_ANY_SOURCE));
        EXPECT_STATUS(receive_byte(self, RONDO_ANY_SOURCE), RONDO_ERROR_PEER_LOST);
        EXPECT_MESSAGE("every other rank");
        return;
    }
    if (self->rank == 2) {
        usleep(1200000); /* longer than it takes to give up on a rank that has left */
        send_now(self, 1, 0, 7);
    }
    rank_leave(self);
}

static void peer_dies(struct rank *self)
{
    struct parcel out;
    parcel_send(&out, self, MEDIUM, 1 - self->rank, 7, 0);
    EXPECT_OK(rondo_probe(1 - self->rank, 7, NULL, NULL, self->comm));
    gather_ranks(self->comm);
    rank_barrier(self);
    if (self->rank == 1)
        rank_die(self);
    EXPECT_STATUS(rondo_wait(&out.request), RONDO_ERROR_PEER_LOST);
    EXPECT_MESSAGE("rank 1");
    guarded_free(&out.buffer);
}

static void abort_ends_all(struct rank *self)
{
    struct parcel out, in;
    parcel_send(&out, self, MEDIUM, 1 - self->rank, 1, 0);
    parcel_receive(&in, self, SMALL, RONDO_ANY_SOURCE, 2);
    rank_barrier(self);
    if (self->rank == 1)
        EXPECT_OK(rondo_comm_abort(self->comm, "enough"));
    EXPECT_STATUS(rondo_probe(0, 3, NULL, NULL, self->comm), RONDO_ERROR_ABORTED);
    EXPECT_STATUS(rondo_wait(&out.request), RONDO_ERROR_ABORTED);
    EXPECT_STATUS(rondo_wait(&in.request), RONDO_ERROR_ABORTED);
    EXPECT_MESSAGE("enough");
    guarded_free(&out.buffer);
    guarded_free(&in.buffer);
}

static const struct test tests[] = {
    {"a timeout names the peer and what it waits in", both_receive,
     "2 threads; 2 processes any" UCX},
    {"a collective's timeout says that the culprit waits in a message", culprit_waits_in_message,
     "2 threads"},
    {"other messages do not put a deadline off", deadline_despite_traffic, "2 threads"},
    {"a message fails when its peer has left", peer_leaves, "2 threads send; 2 processes" UCX},
    {"a receive from any source fails only when all have left", others_leave_in_turn,
     "3 processes"},
    {"a send fails when its peer dies", peer_dies,
     "2 processes keep-going; 2 processes keep-going" UCX},
    {"an abort ends sends, receives and probes", abort_ends_all, EVERY_WAY("2")},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
