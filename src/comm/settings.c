/* The one table of settings, and how each is read. */
#include "comm/settings.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trace.h"
#include "comm/recent.h"
#include "engine/planner.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "RONDO_"
enum { NAME_BYTES = 64, LIST_BYTES = 256 };

static const char *const transport_names[] = {"ucx", "shm", "cuda_ipc"}; /* by their bits */

static const char *join(const char *const *words, size_t count, char list[LIST_BYTES])
{
    *list = '\0';
    for (size_t i = 0; i < count; i++)
        text_append_item(list, LIST_BYTES, ", ", words[i]);
    return list;
}

static int find_word(const char *const *words, size_t count, const char *text, size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == length && !strncasecmp(words[i], text, length))
            return (int)i;
    return -1;
}

/* A reader that fails says only what a good value is. */

/* strtod would follow the application's locale, in which "0.5" may not be a number. */
static rondo_status read_timeout(struct settings *settings, const char *value)
{
    double digits = 0, scale = 1;
    const char *point = strchr(value, '.'), *at = value;
    for (; isdigit((unsigned char)*at) || at == point; at++) {
        digits = at == point ? digits : 10 * digits + (*at - '0');
        scale *= point && at > point ? 10 : 1;
    }
    if (*at || at - value == (point != NULL) || at - value > 18)
        return FAIL(RONDO_ERROR_ARGUMENT, "a number of seconds, such as 30 or 0.5, or 0 for none");
    settings->timeout = digits / scale;
    return RONDO_OK;
}

static rondo_status read_transports(struct settings *settings, const char *value)
{
    char list[LIST_BYTES];
    unsigned chosen = 0;
    if (!strcasecmp(value, "all")) {
        settings->transports = (1U << COUNT_OF(transport_names)) - 1;
        return RONDO_OK;
    }
    for (const char *at = value;; at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ", ");
        int bit = find_word(transport_names, COUNT_OF(transport_names), at, length);
        at += length + strspn(at + length, " ");
        if (bit < 0 || (*at && *at != ','))
            return FAIL(RONDO_ERROR_ARGUMENT, "all, or a list with commas of %s",
                        join(transport_names, COUNT_OF(transport_names), list));
        chosen |= 1U << bit;
        if (!*at)
            break;
    }
    settings->transports = chosen;
    return RONDO_OK;
}

static rondo_status read_algorithm(struct settings *settings, const char *value)
{
    char list[LIST_BYTES];
    int algorithm = strcasecmp(value, "auto")
                        ? find_word(algorithm_names, ALGORITHMS, value, strlen(value))
                        : ALGORITHM_AUTO;
    if (algorithm < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "one of auto, %s",
                    join(algorithm_names, ALGORITHMS, list));
    settings->algorithm = algorithm;
    return RONDO_OK;
}

static rondo_status read_switch(atomic_bool *setting, const char *value)
{
    if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "0 or 1");
    *setting = *value == '1';
    return RONDO_OK;
}

static rondo_status read_direct_copy(struct settings *settings, const char *value)
{
    return read_switch(&settings->direct_copy, value);
}

static rondo_status read_gpu_bounce(struct settings *settings, const char *value)
{
    return read_switch(&settings->gpu_bounce, value);
}

static rondo_status read_reproducible(struct settings *settings, const char *value)
{
    return read_switch(&settings->reproducible, value);
}

static rondo_status read_progress_thread(struct settings *settings, const char *value)
{
    return read_switch(&settings->progress_thread, value);
}

static rondo_status read_topology(struct settings *settings, const char *value)
{
    if (strlen(value) >= sizeof settings->topology)
        return FAIL(RONDO_ERROR_ARGUMENT, "a path of under %zu bytes", sizeof settings->topology);
    memcpy(settings->topology, value, strlen(value) + 1);
    return RONDO_OK;
}

