/* What Rondo has found on this machine, and which paths it uses. rondo_query(3) lists the facts. */
#ifndef RONDO_QUERY_H
#define RONDO_QUERY_H

#include <rondo/comm.h>

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both are local, and write a string, cut off if it has no room. `comm` may be NULL for a fact
 * about the process. */
rondo_status rondo_query(rondo_comm *comm, const char *fact, char *text, size_t bytes);

/* How host-ordered messages reach a peer: "self", "shm", or as in "ucx tcp/eth0". */
rondo_status rondo_query_path(rondo_comm *comm, int peer, char *text, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
