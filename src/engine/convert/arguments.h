/* What the host and the kernels of this folder agree on. */
#ifndef RONDO_ENGINE_CONVERT_ARGUMENTS_H
#define RONDO_ENGINE_CONVERT_ARGUMENTS_H

#include <rondo/device.h>

enum { CONVERT_THREADS = 256, UNITS_PER_THREAD = 4, WIDEST_ACCESS = 16 };

/* X(from, to): the sizes of the elements of each kernel convert_FROM_TO, whose argument is a
 * rondo_device_conversion. */
#define FOR_EACH_SIZE_FROM(X, from) X(from, 1) X(from, 2) X(from, 4) X(from, 8)
#define FOR_EACH_PAIR_OF_SIZES(X) \
    FOR_EACH_SIZE_FROM(X, 1)      \
    FOR_EACH_SIZE_FROM(X, 2) FOR_EACH_SIZE_FROM(X, 4) FOR_EACH_SIZE_FROM(X, 8)

/* Each thread has from 16 to 64 bytes of loads in flight. */
#define ELEMENTS_PER_THREAD(from, to) ((from) == 8 || (to) == 8 ? 8 : 16)

/* The argument of the kernel copy_strided. It moves units, which are aligned powers of two. */
struct unit_copy {
    char *to;
    const char *from;
    uint64_t units;
    int unit_bytes, dimensions;
    struct unit_axis {
        int64_t length, to_step, from_step;
    } axes[RONDO_DEVICE_DIMENSIONS + 1]; /* the fastest first, with steps in bytes */
};

#endif