static rondo_status read_priority(struct settings *settings, const char *value)
{
    bool high = !strcasecmp(value, "high");
    if (!high && strcasecmp(value, "normal") != 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "normal or high");
    settings->urgent = high;
    return RONDO_OK;
}

/* "auto" is 0. */
static bool read_count(const char *value, long most, int *setting)
{
    char *end;
    long count = strtol(value, &end, 10);
    bool automatic = !strcasecmp(value, "auto");
    if (!automatic && (!isdigit((unsigned char)*value) || *end || count < 1 || count > most))
        return false;
    *setting = (int)count;
    return true;
}

static rondo_status read_gpu_share(struct settings *settings, const char *value)
{
    return read_count(value, 100, &settings->gpu_share)
               ? RONDO_OK
               : FAIL(RONDO_ERROR_ARGUMENT, "auto, or a percentage from 1 to 100");
}

static rondo_status read_node_size(struct settings *settings, const char *value)
{
    return read_count(value, INT_MAX, &settings->node_size)
               ? RONDO_OK
               : FAIL(RONDO_ERROR_ARGUMENT, "auto, or a number of ranks");
}

static rondo_status read_proxy_memory(struct settings *settings, const char *value)
{
    bool device = !strcasecmp(value, "device");
    if (!device && strcasecmp(value, "host") != 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "host or device");
    settings->proxy_on_device = device;
    return RONDO_OK;
}

static rondo_status must_be_in_environment(const char *variable, const char *value)
{
    const char *given = getenv(variable);
    return !strcmp(given ? given : "", value)
               ? RONDO_OK
               : FAIL(RONDO_ERROR_ARGUMENT, "given in the environment, before the program starts");
}

/* The process has chosen its addresses before there is a communicator. */
static rondo_status read_interface(struct settings *settings, const char *value)
{
    if (must_be_in_environment(PREFIX "INTERFACE", value))
        return RONDO_ERROR_ARGUMENT;
    if (strlen(value) >= sizeof settings->interface)
        return FAIL(RONDO_ERROR_ARGUMENT, "the name of a network interface, such as eth0");
    memcpy(settings->interface, value, strlen(value) + 1);
    return RONDO_OK;
}

/* The level is the process's. Once a call has set it, the variable is not read again. */
static atomic_bool log_was_set; /* it orders nothing */

static rondo_status read_log(struct settings *settings, const char *value)
{
    (void)settings;
    char list[LIST_BYTES];
    int level = find_word(log_level_names, LOG_LEVELS, value, strlen(value));
    if (level < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "one of %s", join(log_level_names, LOG_LEVELS, list));
    log_set_level((enum log_level)level);
    return RONDO_OK;
}

/* These two are the process's as well. */
static rondo_status read_trace(struct settings *settings, const char *value)
{
    (void)settings;
    return trace_open(value);
}

static rondo_status read_print_signal(struct settings *settings, const char *value)
{
    (void)settings;
    static const char *const names[] = {"USR1", "USR2", "QUIT", "HUP"};
    static const int signals[] = {SIGUSR1, SIGUSR2, SIGQUIT, SIGHUP};
    char list[LIST_BYTES];
    const char *name = strncasecmp(value, "SIG", 3) ? value : value + 3;
    int index = find_word(names, COUNT_OF(names), name, strlen(name));
    if (index < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "one of %s", join(names, COUNT_OF(names), list));
    recent_on_signal(signals[index]);
    return RONDO_OK;
}

/* The device layer reads the variable itself, before there is a communicator. */
static rondo_status read_device_plugin(struct settings *settings, const char *value)
{
    (void)settings;
    return must_be_in_environment(PREFIX "DEVICE_PLUGIN", value);
}

