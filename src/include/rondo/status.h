/* How a call reports that it failed. The library never exits or aborts the process. */
#ifndef RONDO_STATUS_H
#define RONDO_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    RONDO_OK,
    RONDO_ERROR_ARGUMENT,    /* refused before anything was sent */
    RONDO_ERROR_MISMATCH,    /* two ranks made calls, or have settings, that differ */
    RONDO_ERROR_TIMEOUT,     /* a call waited past its deadline */
    RONDO_ERROR_PEER_LOST,   /* a rank died, or left before a call that needs it */
    RONDO_ERROR_ABORTED,     /* a rank called rondo_comm_abort */
    RONDO_ERROR_TRUNCATED,   /* a message was too long for its buffer */
    RONDO_ERROR_NO_MEMORY,   /* memory or descriptors ran out */
    RONDO_ERROR_UNSUPPORTED, /* this build, machine or communicator cannot do that */
    RONDO_ERROR_LAUNCH,      /* the ranks could not find each other */
    RONDO_ERROR_TRANSPORT,   /* UCX or shared memory failed */
    RONDO_ERROR_DEVICE       /* the GPU's driver failed */
} rondo_status;

/* The enumerator as text, such as "RONDO_ERROR_TIMEOUT". */
const char *rondo_status_name(rondo_status status);

/* A sentence on this thread's last failed call, valid until its next; empty if there was none. */
const char *rondo_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
