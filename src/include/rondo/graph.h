/* Captures what is queued on a stream as a graph, and replays it. A stream is a cudaStream_t. */
#ifndef RONDO_GRAPH_H
#define RONDO_GRAPH_H

#include <rondo/status.h>

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rondo_graph rondo_graph;

/* One thread calls both. Between them the stream's work is recorded and not run, and Rondo refuses
 * that thread's blocking calls. */
rondo_status rondo_graph_begin(void *stream);
rondo_status rondo_graph_end(void *stream, rondo_graph **graph);

rondo_status rondo_graph_nodes(const rondo_graph *graph, size_t *count);

/* Queues one replay, on any stream of the graph's device. */
rondo_status rondo_graph_run(rondo_graph *graph, void *stream);

/* Replays that are queued still run. */
rondo_status rondo_graph_free(rondo_graph **graph);

#ifdef __cplusplus
}
#endif

#endif
