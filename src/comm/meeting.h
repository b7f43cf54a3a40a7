/* The rendezvous behind an id, which the monitor of the process that made it serves.
 *
 * Each rank applies, and gets one verdict: every rank's card, or the failure that ended the
 * meeting. A notice's `comm` is the id of the applicant's unformed communicator, and `from` its
 * rank.
 */
#ifndef RONDO_COMM_MEETING_H
#define RONDO_COMM_MEETING_H

#include "comm/notice.h"
#include "launch/id.h"

/* So that a verdict fits a message. */
enum { MEETING_LIMIT = 1 << 18 };

enum plea {
    PLEA_ENTER,
    PLEA_WITHDRAW, /* the rank has failed, and so does the meeting */
    PLEA_OVERDUE   /* its deadline has passed, and only the maker knows who is missing */
};

struct application {
    struct meeting_token token;
    int32_t plea, size;
    double timeout;         /* that is overdue */
    struct card card;       /* with its addresses, which its first hello may have lacked */
    struct failure failure; /* that it withdraws for */
};

struct verdict {
    struct failure failure; /* or a status of 0 */
    struct card cards[];
};

/* The channel must be listening on the network, and the monitor running. */
rondo_status meeting_open(rondo_id *id);

/* The id of the communicator that a meeting makes. */
uint64_t meeting_comm_id(const struct meeting_token *token);

/* For the monitor. */
void meeting_hear(struct process *from, const struct notice *notice, const void *body,
                  size_t bytes);
void meetings_mourn(const struct process *process, const char *how);

#endif
