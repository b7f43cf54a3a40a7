/* Describes the job to PMIx, and serves what PMIx leaves to its host. */
#include "tools/run/server.h"

#include "tools/run/output.h"

#include <limits.h>
#include <pmix.h>
#include <pmix_server.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t job; /* with the wildcard for its rank */
static char **rank_environment;

static bool succeeded(pmix_status_t status, const char *action)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return true;
    output_note("PMIx cannot %s: %s", action, PMIx_Error_string(status));
    return false;
}

void server_free_environment(char **environment)
{
    for (char **each = environment; each && *each; each++)
        free(*each);
    free(environment);
}

static char **copy_environment(char **from)
{
    size_t count = 0;
    while (from[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        if (!(copy[i] = strdup(from[i]))) {
            server_free_environment(copy);
            copy = NULL;
        }
    }
    if (!copy)
        output_note("there is no memory for a rank's environment");
    return copy;
}

static bool names_outer_job(const char *entry)
{
    static const char *const prefixes[] = {
        "PMIX_NAMESPACE=", "PMIX_RANK=", "PMIX_ID=", "PMIX_SERVER_", "PMIX_DSTORE_", "PMIX_GDS_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(entry, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool server_save_environment(void)
{
    char **kept = environ;
    for (char **each = environ; *each; each++)
        if (!names_outer_job(*each))
            *kept++ = *each;
    *kept = NULL;

    /* The other stores keep files. */
    setenv("PMIX_MCA_gds", "hash", 1);
    return (rank_environment = copy_environment(environ)) != NULL;
}

/* All ranks are on this node, so what they gave is all there is. */
static pmix_status_t fence(const pmix_proc_t ranks[], size_t rank_count, const pmix_info_t info[],
                           size_t info_count, char *data, size_t bytes, pmix_modex_cbfunc_t done,
                           void *done_data)
{
    (void)ranks, (void)rank_count, (void)info, (void)info_count;
    done(PMIX_SUCCESS, data, bytes, done_data, free, data);
    return PMIX_SUCCESS;
}

/* "0,1,2", or NULL without memory. */
static char *list_ranks(int ranks)
{
    char *list = malloc((size_t)ranks * sizeof "65535,");
    for (int rank = 0, length = 0; list && rank < ranks; rank++)
        length += sprintf(list + length, rank ? ",%d" : "%d", rank);
    return list;
}

/* PMIx works out each rank's own facts from the two maps. */
static pmix_status_t register_job(uint32_t size, const char *peers, const char *node_map,
                                  const char *rank_map)
{
    static const char *const sizes[] = {PMIX_JOB_SIZE, PMIX_UNIV_SIZE, PMIX_MAX_PROCS,
                                        PMIX_LOCAL_SIZE};
    enum { SIZES = sizeof sizes / sizeof *sizes, FACTS = SIZES + 3 };
    pmix_info_t facts[FACTS] = {0};
    for (int i = 0; i < SIZES; i++)
        PMIx_Info_load(&facts[i], sizes[i], &size, PMIX_UINT32);
    PMIx_Info_load(&facts[SIZES], PMIX_LOCAL_PEERS, peers, PMIX_STRING);
    PMIx_Info_load(&facts[SIZES + 1], PMIX_NODE_MAP, node_map, PMIX_REGEX);
    PMIx_Info_load(&facts[SIZES + 2], PMIX_PROC_MAP, rank_map, PMIX_REGEX);
    pmix_status_t status =
        PMIx_server_register_nspace(job.nspace, (int)size, facts, FACTS, NULL, NULL);
    for (int i = 0; i < FACTS; i++)
        PMIX_INFO_DESTRUCT(&facts[i]);
    return status;
}

static pmix_status_t describe_job(int ranks)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char *peers = list_ranks(ranks), *node_map = NULL, *rank_map = NULL;
    pmix_status_t status = peers ? PMIx_generate_regex(host, &node_map) : PMIX_ERR_NOMEM;
    if (status == PMIX_SUCCESS)
        status = PMIx_generate_ppn(peers, &rank_map);
    if (status == PMIX_SUCCESS)
        status = register_job((uint32_t)ranks, peers, node_map, rank_map);
    free(rank_map);
    free(node_map);
    free(peers);
    return status;
}

bool server_start(hwloc_topology_t topology, int ranks)
{
    static pmix_server_module_t module = {.fence_nb = fence};
    static pmix_topology_t machine = {.source = "hwloc"};
    static char name[PMIX_MAX_NSLEN];
    static pmix_info_t settings[] = {
        {.key = PMIX_SERVER_NSPACE, .value = {.type = PMIX_STRING, .data.string = name}},
        {.key = PMIX_SERVER_RANK, .value = {.type = PMIX_PROC_RANK, .data.rank = 0}},
        {.key = PMIX_SERVER_REMOTE_CONNECTIONS, .value = {.type = PMIX_BOOL, .data.flag = false}},
        /* PMIx would discover the machine again, with all its devices. */
        {.key = PMIX_TOPOLOGY2, .value = {.type = PMIX_TOPO, .data.topo = &machine}}};
    machine.topology = topology;
    snprintf(name, sizeof name, "rondo-run.%d", getpid());
    snprintf(job.nspace, sizeof job.nspace, "rondo.%d", getpid());
    job.rank = PMIX_RANK_WILDCARD;

    /* Either could rule loopback out. */
    unsetenv("PMIX_MCA_ptl_base_if_include");
    unsetenv("PMIX_MCA_ptl_base_if_exclude");
    return succeeded(PMIx_server_init(&module, settings, sizeof settings / sizeof *settings),
                     "start its server, which needs the loopback interface") &&
           succeeded(describe_job(ranks), "register the job");
}

char **server_admit(int rank)
{
    pmix_proc_t client = job;
    client.rank = (pmix_rank_t)rank;
    if (!succeeded(PMIx_server_register_client(&client, geteuid(), getegid(), NULL, NULL, NULL),
                   "register a rank"))
        return NULL;
    char **environment = copy_environment(rank_environment);
    if (environment && !succeeded(PMIx_server_setup_fork(&client, &environment), "set a rank up")) {
        server_free_environment(environment);
        return NULL;
    }
    return environment;
}

static void announced(pmix_status_t status, void *unused)
{
    (void)status, (void)unused;
}

/* PMIx keeps the event for ranks that connect later. */
void server_announce_end(int rank)
{
    static pmix_proc_t ended;
    static pmix_info_t about[] = {
        {.key = PMIX_EVENT_AFFECTED_PROC, .value = {.type = PMIX_PROC, .data.proc = &ended}},
        /* A default handler, such as an MPI library's, would take a good end for a failure. */
        {.key = PMIX_EVENT_NON_DEFAULT, .value = {.type = PMIX_BOOL, .data.flag = true}}};
    ended = job;
    ended.rank = (pmix_rank_t)rank;
    PMIx_Notify_event(PMIX_EVENT_PROC_TERMINATED, &ended, PMIX_RANGE_LOCAL, about,
                      sizeof about / sizeof *about, announced, NULL);
}
