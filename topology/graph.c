/* Answers questions about a graph. */
#include "topology/graph.h"

#include "base/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* hwloc tells neither. They need only rank below NVLink, and in this order. */
enum { UNKNOWN_PCIE_BANDWIDTH = 12000, BETWEEN_PACKAGES_BANDWIDTH = 10000 };

void graph_free(struct graph *graph)
{
    free(graph->vertices);
    free(graph->links);
    *graph = (struct graph){0};
}

struct fast_link *graph_find_link(const struct graph *graph, int a, int b)
{
    for (int i = 0; i < graph->link_count; i++) {
        struct fast_link *link = &graph->links[i];
        if ((link->gpu == a && link->other == b) || (link->gpu == b && link->other == a))
            return link;
    }
    return NULL;
}

rondo_status graph_add_link(struct graph *graph, struct fast_link link)
{
    struct fast_link *known = graph_find_link(graph, link.gpu, link.other);
    if (known) {
        if (__builtin_add_overflow(known->bandwidth, link.bandwidth, &known->bandwidth))
            known->bandwidth = INT_MAX;
        return RONDO_OK;
    }
    struct fast_link *links = realloc(graph->links, (graph->link_count + 1) * sizeof *links);
    if (!links)
        return FAIL_NO_MEMORY("the topology");
    links[graph->link_count++] = link;
    graph->links = links;
    return RONDO_OK;
}

static int common_ancestor(const struct graph *graph, int a, int b)
{
    while (a != b) {
        if (a > b)
            a = graph->vertices[a].parent;
        else
            b = graph->vertices[b].parent;
    }
    return a;
}

static void narrow(struct hop *hop, int bandwidth)
{
    if (bandwidth > 0 && bandwidth < hop->bandwidth)
        hop->bandwidth = bandwidth;
}

/* Takes the hop from one of its ends up to `top`. */
static void climb(const struct graph *graph, int end, int top, struct hop *hop)
{
    static const enum boundary boundaries[VERTEX_KINDS] = {[VERTEX_PACKAGE] = BOUNDARY_PACKAGE,
                                                           [VERTEX_NUMA_NODE] = BOUNDARY_NUMA_NODE,
                                                           [VERTEX_HOST_BRIDGE] =
                                                               BOUNDARY_HOST_BRIDGE};
    for (int at = end; at != top; at = graph->vertices[at].parent) {
        const struct vertex *vertex = &graph->vertices[at];
        if (boundaries[vertex->kind] > hop->boundary)
            hop->boundary = boundaries[vertex->kind];
        bool unknown = at == end && !vertex->bandwidth;
        narrow(hop, unknown ? UNKNOWN_PCIE_BANDWIDTH : vertex->bandwidth);
        hop->distance++;
    }
}

struct hop graph_hop(const struct graph *graph, int from, int to)
{
    int top = common_ancestor(graph, from, to);
    struct hop hop = {.medium = MEDIUM_PCIE, .bandwidth = INT_MAX};
    if (graph->vertices[top].kind < VERTEX_SWITCH)
        hop.boundary = BOUNDARY_SWITCH;
    climb(graph, from, top, &hop);
    climb(graph, to, top, &hop);
    if (hop.boundary == BOUNDARY_PACKAGE)
        narrow(&hop, BETWEEN_PACKAGES_BANDWIDTH);

    const struct fast_link *link = graph_find_link(graph, from, to);
    const struct fast_link *up = graph_find_link(graph, from, FABRIC);
    const struct fast_link *down = graph_find_link(graph, to, FABRIC);
    if (!link && up && down)
        link = up->bandwidth < down->bandwidth ? up : down;
    if (link) {
        hop.medium = link->medium;
        hop.bandwidth = link->bandwidth;
    }
    return hop;
}

bool graph_is_nearest_nic(const struct graph *graph, int vertex, int nic)
{
    if (!graph->vertices[nic].in_use)
        return false;
    /* Both ancestors lie above `vertex`, so the later one is the deeper. */
    int meeting = common_ancestor(graph, vertex, nic);
    for (int other = 0; other < graph->vertex_count; other++)
        if (graph->vertices[other].in_use && common_ancestor(graph, vertex, other) > meeting)
            return false;
    return true;
}

int graph_count_nics_in_use(const struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->vertex_count; i++)
        count += graph->vertices[i].in_use;
    return count;
}

/* Reads a hexadecimal number and the mark after it, and moves on only if both are there. */
static bool read_field(const char **text, char mark, unsigned long *number)
{
    size_t digits = strspn(*text, "0123456789abcdefABCDEF");
    if (digits < 1 || digits > 8 || (*text)[digits] != mark)
        return false;
    *number = strtoul(*text, NULL, 16);
    *text += digits + 1;
    return true;
}

int graph_find_gpu(const struct graph *graph, const char *bus_id)
{
    unsigned long domain = 0, bus, device, function;
    if (strchr(bus_id, ':') != strrchr(bus_id, ':') && !read_field(&bus_id, ':', &domain))
        return NO_VERTEX;
    if (!read_field(&bus_id, ':', &bus) || !read_field(&bus_id, '.', &device) ||
        !read_field(&bus_id, '\0', &function))
        return NO_VERTEX;
    char name[80];
    snprintf(name, sizeof name, "%04lx:%02lx:%02lx.%lx", domain, bus, device, function);
    for (int i = 0; i < graph->vertex_count; i++)
        if (graph->vertices[i].kind == VERTEX_GPU && !strcmp(graph->vertices[i].name, name))
            return i;
    return NO_VERTEX;
}
