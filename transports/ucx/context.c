/* Configures UCX: which transports and devices it may use, and that signals are not its business.
 */
#include "transports/ucx/context.h"

#include "base/descriptors.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "transports/ucx/selection.h"
#include "transports/ucx/ucx.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <ucs/debug/debug.h>

/* Each worker of a node takes over 4 MiB of /dev/shm, and fails to start if it cannot. */
#define AMPLE_SHARED_MEMORY (1024 * MIB)

rondo_status ucx_failure(ucs_status_t cause, const char *what)
{
    return FAIL(cause == UCS_ERR_NO_MEMORY ? RONDO_ERROR_NO_MEMORY : RONDO_ERROR_TRANSPORT,
                "%s: %s", what, ucs_status_string(cause));
}

static bool handled_by_ucx(int number)
{
    struct sigaction action;
    Dl_info handler;
    return sigaction(number, NULL, &action) == 0 && dladdr((void *)action.sa_handler, &handler) &&
           strstr(handler.dli_fname, "libucs.");
}

/* Merely loading UCX makes it catch crashes, and turns SIGHUP into a switch for its debug log. This
 * runs just after, and puts the earlier handlers back unless the user asked for UCX's. */
__attribute__((constructor)) static void give_signals_back(void)
{
    static const int crashes[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    if (!getenv("UCX_DEBUG_SIGNO") && handled_by_ucx(SIGHUP))
        ucs_debug_disable_signal(SIGHUP);
    if (getenv("UCX_HANDLE_ERRORS") || getenv("UCX_ERROR_SIGNALS"))
        return;
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        if (handled_by_ucx(crashes[i]))
            ucs_debug_disable_signal(crashes[i]);
}

/* A setting may come from ucx.conf as well as the environment, and only printing shows its value.
 * This is for those whose default is "all". */
static char *configured(const ucp_config_t *config, const char *name)
{
    char *text = NULL, key[32];
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return NULL;
    fputc('\n', stream);
    ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
    snprintf(key, sizeof key, "\n%s=", name);
    char *copy = NULL;
    if (fclose(stream) == 0) {
        const char *line = strstr(text, key);
        const char *value = line ? line + strlen(key) : "all";
        copy = strndup(value, strcspn(value, "\n"));
    }
    free(text);
    return copy;
}

/* UCX warns of a transport or a device that it lacks, even of one that is to be left out. */
static ucs_status_t set_quietly(ucp_config_t *config, const char *name, const char *value)
{
    ucs_status_t status = ucp_config_modify(config, name, value);
    return status == UCS_OK ? ucp_config_modify(config, "WARN_INVALID_CONFIG", "n") : status;
}

static bool is_older_than(unsigned wanted_minor)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    return major == 1 && minor < wanted_minor;
}

/* Sets one of a transport's own settings, such as "TCP_CONN_NB", unless the environment does. Older
 * releases take its name only without the prefix. */
static void set_default(ucp_config_t *config, const char *name, const char *value)
{
    const char *bare = strchr(name, '_') + 1;
    char variable[64], bare_variable[64];
    snprintf(variable, sizeof variable, "UCX_%s", name);
    snprintf(bare_variable, sizeof bare_variable, "UCX_%s", bare);
    if (!getenv(variable) && !getenv(bare_variable) &&
        ucp_config_modify(config, is_older_than(17) ? bare : name, value) != UCS_OK)
        log_line(LOG_INFO, "this UCX has no %s", variable);
}

/* A connect that blocks would hold a rank for a minute past its deadline, if the link is cut. */
static void tune_tcp(ucp_config_t *config)
{
    set_default(config, "TCP_CONN_NB", "y");
}

static ucs_status_t rewrite_transports(ucp_config_t *config, char *(*rewrite)(const char *))
{
    char *transports = configured(config, "UCX_TLS");
    char *kept = transports ? rewrite(transports) : NULL;
    ucs_status_t status = kept ? set_quietly(config, "TLS", kept) : UCS_ERR_NO_MEMORY;
    free(kept);
    free(transports);
    return status;
}

/* UCX measures the folder even of a transport that it will not use, and prints an error if there is
 * none. */
static ucs_status_t spare_dev_shm(ucp_config_t *config)
{
    struct statvfs space;
    if (getenv("UCX_POSIX_DIR"))
        return UCS_OK;
    if (statvfs("/dev/shm", &space) != 0) {
        log_line(LOG_INFO, "there is no /dev/shm, so ucx uses System V shared memory; shm does "
                           "not need it");
        set_default(config, "POSIX_DIR", "/");
    } else if (space.f_bavail * space.f_frsize < AMPLE_SHARED_MEMORY) {
        log_line(LOG_INFO,
                 "/dev/shm has only %zu MiB free, so ucx uses System V shared memory; shm does not "
                 "need it",
                 (size_t)(space.f_bavail * space.f_frsize / MIB));
    } else {
        return UCS_OK;
    }
    return rewrite_transports(config, ucx_transports_without_posix);
}

/* Endpoints that report errors use shared memory only with this setting. UCX warns of it if no
 * transport takes it. */
static void keep_shared_memory(ucp_config_t *config, const char *transports)
{
    if (getenv("UCX_MM_ERROR_HANDLING") || !ucx_transports_share_memory(transports))
        return;
    if (ucp_config_modify(config, "MM_ERROR_HANDLING", "y") != UCS_OK)
        log_line(LOG_INFO, "this UCX has no MM_ERROR_HANDLING, so it will not use shared memory");
}

