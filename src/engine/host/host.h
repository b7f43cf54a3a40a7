/* The host engine: queues a rank's host-ordered calls, and advances them while threads wait. */
#ifndef RONDO_ENGINE_HOST_HOST_H
#define RONDO_ENGINE_HOST_HOST_H

#include "engine/planner.h"
#include "engine/request.h"
#include "transports/link.h"

struct host_engine;

/* It takes the links, either of which may be NULL, even when it fails. `crowded` says that the node
 * has more ranks than cores. */
rondo_status host_engine_create(int rank, struct link *near, struct link *far, struct fault *fault,
                                bool crowded, struct host_engine **engine);

/* Gives it the layout for later calls, once the earlier ones have finished. `for_devices` says that
 * the ranks have GPUs, for whose buffers larger slices pay. */
void host_engine_lay_out(struct host_engine *engine, struct layout *layout, bool for_devices);

struct planner *host_engine_planner(struct host_engine *engine);

/* Queues a request whose call has its plan, and starts it if it is the first. */
void host_engine_submit(struct host_engine *engine, struct rondo_request *request);

bool host_engine_idle(const struct host_engine *engine);

/* Lets the pending calls finish, and closes the links. */
void host_engine_destroy(struct host_engine *engine);

/* All three advance every request of the process that no other thread waits for. The first says
 * whether anything moved, and the second whether the request is done. */
bool host_progress(void);
bool host_test(struct rondo_request *request);
void host_wait(struct rondo_request *request);

#endif
