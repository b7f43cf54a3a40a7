/* Whether the process can open more descriptors. PMIx and UCX may end it if they cannot. */
#ifndef RONDO_BASE_DESCRIPTORS_H
#define RONDO_BASE_DESCRIPTORS_H

#include <rondo/status.h>

/* With fewer than the first, a process counts as having none. UCX starts only with the second. */
enum { FEW_DESCRIPTORS = 2, MANY_DESCRIPTORS = 32 };

/* How many of that number could be opened now. */
int descriptors_spare(int wanted);

/* Fails, naming the library that needs them, unless all could. */
rondo_status descriptors_require(int wanted, const char *library);

#endif
