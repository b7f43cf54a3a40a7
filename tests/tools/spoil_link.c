/* Linked into a copy of rondo-check, this spoils the data that rank $FROM sends to rank $TO, or to
 * any if that is not set. $SPOIL says how: "flip" changes the last bit of a large reply, "slow"
 * holds each message back, and "kill" ends the process. */
#include <rondo.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG_OF_DATA = 1, LARGE_BYTES = 1024, DELAY_MICROSECONDS = 5000 };

__typeof__(rondo_send) __real_rondo_send, __wrap_rondo_send;

static bool is(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && !strcmp(text, value);
}

static bool names(const char *variable, int rank)
{
    const char *text = getenv(variable);
    return !text || strtol(text, NULL, 10) == rank;
}

/* The byte may be on a device, and on its way there. */
static void flip(void *byte, rondo_comm *comm)
{
    unsigned char value;
    if (rondo_memory_device(byte) != RONDO_HOST)
        rondo_comm_sync(comm);
    rondo_copy(&value, byte, 1);
    value ^= 1;
    rondo_copy(byte, &value, 1);
}

rondo_status __wrap_rondo_send(const void *in, size_t count, rondo_type type, int to, int tag,
                               rondo_comm *comm, rondo_when when)
{
    if (tag == TAG_OF_DATA && names("FROM", rondo_rank(comm)) && names("TO", to)) {
        if (is("SPOIL", "flip") && count >= LARGE_BYTES)
            flip((char *)in + count - 1, comm);
        if (is("SPOIL", "slow"))
            usleep(DELAY_MICROSECONDS);
        if (is("SPOIL", "kill"))
            raise(SIGKILL);
    }
    return __real_rondo_send(in, count, type, to, tag, comm, when);
}
