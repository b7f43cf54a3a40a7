/* The kernels for any processor. Compilers map 16 bytes to SSE2, NEON or VSX, or else to scalars.
 */
#define KERNELS kernels_portable
#define VECTOR_BYTES 16
#define TARGET
#include "base/reduce/vector.h"

typedef uint8_t four_8 __attribute__((vector_size(4), aligned(1), may_alias));
typedef uint16_t four_16 __attribute__((vector_size(8), aligned(1), may_alias));

INLINE vector load_8(const void *from)
{
    return __builtin_convertvector(*(const four_8 *)from, vector);
}

INLINE vector load_16(const void *from)
{
    return __builtin_convertvector(*(const four_16 *)from, vector);
}

INLINE void store_8(void *to, vector value)
{
    *(four_8 *)to = __builtin_convertvector(value, four_8);
}

INLINE void store_16(void *to, vector value)
{
    *(four_16 *)to = __builtin_convertvector(value, four_16);
}

#include "base/reduce/loops.h"
