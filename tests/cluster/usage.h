/* What a rank and its node have used, as the system counts it. */
#ifndef RONDO_TESTS_CLUSTER_USAGE_H
#define RONDO_TESTS_CLUSTER_USAGE_H

#include <stddef.h>

struct traffic {
    size_t received, sent;
};

/* The bytes that have passed one of this node's interfaces, headers included. */
struct traffic usage_traffic(const char *interface);

/* A job that counts connections gives UCX these ports. */
#define USAGE_UCX_PORTS "UCX_TCP_PORT_RANGE=7000-7099"
enum { FIRST_UCX_PORT = 7000, LAST_UCX_PORT = 7099 };

/* This process's connected sockets. A UCX endpoint to another node is one of them. */
struct connections {
    int ucx, others;
};

struct connections usage_connections(void);

size_t usage_heap(void);

#endif
