/* What a rondo_id holds: the way to the process that made it, and the token of one meeting there.
 */
#ifndef RONDO_LAUNCH_ID_H
#define RONDO_LAUNCH_ID_H

#include "launch/channel.h"

#include <rondo/comm.h>

struct meeting_token {
    uint64_t words[2];
};

/* Draws a new token. The channel must be listening on the network. */
rondo_status id_make(rondo_id *id, struct meeting_token *token);

/* It refuses bytes that id_make did not write. The card's host may be cut short. */
rondo_status id_read(const rondo_id *id, struct card *maker, struct meeting_token *token);

#endif
