/* Operations on DLPack tensors, from any release since 0.6. */
#ifndef RONDO_TENSOR_H
#define RONDO_TENSOR_H

#include <rondo/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A DLTensor, which has no tag to declare it by. Including dlpack.h here could hide the release
 * that a framework brings, so the compiler checks the type only if that came first. */
#ifdef DLPACK_DLPACK_H_
typedef DLTensor rondo_tensor;
#else
typedef void rondo_tensor;
#endif

struct DLManagedTensor;

/* Joins the ranks' tensors along their first dimension. `in` may have any strides, and `ranks` is
 * the size that the caller expects of `comm`.
 *
 * One of `out` and `allocated` is NULL. The result goes into the first, which is checked, or into a
 * new tensor on the input's device, which the caller frees with its deleter. */
rondo_status rondo_all_gather_tensor(const rondo_tensor *in, const rondo_tensor *out,
                                     struct DLManagedTensor **allocated, int ranks,
                                     rondo_comm *comm, rondo_when when);

#ifdef __cplusplus
}
#endif

#endif
