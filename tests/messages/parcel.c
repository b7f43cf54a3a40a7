/* Sends, receives and checks parcels. */
#include "tests/messages/parcel.h"

#include <unistd.h>

void parcel_fill(struct parcel *parcel, const struct rank *self, size_t bytes, unsigned seed)
{
    *parcel = (struct parcel){.buffer = guarded_new(bytes, seed % 7)};
    pattern_fill(parcel->buffer.data, bytes, seed, self->rank);
}

void parcel_send(struct parcel *parcel, const struct rank *self, size_t bytes, int to, int tag,
                 unsigned seed)
{
    parcel_fill(parcel, self, bytes, seed);
    EXPECT_OK(rondo_send(parcel->buffer.data, bytes, RONDO_BYTE, to, tag, self->comm,
                         rondo_async(&parcel->request)));
}

void parcel_receive(struct parcel *parcel, const struct rank *self, size_t room, int from, int tag)
{
    *parcel = (struct parcel){.buffer = guarded_new(room, room % 5)};
    EXPECT_OK(rondo_recv(parcel->buffer.data, room, RONDO_BYTE, from, tag, &parcel->got, self->comm,
                         rondo_async(&parcel->request)));
}

void parcel_sent(struct parcel *parcel)
{
    EXPECT_OK(rondo_wait(&parcel->request));
    guarded_free(&parcel->buffer);
}

void parcel_expect(struct parcel *parcel, size_t bytes, int from, int tag, unsigned seed)
{
    size_t kept = min_size(bytes, parcel->buffer.bytes);
    EXPECT_STATUS(rondo_wait(&parcel->request), kept < bytes ? RONDO_ERROR_TRUNCATED : RONDO_OK);
    const rondo_message *got = &parcel->got;
    if (got->source != from || got->tag != tag || got->bytes != bytes || got->count != kept ||
        got->cancelled)
        FAIL("got %zu of %zu bytes from %d with tag %d, not %zu of %zu from %d with tag %d",
             got->count, got->bytes, got->source, got->tag, kept, bytes, from, tag);
    pattern_expect(parcel->buffer.data, kept, seed, from);
    guarded_free(&parcel->buffer);
}

void send_now(const struct rank *self, size_t bytes, int to, int tag)
{
    struct parcel parcel;
    parcel_fill(&parcel, self, bytes, (unsigned)tag);
    EXPECT_OK(rondo_send(parcel.buffer.data, bytes, RONDO_BYTE, to, tag, self->comm, rondo_now()));
    parcel_sent(&parcel);
}

void receive_now(const struct rank *self, size_t bytes, int from, int tag)
{
    struct parcel parcel = {.buffer = guarded_new(bytes, 0)};
    EXPECT_OK(rondo_recv(parcel.buffer.data, bytes, RONDO_BYTE, from, tag, &parcel.got, self->comm,
                         rondo_now()));
    parcel_expect(&parcel, bytes, from, tag, (unsigned)tag);
}

void expect_pending(rondo_request **request)
{
    for (int i = 0; i < 20; i++) {
        bool done;
        EXPECT_OK(rondo_test(request, &done));
        EXPECT(!done);
        usleep(500);
    }
}

void gather_ranks(rondo_comm *comm)
{
    int32_t mine = rondo_rank(comm), all[MOST_RANKS];
    EXPECT_OK(rondo_all_gather(&mine, all, 1, RONDO_INT32, comm, rondo_now()));
    for (int rank = 0; rank < rondo_size(comm); rank++)
        EXPECT(all[rank] == rank);
}
