/* A barrier has the buffers of an all-gather, with empty blocks. Its direct is the all-gather's. */
#ifndef RONDO_PLAN_BARRIER_BARRIER_H
#define RONDO_PLAN_BARRIER_BARRIER_H

#include "plan/algorithms.h"

extern const struct method barrier_bruck, barrier_leaders;

#endif
