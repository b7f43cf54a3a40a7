/* Configures UCX: which transports it may use, and that signals are not its business. */
#include "transports/ucx/context.h"

#include "base/error.h"
#include "base/log.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/debug.h>

/* "cuda" is UCX's alias for cuda_copy, cuda_ipc and gdr_copy. */
#define CUDA_TRANSPORTS "cuda,rc_gda"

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

/* UCX_TLS may come from ucx.conf as well as the environment, and only printing shows its value. */
static char *configured_transports(const ucp_config_t *config)
{
    static const char key[] = "\nUCX_TLS=";
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return NULL;
    fputc('\n', stream);
    ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
    char *transports = NULL;
    if (fclose(stream) == 0) {
        const char *line = strstr(text, key);
        const char *value = line ? line + strlen(key) : "all";
        transports = strndup(value, strcspn(value, "\n"));
    }
    free(text);
    return transports;
}

/* With no CUDA transport UCX closes its CUDA memory domains too, and so detects no memory types. */
static ucs_status_t exclude_cuda(ucp_config_t *config, const char *transports)
{
    char *kept = ucx_transports_without_cuda(transports);
    if (!kept)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status = ucp_config_modify(config, "TLS", kept);
    free(kept);
    /* UCX warns even of excluding a transport that it lacks. */
    return status == UCS_OK ? ucp_config_modify(config, "WARN_INVALID_CONFIG", "n") : status;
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

static ucs_status_t adjust(ucp_config_t *config, bool without_cuda)
{
    char *transports = configured_transports(config);
    if (!transports)
        return UCS_ERR_NO_MEMORY;
    keep_shared_memory(config, transports);
    ucs_status_t status = without_cuda ? exclude_cuda(config, transports) : UCS_OK;
    free(transports);
    return status;
}

rondo_status ucx_context_open(bool without_cuda, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return ucx_failure(status, "UCX refuses its UCX_* settings");
    ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                               .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    status = adjust(config, without_cuda);
    if (status == UCS_OK)
        status = ucp_init(&parameters, config, context);
    ucp_config_release(config);
    if (status != UCS_OK)
        return ucx_failure(status, "UCX cannot start (check UCX_TLS and UCX_NET_DEVICES)");
    return RONDO_OK;
}

bool ucx_context_has_cuda(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA));
}
