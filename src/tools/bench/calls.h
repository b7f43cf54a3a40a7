/* The library's functions, each behind one signature. */
#ifndef RONDO_BENCH_CALLS_H
#define RONDO_BENCH_CALLS_H

#include "tools/bench/trial.h"

/* One of the calls that a rank has under way together. */
struct call {
    int index;
    rondo_when when;
};

typedef rondo_status call_function(const struct trial *trial, struct call call);

call_function call_all_gather, call_all_to_all, call_gather, call_scatter, call_broadcast;
call_function call_reduce, call_all_reduce, call_reduce_scatter, call_scan, call_exclusive_scan;
call_function call_barrier;
call_function call_all_gather_v, call_gather_v, call_scatter_v, call_all_to_all_v;
call_function call_reduce_scatter_v;
call_function call_send_recv, call_ping_pong, answer_ping_pong, call_bandwidth, answer_bandwidth;

#endif
