/* The PMIx server through which the ranks find each other. It listens on loopback and makes no
 * file, so the end of the process is all the clearing up that it needs. */
#ifndef RONDO_TOOLS_RUN_SERVER_H
#define RONDO_TOOLS_RUN_SERVER_H

#include <hwloc.h>
#include <stdbool.h>

/* Copies the environment for the ranks, less what an outer launcher's PMIx put there. Call it
 * before anything changes the environment. These three say why if they fail. */
bool server_save_environment(void);
bool server_start(hwloc_topology_t topology, int ranks);

/* Registers the rank, and returns its environment, or NULL. */
char **server_admit(int rank);
void server_free_environment(char **environment);

/* Tells the ranks that wait in the start-up fence, or will, that this one has ended. Call it
 * once at most. */
void server_announce_end(int rank);

#endif
