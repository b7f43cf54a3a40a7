/* Points the imports of Rondo's libraries at the hooks. Unlike interposing, that works beside a
 * sanitizer's allocator, and touches no other library. */
#include "tests/shortage/hooks.h"

#include "base/util.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATH_FRAMES = 7, MOST_PATHS = 4096, MOST_LIBRARIES = 8 };

static struct {
    uint64_t paths[MOST_PATHS];
    int path_count, frame_count;
    void *frames[PATH_FRAMES];
    const char *function;
} * failed;

static struct {
    uintptr_t start, end;
} libraries[MOST_LIBRARIES];

_Thread_local bool hooks_paused;
static int library_count;
static atomic_bool armed, device_spared;
static _Atomic(enum starved) starved;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_in_rondo(uintptr_t address)
{
    for (int i = 0; i < library_count; i++)
        if (address >= libraries[i].start && address < libraries[i].end)
            return true;
    return false;
}

static bool is_new(void *const *frames, int count)
{
    uint64_t path = 0;
    for (int i = 0; i < count; i++)
        if (is_in_rondo((uintptr_t)frames[i]))
            path = hash_mix(path, (uintptr_t)frames[i]);
    for (int i = 0; i < failed->path_count; i++)
        if (failed->paths[i] == path)
            return false;
    if (failed->path_count == MOST_PATHS)
        abort();
    failed->paths[failed->path_count++] = path;
    return true;
}

static bool is_monitor(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return !strcmp(name, "rondo-monitor");
}

void hooks_starve(enum starved threads)
{
    starved = threads;
}

static bool strike(const char *function)
{
    if (starved && strstr(function, "alloc") && (starved == STARVE_ALL || is_monitor())) {
        errno = ENOMEM;
        return true;
    }
    if (!armed || hooks_paused || is_monitor())
        return false;
    void *frames[PATH_FRAMES];
    int count = backtrace(frames, PATH_FRAMES);
    pthread_mutex_lock(&lock);
    bool strikes = armed && is_new(frames, count);
    if (strikes) {
        armed = false;
        failed->function = function;
        failed->frame_count = count;
        memcpy(failed->frames, frames, sizeof frames);
    }
    pthread_mutex_unlock(&lock);
    if (strikes && getenv("TEST_SHOW_PATHS"))
        hooks_show_path();
    if (strikes)
        errno = ENOMEM;
    return strikes;
}

void hooks_arm(void)
{
    pthread_mutex_lock(&lock);
    failed->function = NULL;
    device_spared = false;
    armed = true;
    pthread_mutex_unlock(&lock);
}

void hooks_spare_device(void)
{
    device_spared = true;
}

bool hooks_strike_device(const char *function)
{
    return !device_spared && strike(function);
}

const char *hooks_disarm(void)
{
    pthread_mutex_lock(&lock);
    armed = false;
    const char *function = failed->function;
    pthread_mutex_unlock(&lock);
    return function;
}

void hooks_show_path(void)
{
    if (failed->function) {
        fprintf(stderr, "%s was made to fail, at\n", failed->function);
        backtrace_symbols_fd(failed->frames, failed->frame_count, STDERR_FILENO);
    }
}

/* A function with its type, what it gives when it fails, its parameters, and their names. */
#define HOOKS(X)                                                                    \
    X(void *, malloc, NULL, (size_t a), (a))                                        \
    X(void *, calloc, NULL, (size_t a, size_t b), (a, b))                           \
    X(void *, realloc, NULL, (void *a, size_t b), (a, b))                           \
    X(void *, aligned_alloc, NULL, (size_t a, size_t b), (a, b))                    \
    X(int, posix_memalign, ENOMEM, (void **a, size_t b, size_t c), (a, b, c))       \
    X(char *, strdup, NULL, (const char *a), (a))                                   \
    X(char *, strndup, NULL, (const char *a, size_t b), (a, b))                     \
    X(void *, tsearch, NULL, (const void *a, void **b, __compar_fn_t c), (a, b, c)) \
    X(FILE *, open_memstream, NULL, (char **a, size_t *b), (a, b))                  \
    X(FILE *, fopen, NULL, (const char *a, const char *b), (a, b))                  \
    X(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f),  \
      (a, b, c, d, e, f))                                                           \
    X(int, memfd_create, -1, (const char *a, unsigned b), (a, b))                   \
    X(int, ftruncate, -1, (int a, off_t b), (a, b))                                 \
    X(int, fallocate, -1, (int a, int b, off_t c, off_t d), (a, b, c, d))           \
    X(int, eventfd, -1, (unsigned a, int b), (a, b))                                \
    X(int, epoll_create1, -1, (int a), (a))                                         \
    X(int, socket, -1, (int a, int b, int c), (a, b, c))                            \
    X(int, listen, -1, (int a, int b), (a, b))                                      \
    X(int, getifaddrs, -1, (struct ifaddrs * *a), (a))                              \
    X(int, pthread_create, ENOMEM,                                                  \
      (pthread_t * a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists of parameters */
#define DEFINE(type, name, failure, parameters, arguments) \
    static type hooked_##name parameters                   \
    {                                                      \
        return strike(#name) ? (failure) : name arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
HOOKS(DEFINE)

static const struct {
    const char *name;
    void *function;
} hooks[] = {
#define ENTRY(type, name, ...) {#name, hooked_##name},
    HOOKS(ENTRY){"dlsym", hooked_dlsym}};

/* The loader has already made the addresses in a dynamic section absolute. */
static uintptr_t dynamic_entry(const ElfW(Dyn) * entry, int tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */
static void redirect(uintptr_t base, const ElfW(Dyn) * dynamic, int table_tag, int size_tag)
{
    const ElfW(Rela) *imports = (void *)dynamic_entry(dynamic, table_tag);
    const ElfW(Sym) *symbols = (void *)dynamic_entry(dynamic, DT_SYMTAB);
    const char *names = (void *)dynamic_entry(dynamic, DT_STRTAB);
    const uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < dynamic_entry(dynamic, size_tag) / sizeof *imports; i++) {
        const char *name = names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name;
        uintptr_t slot = base + imports[i].r_offset;
        for (size_t hook = 0; hook < COUNT_OF(hooks); hook++)
            if (!strcmp(name, hooks[hook].name) &&
                !mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE))
                *(void **)slot = hooks[hook].function;
    }
}

static int hook_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    const char *name = basename(library->dlpi_name);
    if (!strstr(name, "rondo") && !strstr(name, "libmpi_abi") && !strstr(name, "libnccl"))
        return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            libraries[library_count].start = start;
            libraries[library_count++].end = start + part->p_memsz;
        } else if (part->p_type == PT_DYNAMIC) {
            redirect(library->dlpi_addr, (void *)start, DT_JMPREL, DT_PLTRELSZ);
            redirect(library->dlpi_addr, (void *)start, DT_RELA, DT_RELASZ);
        }
    }
    return library_count == MOST_LIBRARIES;
}
/* NOLINTEND(performance-no-int-to-ptr) */

void hooks_install(void)
{
    failed = mmap(NULL, sizeof *failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (failed == MAP_FAILED)
        abort();
    backtrace(failed->frames, 1); /* The first call loads a library. */
    dl_iterate_phdr(hook_library, NULL);
}