/* The monitor learns of a death sooner. UCX's own check takes a peer for dead if there is no
 * descriptor with which to read /proc, and crashes on an endpoint that it could not finish. */
static ucs_status_t leave_deaths_to_monitor(ucp_config_t *config)
{
    return getenv("UCX_KEEPALIVE_INTERVAL")
               ? UCS_OK
               : ucp_config_modify(config, "KEEPALIVE_INTERVAL", "inf");
}

static ucs_status_t adjust(ucp_config_t *config, bool without_cuda, const char *devices)
{
    char *transports = configured(config, "UCX_TLS");
    if (!transports)
        return UCS_ERR_NO_MEMORY;
    keep_shared_memory(config, transports);
    free(transports);
    ucs_status_t status = spare_dev_shm(config);
    if (status == UCS_OK)
        status = leave_deaths_to_monitor(config);
    /* With no CUDA transport UCX closes its CUDA memory domains too, and detects no memory types.
     */
    if (status == UCS_OK && without_cuda)
        status = rewrite_transports(config, ucx_transports_without_cuda);
    if (status == UCS_OK && *devices)
        status = set_quietly(config, "NET_DEVICES", devices);
    return status;
}

struct opening {
    ucp_config_t *config;
    ucp_context_h *context;
    ucs_status_t status;
};

static void *initialise(void *argument)
{
    struct opening *opening = argument;
    const ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                     .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    opening->status = ucp_init(&parameters, opening->config, opening->context);
    return NULL;
}

/* UCX opens even the CUDA memory domain that it is to leave out, and that sets a flag on the
 * thread's CUDA context, which spoils any capture under way. A new thread has no context. */
static rondo_status initialise_apart(struct opening *opening)
{
    pthread_t thread;
    rondo_status status = thread_start(&thread, "rondo-ucx", initialise, opening);
    if (!status)
        pthread_join(thread, NULL);
    return status;
}

static rondo_status open_context(bool without_cuda, const char *devices, bool tunes_tcp,
                                 ucp_context_h *context)
{
    struct opening opening = {.context = context};
    opening.status = ucp_config_read(NULL, NULL, &opening.config);
    if (opening.status != UCS_OK)
        return ucx_failure(opening.status, "UCX refuses its UCX_* settings");
    if (tunes_tcp)
        tune_tcp(opening.config);
    opening.status = adjust(opening.config, without_cuda, devices);
    rondo_status status = RONDO_OK;
    if (opening.status == UCS_OK && without_cuda)
        status = initialise_apart(&opening);
    else if (opening.status == UCS_OK)
        initialise(&opening);
    ucp_config_release(opening.config);
    if (opening.status != UCS_OK)
        return ucx_failure(opening.status, "UCX cannot start (check UCX_TLS and UCX_NET_DEVICES)");
    return status;
}

/* Only printing lists a context's resources, each as "tcp/eth1" or "rc_mlx5/mlx5_0:1". The caller
 * frees the list, which is NULL if there is no memory. */
static char *list_resources(ucp_context_h context)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return NULL;
    ucp_context_print_info(context, stream);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

static bool lacks_tcp(ucp_context_h context)
{
    char *resources = list_resources(context);
    bool lacks = resources && !strstr(resources, " tcp/");
    free(resources);
    return lacks;
}

/* Older releases warn of a setting that no transport takes, and only a context shows which it has.
 */
rondo_status ucx_context_open(bool without_cuda, const char *devices, ucp_context_h *context)
{
    /* UCX fails an assertion if it has no pipe for its thread. */
    rondo_status status = descriptors_require(MANY_DESCRIPTORS, "UCX");
    if (!status)
        status = open_context(without_cuda, devices, true, context);
    if (status || !is_older_than(21) || !lacks_tcp(*context))
        return status;
    ucp_cleanup(*context);
    return open_context(without_cuda, devices, false, context);
}

bool ucx_context_has_cuda(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA));
}

bool ucx_context_has_nic(ucp_context_h context, const char *nic)
{
    char *resources = list_resources(context);
    size_t length = strlen(nic);
    bool found = false;
    for (const char *at = resources; at && !found && (at = strchr(at, '/'));)
        found = strncmp(++at, nic, length) == 0 && strchr(":\n ", at[length]);
    free(resources);
    return found;
}

static bool devices_are_set;

static void read_devices(void)
{
    ucp_config_t *config;
    if (ucp_config_read(NULL, NULL, &config) != UCS_OK)
        return;
    char *devices = configured(config, "UCX_NET_DEVICES");
    devices_are_set = getenv("UCX_NET_DEVICES") || (devices && strcmp(devices, "all") != 0);
    free(devices);
    ucp_config_release(config);
}

bool ucx_devices_are_set(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_devices);
    return devices_are_set;
}

void ucx_list_ports(const char *nic, char *devices, size_t room)
{
    static const char folder[] = "/sys/class/infiniband/";
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s%s/ports/*", folder, nic);
    glob_t ports;
    if (glob(pattern, 0, NULL, &ports) != 0)
        return;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *name = ports.gl_pathv[i] + strlen(folder);
        text_append(devices, room, "%s%.*s:%s", *devices ? "," : "", (int)strcspn(name, "/"), name,
                    strrchr(name, '/') + 1);
    }
    globfree(&ports);
}
