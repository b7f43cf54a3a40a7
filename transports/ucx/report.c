/* Reads transports and devices out of what UCX prints: old releases have no other way to tell. */
#include "transports/ucx/report.h"

#include "base/error.h"
#include "base/text.h"
#include "transports/ucx/connection.h"
#include "transports/ucx/edges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *ucx_version(void)
{
    return ucp_get_version_string();
}

struct network *ucx_link_network(struct link *link)
{
    return ucx_link_in_charge(link)->network;
}

bool ucx_has_cuda(const struct network *network)
{
    return network->has_cuda;
}

static void add_word(char *text, size_t bytes, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return;
    text_append(text, bytes, "%s%s", *text ? " " : "", word);
}

/* As in "#  resource 1  :  md 1  dev 1  flags -- tcp/eth0". */
static char *find_resource(char *line)
{
    return strstr(line, " resource ") && strchr(line, '/') ? strrchr(line, ' ') + 1 : NULL;
}

/* As in "#  lane[0]:  1:tcp/eth0.0 md[1]  -> md[1]/tcp/sysdev[255] am", where ".0" is a path. */
static char *find_lane(char *line)
{
    char *lane = strstr(line, " lane["), *end = lane ? strstr(lane, " md[") : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    char *name = strchr(strrchr(lane, ' '), ':'), *path = strrchr(lane, '.');
    if (path)
        *path = '\0';
    return name ? name + 1 : NULL;
}

struct printout {
    FILE *stream;
    char *text;
    size_t bytes;
};

static rondo_status printout_open(struct printout *printout)
{
    printout->stream = open_memstream(&printout->text, &printout->bytes);
    return printout->stream ? RONDO_OK : FAIL_NO_MEMORY("UCX's description of itself");
}

static rondo_status printout_close(struct printout *printout, char *(*find)(char *line), char *text,
                                   size_t bytes)
{
    bool whole = fclose(printout->stream) == 0;
    char *rest = whole ? printout->text : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *word = find(line);
        if (word)
            add_word(text, bytes, word);
    }
    free(printout->text);
    return whole ? RONDO_OK : FAIL_NO_MEMORY("UCX's description of itself");
}

rondo_status ucx_list_resources(const struct network *network, char *text, size_t bytes)
{
    struct printout printout = {0};
    rondo_status status = printout_open(&printout);
    if (status)
        return status;
    ucp_context_print_info(network->context, printout.stream);
    return printout_close(&printout, find_resource, text, bytes);
}

rondo_status ucx_list_lanes(struct link *link, int peer, char *text, size_t bytes)
{
    const struct ucx_link *in_charge = ucx_link_in_charge(link);
    struct printout printout = {0};
    rondo_status status = printout_open(&printout);
    if (status)
        return status;
    ucx_lock(in_charge->network);
    const struct connection *connection =
        ucx_connection_find(in_charge->network, in_charge->processes[peer]);
    if (connection && connection->endpoint)
        ucp_ep_print_info(connection->endpoint, printout.stream);
    ucx_unlock(in_charge->network);
    return printout_close(&printout, find_lane, text, bytes);
}
