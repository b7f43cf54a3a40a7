/* Finds out who and where this process is. */
#include "launch/card.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fill_at_random(void *bytes, size_t count)
{
    ssize_t got;
    do
        got = getrandom(bytes, count, 0);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)count;
}

/* Names one namespace of the running kernel. Where /proc does not tell, it is `unique`: the process
 * then shares with nobody, and TCP still reaches it. */
static uint64_t name_namespace(const char *path, uint64_t unique)
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return unique;
    uint8_t boot_id[64];
    ssize_t length = read(fd, boot_id, sizeof boot_id);
    close(fd);

    struct stat space;
    if (length <= 0 || stat(path, &space) != 0)
        return unique;
    uint64_t hash = hash_mix(space.st_dev, space.st_ino);
    for (ssize_t i = 0; i < length; i++)
        hash = hash_mix(hash, boot_id[i]);
    return hash;
}

rondo_status card_make(struct card *card)
{
    *card = (struct card){.wire_version = WIRE_VERSION, .pid = getpid()};
    if (!fill_at_random(&card->id, sizeof card->id) ||
        !fill_at_random(card->token, sizeof card->token))
        return error_from_errno(RONDO_ERROR_LAUNCH, "cannot get random bytes");
    card->node = name_namespace("/proc/thread-self/ns/net", card->id);
    card->pid_space = name_namespace("/proc/self/ns/pid", card->id);

    /* A name that is too long comes cut short, which serves for messages. */
    gethostname(card->host, sizeof card->host - 1);
    return RONDO_OK;
}

static bool leads_outside(const struct ifaddrs *interface)
{
    unsigned flags = interface->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK);
    return interface->ifa_addr && interface->ifa_addr->sa_family == AF_INET &&
           flags == (IFF_UP | IFF_RUNNING);
}

rondo_status card_find_addresses(uint32_t addresses[CARD_ADDRESSES])
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return error_from_errno(RONDO_ERROR_TRANSPORT, "cannot list the network interfaces");
    int count = 0;
    for (struct ifaddrs *each = interfaces; each && count < CARD_ADDRESSES; each = each->ifa_next)
        if (leads_outside(each))
            addresses[count++] = ((struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr;
    freeifaddrs(interfaces);
    if (count == 0)
        addresses[0] = htonl(INADDR_LOOPBACK);
    return RONDO_OK;
}
