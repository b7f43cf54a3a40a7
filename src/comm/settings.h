/* A communicator's settings: from the environment, from its parent, or from rondo_comm_set. */
#ifndef RONDO_COMM_SETTINGS_H
#define RONDO_COMM_SETTINGS_H

#include <rondo/status.h>
#include <stdatomic.h>
#include <stddef.h>

enum { TRANSPORT_UCX = 1, TRANSPORT_SHM = 2, TRANSPORT_CUDA_IPC = 4 };
enum { SETTING_TEXT_BYTES = 32, TOPOLOGY_PATH_BYTES = 1024 };

/* The atomic ones are read while another thread may set them. They order nothing. */
struct settings {
    _Atomic double timeout;
    atomic_int algorithm;
    atomic_bool direct_copy, gpu_bounce, reproducible, progress_thread;
    atomic_bool urgent; /* the priority is high */
    unsigned transports;
    int node_size; /* the most ranks that count as one node, or 0 for any number */
    atomic_bool proxy_on_device;
    int gpu_share;                      /* percent, or 0 to leave it to Rondo */
    char interface[SETTING_TEXT_BYTES]; /* or empty, for any */
    char topology[TOPOLOGY_PATH_BYTES];
};

/* As topology/topology.h takes it: NULL stands for this machine. */
static inline const char *settings_topology_file(const struct settings *settings)
{
    return *settings->topology ? settings->topology : NULL;
}

/* The defaults, and then the RONDO_* variables. It warns of those that it does not know. */
rondo_status settings_from_environment(struct settings *settings);

/* Adds "RONDO_NAME=value" to a string for each variable that is not at its default. */
void settings_list_changed(char *text, size_t bytes);

/* A bad value changes nothing. */
rondo_status settings_set(struct settings *settings, const char *name, const char *value);

const char *transports_text(unsigned transports, char text[SETTING_TEXT_BYTES]);

#endif
