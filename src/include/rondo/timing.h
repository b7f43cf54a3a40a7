#ifndef RONDO_TIMING_H
#define RONDO_TIMING_H
#endif
