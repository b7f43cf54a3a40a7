/* Makes a UCX context from the user's settings and the few that Rondo needs. */
#ifndef RONDO_TRANSPORTS_UCX_CONTEXT_H
#define RONDO_TRANSPORTS_UCX_CONTEXT_H

#include <rondo/status.h>
#include <stdbool.h>
#include <ucp/api/ucp.h>

rondo_status ucx_context_open(bool without_cuda, const char *devices, ucp_context_h *context);
bool ucx_context_has_cuda(ucp_context_h context);
bool ucx_context_has_nic(ucp_context_h context, const char *nic);

/* Rewrites a value of UCX_TLS so that it allows the same transports, less CUDA's. The caller frees
 * the result, which is NULL if there is no memory. */
char *ucx_transports_without_cuda(const char *transports);

/* Likewise, with System V's shared memory in place of /dev/shm's. */
char *ucx_transports_without_posix(const char *transports);

/* Fails with "<what>: <UCX's text for the cause>". */
rondo_status ucx_failure(ucs_status_t cause, const char *what);

#endif
