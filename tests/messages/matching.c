/* Which message a receive or a probe gets, and what it is told of it. */
#include "tests/messages/parcel.h"

static const size_t sizes[] = {0, SMALL, MEDIUM};

static int next(const struct rank *self)
{
    return (self->rank + 1) % self->size;
}

static int previous(const struct rank *self)
{
    return (self->rank + self->size - 1) % self->size;
}

static void pass_on(struct rank *self, size_t bytes, size_t room, bool receive_first)
{
    struct parcel out, in;
    expect_context("%zu bytes into %zu", bytes, room);
    if (receive_first)
        parcel_receive(&in, self, room, previous(self), 3);
    parcel_send(&out, self, bytes, next(self), 3, (unsigned)bytes);
    if (!receive_first) {
        EXPECT_OK(rondo_probe(previous(self), 3, NULL, NULL, self->comm));
        parcel_receive(&in, self, room, previous(self), 3);
    }
    parcel_expect(&in, bytes, previous(self), 3, (unsigned)bytes);
    parcel_sent(&out);
}

static void every_size(struct rank *self)
{
    for (size_t power = 1; power <= 4 * MIB; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++)
            pass_on(self, bytes, bytes + bytes % 3, bytes % 2);
}

static void truncation(struct rank *self)
{
    for (int first = 0; first < 2; first++) {
        pass_on(self, SMALL, 0, first);
        pass_on(self, SMALL, SMALL - 1, first);
        pass_on(self, MEDIUM, 0, first);
        pass_on(self, MEDIUM, SMALL, first);
        pass_on(self, MEDIUM, MEDIUM - 1, first);
        EXPECT_MESSAGE("rank %d", previous(self));
    }
    EXPECT_OK(rondo_comm_status(self->comm));
    gather_ranks(self->comm);
}

static void order_and_tags(struct rank *self)
{
    static const struct {
        int tag, gets;
    } receives[] = {{2, 2}, {RONDO_ANY_TAG, 0}, {1, 1}, {2, 5}, {1, 4}, {RONDO_ANY_TAG, 3}};
    struct parcel out[6], in;
    for (int i = 0; i < 6; i++)
        parcel_send(&out[i], self, sizes[2 - i / 2], next(self), i % 3, (unsigned)i);
    for (int i = 0; i < 6; i++) {
        int gets = receives[i].gets;
        parcel_receive(&in, self, MEDIUM, i % 2 ? RONDO_ANY_SOURCE : previous(self),
                       receives[i].tag);
        parcel_expect(&in, sizes[2 - gets / 2], previous(self), gets % 3, (unsigned)gets);
    }
    for (int i = 0; i < 6; i++)
        parcel_sent(&out[i]);
}

static void first_posted_wins(struct rank *self)
{
    struct parcel in[4], out[4];
    for (int i = 0; i < 4; i++)
        parcel_receive(&in[i], self, SMALL, i % 3 ? previous(self) : RONDO_ANY_SOURCE,
                       i % 2 ? RONDO_ANY_TAG : INT32_MAX);
    rank_barrier(self);
    for (unsigned i = 0; i < 4; i++)
        parcel_send(&out[i], self, SMALL, next(self), INT32_MAX, i);
    for (unsigned i = 0; i < 4; i++) {
        parcel_expect(&in[i], SMALL, previous(self), INT32_MAX, i);
        parcel_sent(&out[i]);
    }
}

static void synchronous_send(struct rank *self)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct parcel out;
        parcel_fill(&out, self, sizes[i], 1);
        EXPECT_OK(rondo_send_synchronous(out.buffer.data, sizes[i], RONDO_BYTE, next(self), 1,
                                         self->comm, rondo_async(&out.request)));
        EXPECT_OK(rondo_probe(previous(self), 1, NULL, NULL, self->comm));
        expect_pending(&out.request);
        gather_ranks(self->comm);
        receive_now(self, sizes[i], previous(self), 1);
        parcel_sent(&out);
    }
}

static void cancelling(struct rank *self)
{
    struct parcel in, out;
    parcel_receive(&in, self, SMALL, RONDO_ANY_SOURCE, 1);
    EXPECT_OK(rondo_cancel(in.request));
    parcel_sent(&in);
    EXPECT(in.got.cancelled && in.got.bytes == 0);
    rank_barrier(self);

    parcel_send(&out, self, MEDIUM, next(self), 1, 9);
    EXPECT_REFUSED(rondo_cancel(out.request), "receive");
    EXPECT_OK(rondo_probe(previous(self), 1, NULL, NULL, self->comm));
    parcel_receive(&in, self, MEDIUM, previous(self), 1);
    EXPECT_OK(rondo_cancel(in.request));
    parcel_expect(&in, MEDIUM, previous(self), 1, 9);
    parcel_sent(&out);
}

