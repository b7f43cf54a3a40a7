/* Listens, and keeps whoever connects at the door until it has shown the token. */
#ifndef RONDO_LAUNCH_ACCEPT_H
#define RONDO_LAUNCH_ACCEPT_H

#include "launch/connection.h"

rondo_status accept_listen_local(const struct card *self);

/* Adds the addresses and the port to the card. */
rondo_status accept_listen_tcp(struct card *self, const char *interface);
void accept_close(void);

/* A stranger's first frame has come. */
void accept_hello(struct connection *connection, const struct message *hello);

/* Lets in every process of this node that has connected by now. */
void accept_all_local(void);

void accept_tick(double now);

#endif
