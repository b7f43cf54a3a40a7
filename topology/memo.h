/* Remembers the rings of the last few parties, since a program makes many like communicators. */
#ifndef RONDO_TOPOLOGY_MEMO_H
#define RONDO_TOPOLOGY_MEMO_H

#include "topology/rings.h"

/* Gives the visits that rings_lay would for that one id. The graph must never be freed. */
rondo_status memo_find_ring(const struct graph *graph, struct party party, int id,
                            struct visit *visits);

#endif