static void matched_probe(struct rank *self)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct parcel out[2], in = {.buffer = guarded_new(sizes[i], 0)};
        rondo_matched *matched = (rondo_matched *)self;
        rondo_message seen;
        bool found = true;
        parcel_send(&out[0], self, sizes[i], next(self), 4, 77);
        parcel_send(&out[1], self, SMALL, next(self), 4, 4);
        EXPECT_OK(rondo_probe_matched(RONDO_ANY_SOURCE, 5, &found, &seen, &matched, self->comm));
        EXPECT(!found && !matched);
        while (!found)
            EXPECT_OK(rondo_probe(RONDO_ANY_SOURCE, RONDO_ANY_TAG, &found, &seen, self->comm));
        EXPECT(seen.source == previous(self) && seen.tag == 4 && seen.bytes == sizes[i]);
        EXPECT_OK(rondo_probe_matched(previous(self), 4, NULL, &seen, &matched, self->comm));
        receive_now(self, SMALL, previous(self), 4);
        EXPECT_OK(rondo_recv_matched(in.buffer.data, seen.count, RONDO_BYTE, &matched, &in.got,
                                     rondo_async(&in.request)));
        EXPECT(!matched);
        parcel_expect(&in, sizes[i], previous(self), 4, 77);
        parcel_sent(&out[0]);
        parcel_sent(&out[1]);
    }
}

static void counts_elements(struct rank *self)
{
    int32_t values[3] = {1, 2, 3};
    rondo_message got;
    EXPECT_OK(rondo_send(values, 10, RONDO_BYTE, 0, 0, self->comm, rondo_now()));
    EXPECT_OK(rondo_recv(values, 3, RONDO_INT32, 0, 0, &got, self->comm, rondo_now()));
    EXPECT(got.count == 2 && got.bytes == 10);
}

static void no_rank(struct rank *self)
{
    char byte = 7;
    rondo_message got;
    rondo_request *request;
    rondo_matched *matched;
    bool found;
    EXPECT_OK(rondo_send(&byte, 1, RONDO_BYTE, RONDO_NO_RANK, 0, self->comm, rondo_on_ring()));
    EXPECT_OK(rondo_recv(&byte, 1, RONDO_BYTE, RONDO_NO_RANK, 0, &got, self->comm,
                         rondo_async(&request)));
    EXPECT_OK(rondo_cancel(request));
    EXPECT_OK(rondo_wait(&request));
    EXPECT(got.source == RONDO_NO_RANK && got.count == 0 && !got.cancelled);
    EXPECT_OK(rondo_probe_matched(RONDO_NO_RANK, 0, &found, NULL, &matched, self->comm));
    EXPECT_OK(rondo_recv_matched(&byte, 1, RONDO_BYTE, &matched, NULL, rondo_now()));
    EXPECT(found && !matched && byte == 7);
}

static void bad_arguments(struct rank *self)
{
    char byte = 0;
    rondo_comm *comm = self->comm;
    rondo_matched *matched = NULL;
    rondo_when now = rondo_now(), ring = rondo_on_ring();
    EXPECT_REFUSED(rondo_send(&byte, 1, RONDO_BYTE, 1, 0, comm, now), "to");
    EXPECT_REFUSED(rondo_send(&byte, 1, RONDO_BYTE, RONDO_ANY_SOURCE, 0, comm, now), "to");
    EXPECT_REFUSED(rondo_send(&byte, 1, RONDO_BYTE, 0, RONDO_ANY_TAG, comm, now), "tag");
    EXPECT_REFUSED(rondo_send(NULL, 1, RONDO_BYTE, 0, 0, comm, now), "in");
    EXPECT_REFUSED(rondo_send(&byte, 1, RONDO_BYTE, 0, 0, NULL, now), "comm");
    EXPECT_REFUSED(rondo_send(&byte, 1, RONDO_BYTE, 0, 0, comm, rondo_persistent(NULL)), "request");
    EXPECT_REFUSED(rondo_send_synchronous(&byte, 1, RONDO_BYTE, 0, 0, comm, ring), "synchronous");
    EXPECT_REFUSED(rondo_recv(&byte, 1, RONDO_BYTE, -3, 0, NULL, comm, now), "from");
    EXPECT_REFUSED(rondo_recv(&byte, 1, RONDO_BYTE, 0, -2, NULL, comm, now), "tag");
    EXPECT_REFUSED(rondo_recv(&byte, 1, -5, 0, 0, NULL, comm, now), "type");
    EXPECT_REFUSED(rondo_recv(&byte, 1, RONDO_BYTE, 0, RONDO_ANY_TAG, NULL, comm, ring),
                   "wildcard");
    EXPECT_REFUSED(rondo_probe(1, 0, NULL, NULL, comm), "from");
    bool found = true;
    EXPECT_REFUSED(rondo_probe(1, 0, &found, NULL, comm), "from");
    EXPECT(!found);
    EXPECT_REFUSED(rondo_recv_matched(&byte, 1, RONDO_BYTE, &matched, NULL, now), "matched");
    EXPECT_REFUSED(rondo_cancel(NULL), "request");
    EXPECT_OK(rondo_comm_status(comm));
}

#define ALL "1 threads; " EVERY_WAY("2")

static const struct test tests[] = {
    {"sizes around each power of two arrive", every_size,
     ALL "; 2 threads" UCX "; 2 processes RONDO_DIRECT_COPY=0"},
    {"truncation fails only that receive, and writes nothing past it", truncation, ALL},
    {"a receive takes the earliest message with its tag", order_and_tags,
     "1 threads; " EVERY_WAY("3")},
    {"a message goes to the receive that was posted first", first_posted_wins, "1,3 threads"},
    {"a synchronous send waits for its receive, and not for a probe", synchronous_send, ALL},
    {"cancel ends a receive unless it has matched", cancelling, "1,2 threads"},
    {"a matched probe hides its message from other receives", matched_probe, ALL},
    {"a receive counts whole elements of its own type", counts_elements, "1 threads"},
    {"calls with no rank do nothing", no_rank, "1 threads"},
    {"bad arguments are refused by name", bad_arguments, "1 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
