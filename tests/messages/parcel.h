/* Messages that hold a pattern, in buffers with guards. */
#ifndef RONDO_TESTS_MESSAGES_PARCEL_H
#define RONDO_TESTS_MESSAGES_PARCEL_H

#include "tests/support/guarded.h"
#include "tests/support/ranks.h"

/* The jobs that cover each way between two ranks. */
#define EVERY_WAY(ranks) ranks " threads; " ranks " processes; " ranks " processes" UCX

/* One size that goes whole, one that is lent, and one that takes many pieces. */
enum { SMALL = 24, MEDIUM = 300001, LARGE = 9000001 };

/* A message under way. It must stay where it is. */
struct parcel {
    struct guarded buffer;
    rondo_message got;
    rondo_request *request;
};

/* The pattern depends on the seed and the sender. */
void parcel_fill(struct parcel *parcel, const struct rank *self, size_t bytes, unsigned seed);
void parcel_send(struct parcel *parcel, const struct rank *self, size_t bytes, int to, int tag,
                 unsigned seed);
void parcel_receive(struct parcel *parcel, const struct rank *self, size_t room, int from, int tag);

/* Both wait for it, and free it. A message longer than the room must have been truncated. */
void parcel_sent(struct parcel *parcel);
void parcel_expect(struct parcel *parcel, size_t bytes, int from, int tag, unsigned seed);

/* Blocking calls, whose seed is the tag. */
void send_now(const struct rank *self, size_t bytes, int to, int tag);
void receive_now(const struct rank *self, size_t bytes, int from, int tag);

/* Tests it for a while, in which it must not end. */
void expect_pending(rondo_request **request);

/* A collective that all ranks must reach. */
void gather_ranks(rondo_comm *comm);

#endif
