/* Configures UCX: which transports and devices it may use, and that signals are not its business.
 */
#include "transports/ucx/context.h"

#include "base/descriptors.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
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

/* "cuda" is UCX's alias for cuda_copy, cuda_ipc and gdr_copy. */
#define CUDA_TRANSPORTS "cuda,rc_gda"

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

/* Whether the first entry of a list is one of the names. It may be written "\name" or "name:aux".
 */
static bool starts_with_one_of(const char *list, const char *const *names)
{
    list += *list == '\\';
    size_t length = strcspn(list, ",:");
    for (; *names; names++)
        if (strlen(*names) == length && strncmp(list, *names, length) == 0)
            return true;
    return false;
}

static const char *next_entry(const char *list)
{
    list += strcspn(list, ",");
    return list + (*list == ',');
}

static bool lists_one_of(const char *list, const char *const *names)
{
    for (; *list; list = next_entry(list))
        if (starts_with_one_of(list, names))
            return true;
    return false;
}

char *ucx_transports_without_cuda(const char *transports)
{
    static const char *const dropped[] = {"all",      "cuda",   "cuda_copy", "cuda_ipc",
                                          "gdr_copy", "rc_gda", NULL};
    size_t room = strlen(transports) + sizeof "^," CUDA_TRANSPORTS, used = 0;
    char *kept = malloc(room);
    if (!kept)
        return NULL;
    if (*transports == '^') {
        snprintf(kept, room, "%s," CUDA_TRANSPORTS, transports);
        return kept;
    }
    for (const char *entry = transports; *entry; entry = next_entry(entry))
        if (!starts_with_one_of(entry, dropped))
            used += (size_t)snprintf(kept + used, room - used, "%s%.*s", used ? "," : "",
                                     (int)strcspn(entry, ","), entry);
    if (used == 0)
        snprintf(kept, room, "^" CUDA_TRANSPORTS);
    return kept;
}

char *ucx_transports_without_posix(const char *transports)
{
    static const char *const all[] = {"all", NULL};
    static const char *const replaced[] = {"posix", "mm", "sm", "shm", NULL};
    size_t room = 2 * strlen(transports) + sizeof "^,posix", used = 0;
    char *kept = calloc(1, room);
    if (!kept)
        return NULL;
    if (*transports == '^' || lists_one_of(transports, all)) {
        snprintf(kept, room, "%s%sposix", *transports == '^' ? transports : "^",
                 *transports == '^' ? "," : "");
        return kept;
    }
    for (const char *entry = transports; *entry; entry = next_entry(entry)) {
        const char *name = starts_with_one_of(entry, replaced) ? "sysv" : entry;
        used += (size_t)snprintf(kept + used, room - used, "%s%.*s", used ? "," : "",
                                 (int)strcspn(name, ","), name);
    }
    return kept;
}

static bool allows_shared_memory(const char *transports)
{
    static const char *const both[] = {"all", "mm", "sm", "shm", NULL};
    static const char *const posix[] = {"posix", NULL}, *const sysv[] = {"sysv", NULL};
    bool excludes = *transports == '^';
    const char *list = transports + excludes;
    if (lists_one_of(list, both))
        return !excludes;
    return lists_one_of(list, posix) != excludes || lists_one_of(list, sysv) != excludes;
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
 * none. Older releases take the setting's name only without its prefix. */
static void move_posix_folder(ucp_config_t *config)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    ucp_config_modify(config, major == 1 && minor < 15 ? "DIR" : "POSIX_DIR", "/");
}

static ucs_status_t spare_dev_shm(ucp_config_t *config)
{
    struct statvfs space;
    if (getenv("UCX_POSIX_DIR"))
        return UCS_OK;
    if (statvfs("/dev/shm", &space) != 0) {
        log_line(LOG_INFO, "there is no /dev/shm, so ucx uses System V shared memory; shm does "
                           "not need it");
        move_posix_folder(config);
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
    if (getenv("UCX_MM_ERROR_HANDLING") || !allows_shared_memory(transports))
        return;
    if (ucp_config_modify(config, "MM_ERROR_HANDLING", "y") != UCS_OK)
        log_line(LOG_INFO, "this UCX has no MM_ERROR_HANDLING, so it will not use shared memory");
}

static ucs_status_t adjust(ucp_config_t *config, bool without_cuda, const char *devices)
{
    char *transports = configured(config, "UCX_TLS");
    if (!transports)
        return UCS_ERR_NO_MEMORY;
    keep_shared_memory(config, transports);
    free(transports);
    ucs_status_t status = spare_dev_shm(config);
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

rondo_status ucx_context_open(bool without_cuda, const char *devices, ucp_context_h *context)
{
    /* UCX fails an assertion if it has no pipe for its thread. */
    rondo_status status = descriptors_require(MANY_DESCRIPTORS, "UCX");
    if (status)
        return status;
    struct opening opening = {.context = context};
    opening.status = ucp_config_read(NULL, NULL, &opening.config);
    if (opening.status != UCS_OK)
        return ucx_failure(opening.status, "UCX refuses its UCX_* settings");
    opening.status = adjust(opening.config, without_cuda, devices);
    if (opening.status == UCS_OK && without_cuda)
        status = initialise_apart(&opening);
    else if (opening.status == UCS_OK)
        initialise(&opening);
    ucp_config_release(opening.config);
    if (opening.status != UCS_OK)
        return ucx_failure(opening.status, "UCX cannot start (check UCX_TLS and UCX_NET_DEVICES)");
    return status;
}

bool ucx_context_has_cuda(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA));
}

/* Only printing lists a context's resources, each as "tcp/eth1" or "rc_mlx5/mlx5_0:1". */
bool ucx_context_has_nic(ucp_context_h context, const char *nic)
{
    char *text = NULL;
    size_t bytes = 0, length = strlen(nic);
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return false;
    ucp_context_print_info(context, stream);
    bool found = false;
    if (fclose(stream) == 0)
        for (const char *at = text; !found && (at = strchr(at, '/'));)
            found = strncmp(++at, nic, length) == 0 && strchr(":\n ", at[length]);
    free(text);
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
        size_t used = strlen(devices);
        snprintf(devices + used, room - used, "%s%.*s:%s", used ? "," : "", (int)strcspn(name, "/"),
                 name, strrchr(name, '/') + 1);
    }
    globfree(&ports);
}
