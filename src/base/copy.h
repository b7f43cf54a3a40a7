/* Copies in host memory that do not go through the cache. */
#ifndef RONDO_BASE_COPY_H
#define RONDO_BASE_COPY_H

#include <stddef.h>

/* memcpy for a destination too large to stay in the cache: it saves reading each line first. */
void copy_streaming(void *to, const void *from, size_t bytes);

#endif
