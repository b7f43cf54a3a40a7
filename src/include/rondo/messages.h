/* Messages from one rank to another. */
#ifndef RONDO_MESSAGES_H
#define RONDO_MESSAGES_H

#include <rondo/comm.h>
#include <rondo/types.h>
#include <rondo/when.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RONDO_ANY_SOURCE = -1,
    RONDO_NO_RANK = -2, /* as a peer: the call does nothing, and is done at once */
    RONDO_ANY_TAG = -1  /* a tag is otherwise 0 or more */
};

/* What a receive or a probe found. */
typedef struct {
    int source, tag;
    size_t count; /* whole elements of the receive's type; for a probe, bytes */
    size_t bytes; /* of the message, even one that was truncated */
    bool cancelled;
    size_t reserved[4];
} rondo_message;

/* Host-ordered messages match by source and tag, as bytes, and those between two ranks keep their
 * order. `got` may be NULL, and is filled in by the time the receive is done. Stream-ordered ones
 * match in the order posted, take no wildcard, and must agree in tag and size. */
rondo_status rondo_send(const void *in, size_t count, rondo_type type, int to, int tag,
                        rondo_comm *comm, rondo_when when);
rondo_status rondo_recv(void *out, size_t count, rondo_type type, int from, int tag,
                        rondo_message *got, rondo_comm *comm, rondo_when when);

/* A host-ordered send that is done only once a receive has matched it. */
rondo_status rondo_send_synchronous(const void *in, size_t count, rondo_type type, int to, int tag,
                                    rondo_comm *comm, rondo_when when);

/* Looks for a message without receiving it. With `found` NULL it waits for one. */
rondo_status rondo_probe(int from, int tag, bool *found, rondo_message *got, rondo_comm *comm);

/* The same, but no other receive or probe can match the message afterwards. Receiving it, now or
 * async, sets the handle to NULL. */
typedef struct rondo_matched rondo_matched;
rondo_status rondo_probe_matched(int from, int tag, bool *found, rondo_message *got,
                                 rondo_matched **matched, rondo_comm *comm);
rondo_status rondo_recv_matched(void *out, size_t count, rondo_type type, rondo_matched **matched,
                                rondo_message *got, rondo_when when);

/* Ends a receive that no message has matched, with `cancelled` set. It must still be waited for. */
rondo_status rondo_cancel(rondo_request *request);

#ifdef __cplusplus
}
#endif

#endif
