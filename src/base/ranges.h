/* NVTX ranges, which NVIDIA's profilers show. They cost a few instructions without one. */
#ifndef RONDO_BASE_RANGES_H
#define RONDO_BASE_RANGES_H

void range_begin(const char *name);
void range_end(void);

#endif