static const struct setting {
    const char *name;
    rondo_status (*read)(struct settings *settings, const char *value);
    const char *initial;
} table[] = {
    {"log", read_log, NULL},
    {"trace", read_trace, NULL},
    {"print_signal", read_print_signal, NULL},
    {"timeout", read_timeout, "1800"},
    {"transports", read_transports, "all"},
    {"algorithm", read_algorithm, "auto"},
    {"direct_copy", read_direct_copy, "1"},
    {"reproducible", read_reproducible, "0"},
    {"progress_thread", read_progress_thread, "0"},
    {"priority", read_priority, "normal"},
    {"gpu_share", read_gpu_share, "auto"},
    {"gpu_bounce", read_gpu_bounce, "1"},
    {"node_size", read_node_size, "auto"},
    {"proxy_memory", read_proxy_memory, "host"},
    {"interface", read_interface, ""},
    {"topology", read_topology, ""},
    {"device_plugin", read_device_plugin, NULL},
};

static rondo_status apply(struct settings *settings, const struct setting *setting,
                          const char *called, const char *value)
{
    if (!setting->read(settings, value))
        return RONDO_OK;
    return FAIL(RONDO_ERROR_ARGUMENT, "the value of %s is \"%.80s\", but it must be %s", called,
                value, rondo_last_error());
}

/* Levenshtein's distance, whatever the case. `known` is shorter than NAME_BYTES. */
static size_t distance(const char *typed, size_t length, const char *known)
{
    size_t row[NAME_BYTES], columns = strlen(known);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)typed[i]) != known[j - 1]);
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

static const struct setting *nearest(const char *name, size_t length)
{
    const struct setting *best = table;
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++)
        if (distance(name, length, setting->name) < distance(name, length, best->name))
            best = setting;
    return best;
}

static const char *variable_of(const struct setting *setting, char variable[NAME_BYTES])
{
    snprintf(variable, NAME_BYTES, PREFIX "%s", setting->name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter - 'a' + 'A' : *letter);
    return variable;
}

static void warn_of_unknown_variables(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT; /* it orders nothing */
    if (atomic_flag_test_and_set(&warned))
        return;
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char variable[NAME_BYTES];
        size_t length = strcspn(*entry, "=");
        variable_of(nearest(*entry + strlen(PREFIX), length - strlen(PREFIX)), variable);
        if (strlen(variable) != length || strncmp(variable, *entry, length) != 0)
            log_line(LOG_WARN, "%.*s is not a setting, and is ignored; the nearest is %s",
                     (int)length, *entry, variable);
    }
}

rondo_status settings_from_environment(struct settings *settings)
{
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        if (setting->read == read_log && log_was_set)
            continue;
        char variable[NAME_BYTES];
        const char *value = getenv(variable_of(setting, variable));
        value = value && *value ? value : setting->initial;
        rondo_status status = value ? apply(settings, setting, variable, value) : RONDO_OK;
        if (status)
            return status;
    }
    warn_of_unknown_variables();
    return RONDO_OK;
}

void settings_list_changed(char *text, size_t bytes)
{
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        char variable[NAME_BYTES];
        const char *value = getenv(variable_of(setting, variable));
        if (value && *value && (!setting->initial || strcasecmp(value, setting->initial) != 0))
            text_append(text, bytes, "%s%s=%s", *text ? " " : "", variable, value);
    }
}

rondo_status settings_set(struct settings *settings, const char *name, const char *value)
{
    const struct setting *setting = nearest(name, strlen(name));
    if (strcmp(setting->name, name) != 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "there is no setting \"%.80s\"; the nearest is \"%s\"",
                    name, setting->name);
    rondo_status status = apply(settings, setting, name, value);
    if (!status && setting->read == read_log)
        log_was_set = true;
    return status;
}

const char *transports_text(unsigned transports, char text[SETTING_TEXT_BYTES])
{
    text[0] = '\0';
    for (size_t bit = 0; bit < COUNT_OF(transport_names); bit++)
        if (transports >> bit & 1)
            text_append_item(text, SETTING_TEXT_BYTES, ",", transport_names[bit]);
    return text;
}
