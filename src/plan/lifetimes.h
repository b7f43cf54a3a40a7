/* Finds what later steps leave alone. */
#ifndef RONDO_PLAN_LIFETIMES_H
#define RONDO_PLAN_LIFETIMES_H

#include "plan/contract.h"

/* Sets `lasting` and `final` in every step. Returns false if memory has run out. */
bool lifetimes_mark(struct plan *plan, struct buffers buffers);

#endif
