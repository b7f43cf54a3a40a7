/* Times work on devices without the cost of queuing it. A stream is a cudaStream_t. */
#ifndef RONDO_TIMING_H
#define RONDO_TIMING_H

#include <rondo/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A gate holds streams of any devices until the host opens it, or RONDO_TIMEOUT has passed. */
typedef struct rondo_gate rondo_gate;

rondo_status rondo_gate_create(rondo_gate **gate);
rondo_status rondo_gate_hold(rondo_gate *gate, void *stream); /* what is queued after it waits */
rondo_status rondo_gate_open(rondo_gate *gate);               /* the next hold closes it again */
rondo_status rondo_gate_free(rondo_gate **gate);              /* opens it first */

/* A timer measures, on each device, from the first start in any stream to the last stop. A start
 * that comes after a reading begins a new measurement. */
typedef struct rondo_timer rondo_timer;

rondo_status rondo_timer_create(rondo_timer **timer);
rondo_status rondo_timer_start(rondo_timer *timer, void *stream);
rondo_status rondo_timer_stop(rondo_timer *timer, void *stream);

/* Both wait until the streams have come that far. */
rondo_status rondo_timer_read(rondo_timer *timer, int device, double *seconds);
rondo_status rondo_timer_longest(rondo_timer *timer, double *seconds); /* of all its devices */

rondo_status rondo_timer_free(rondo_timer **timer);

#ifdef __cplusplus
}
#endif

#endif
