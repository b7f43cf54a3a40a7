/* Direct copy: a rank reads a buffer that its peer has lent, and never writes it. */
#include "transports/shm/layout.h"

#include "base/backoff.h"
#include "base/copy.h"
#include "base/log.h"
#include "device/device.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

/* A loan saves a copy, and costs the lender a wait for the answer. Between processes it also costs
 * a system call that pins each page, and writes through the cache, so slots win again for large
 * buffers and wherever one copy into them serves many readers. Mapping a GPU buffer is dearer
 * still. A loan from the heap is a plain copy, as between threads, and has none of those costs. */
#define THREAD_LOAN_FROM SHM_SHORTEST_LOAN
#define PROCESS_LOAN_FROM (2 * SHM_SHORTEST_LOAN)
#define PROCESS_LOAN_BELOW (2 * MIB)
#define PROCESS_LOAN_READERS 2
#define DEVICE_LOAN_FROM (2 * MIB)
#define LARGEST_LOAN (256 * MIB)
#define STREAM_FROM (2 * MIB)

/* Reading a freed page of a heap brings it back, so this bounds what a withdrawn loan leaves. */
#define HEAP_PIECE MIB
_Static_assert(WINDOW_BYTES % HEAP_PIECE == 0, "a piece lies in one window");

enum means { BY_SYSTEM_CALL, BY_DEVICE, BY_MAPPING };

static const uint64_t witness = 0x6f646e6f72; /* any value that stray memory is unlikely to hold */

const void *shm_witness(void)
{
    return &witness;
}

static bool read_process(int pid, void *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct iovec here = {(char *)to + done, bytes - done};
        struct iovec there = {(char *)from + done, bytes - done};
        ssize_t got = process_vm_readv(pid, &here, 1, &there, 1, 0);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* Gives NULL, or why that member's memory cannot be read. Containers and Yama often forbid it. */
static const char *obstacle_to_reading(const struct shm_member *member)
{
    uint64_t seen = 0;
    if (!member->pid)
        return "it has another namespace of process ids";
    if (!read_process(member->pid, &seen, member->witness, sizeof seen))
        return errno == ESRCH ? "it has ended" : "process_vm_readv is forbidden";
    return seen == witness ? NULL : "its process id leads to another process";
}

static bool can_read_processes(const struct shm_link *link)
{
    static atomic_flag told = ATOMIC_FLAG_INIT; /* it orders nothing */
    for (int i = 0; i < link->count; i++) {
        const struct shm_member *member = &link->members[i];
        const char *obstacle = member->same_process ? NULL : obstacle_to_reading(member);
        if (!obstacle)
            continue;
        if (!atomic_flag_test_and_set(&told))
            log_line(LOG_INFO,
                     "rank %d cannot read the memory of rank %d, so shm copies through slots: %s",
                     link->members[link->self].rank, member->rank, obstacle);
        return false;
    }
    return true;
}

static bool can_read_heaps(const struct shm_link *link)
{
    for (int i = 0; i < link->count; i++)
        if (!link->members[i].same_process && !view_is_allowed(link->members[i].pid))
            return false;
    return true;
}

void loans_open(struct shm_link *link)
{
    struct desk *desk = desk_of(link, link->self);
    desk->reads_processes = can_read_processes(link);
    desk->reads_heaps = can_read_heaps(link);
}

static const struct desk *own_desk(const struct link *base)
{
    const struct shm_link *link = (const struct shm_link *)base;
    return desk_of(link, link->self);
}

bool shm_link_reads_processes(const struct link *link)
{
    return own_desk(link)->reads_processes;
}

bool shm_link_reads_heaps(const struct link *link)
{
    return own_desk(link)->reads_heaps;
}

void shm_link_allow_loans(struct link *first, bool allowed)
{
    for (struct shm_link *link = shm(first); link; link = link->sibling)
        link->lends = allowed;
}

void shm_link_use_device(struct link *first, int device)
{
    for (struct shm_link *link = shm(first); link; link = link->sibling) {
        link->attached_device = device;
        desk_of(link, link->self)->reads_devices = true;
    }
}

void shm_link_show_device(struct link *first, int device)
{
    rondo_device_info gpu;
    if (atomic_flag_test_and_set(&shm(first)->has_shown_gpu) ||
        desk_of(shm(first), shm(first)->self)->reads_devices ||
        device_table()->describe(device, &gpu))
        return;
    for (struct shm_link *link = shm(first); link; link = link->sibling) {
        struct desk *desk = desk_of(link, link->self);
        link->shown_device = device;
        memcpy(desk->gpu, gpu.uuid, sizeof desk->gpu);
        desk->shows_gpu = true;
    }
}

void loans_close(struct shm_link *link)
{
    for (int member = 0; link->views && member < link->count; member++)
        view_close(&link->views[member]);
    free(link->views);
}

static bool in_heap(struct memory memory)
{
    return memory.exportable && !memory_on_device(memory);
}

static bool stays_in_process(const struct shm_link *link, int outlet)
{
    return outlet == link->self ? link->one_process : link->members[outlet].same_process;
}

/* Without an attachment nobody has tried it, so a member in another container gets a copy. */
static bool reads_device(const struct shm_link *link, int member, int device)
{
    const struct desk *desk = desk_of(link, member);
    if (desk->reads_devices || !desk->shows_gpu || !link->members[member].pid)
        return desk->reads_devices;
    signed char *known = &link->reached_from[member];
    if (abs(*known) != device + 1)
        *known = (signed char)(device_is_reached(device, desk->gpu) ? device + 1 : -device - 1);
    return *known > 0;
}

static bool can_read(const struct shm_link *link, int member, struct memory memory,
                     enum means means)
{
    const struct desk *desk = desk_of(link, member);
    return means == BY_DEVICE    ? reads_device(link, member, memory.device)
           : means == BY_MAPPING ? desk->reads_heaps
                                 : desk->reads_processes;
}

static bool readers_can_read(const struct shm_link *link, int outlet, struct memory memory,
                             enum means means)
{
    for (int member = 0; member < link->count; member++)
        if (reads_outlet(link, outlet, member) && !can_read(link, member, memory, means))
            return false;
    return true;
}

static bool worth_lending(const struct shm_link *link, int outlet, struct memory memory,
                          size_t bytes, bool may_call)
{
    if (stays_in_process(link, outlet))
        return memory_on_device(memory) || bytes >= THREAD_LOAN_FROM;
    if (memory_on_device(memory))
        return memory.exportable && bytes >= DEVICE_LOAN_FROM &&
               readers_can_read(link, outlet, memory, BY_DEVICE);
    if (in_heap(memory) && bytes >= HEAP_LOAN_FROM &&
        readers_can_read(link, outlet, memory, BY_MAPPING))
        return true;
    bool few_readers = outlet != link->self || link->count <= 1 + PROCESS_LOAN_READERS;
    return few_readers && may_call && bytes >= PROCESS_LOAN_FROM && bytes < PROCESS_LOAN_BELOW &&
           readers_can_read(link, outlet, memory, BY_SYSTEM_CALL);
}

size_t loan_size(const struct shm_link *link, int outlet, struct memory memory, size_t bytes,
                 bool may_call)
{
    return link->lends && worth_lending(link, outlet, memory, bytes, may_call)
               ? min_size(bytes, LARGEST_LOAN)
               : 0;
}

bool loan_needs_export(const struct shm_link *link, int outlet, struct memory memory)
{
    return memory_on_device(memory) && !stays_in_process(link, outlet);
}

rondo_status loan_export(const struct loan *loan, void *exported)
{
    rondo_status status = memory_enter(loan->memory.device);
    if (status)
        return status;
    status = device_table()->export_buffer(loan->address, exported);
    memory_leave();
    return status;
}

/* Offsets can lead from a buffer in the heap to a block outside, which would read as zeros. */
void loan_check_heap(const struct shm_link *link, int outlet, struct loan *loan)
{
    if (!in_heap(loan->memory) || stays_in_process(link, outlet))
        return;
    struct desk *desk = desk_of(link, link->self);
    loan->memory.exportable = heap_holds(loan->address, loan->bytes);
    if (loan->memory.exportable && !desk->heap.inode)
        desk->heap = heap_name();
}

static rondo_status read_thread(const struct loan *loan, void *to, struct memory memory)
{
    if (loan->bytes < STREAM_FROM || memory_on_device(memory) || memory_on_device(loan->memory))
        return memory_copy(to, memory, loan->address, loan->memory, loan->bytes);
    copy_streaming(to, loan->address, loan->bytes);
    return RONDO_OK;
}

static rondo_status read_device(int device, const struct loan *loan, const void *exported, void *to)
{
    rondo_status status = memory_enter(device);
    if (status)
        return status;
    status = device_table()->read_export(to, exported, loan->bytes);
    memory_leave();
    return status;
}

static rondo_status read_host(int pid, const struct loan *loan, void *to, struct memory memory)
{
    void *landing = memory_on_device(memory) ? malloc(loan->bytes) : to;
    if (!landing)
        return FAIL_NO_MEMORY("a message on its way to the GPU");
    rondo_status status = RONDO_OK;
    if (!read_process(pid, landing, loan->address, loan->bytes))
        status = error_from_errno(RONDO_ERROR_TRANSPORT, "process_vm_readv failed");
    if (landing == to)
        return status;
    if (!status)
        status = memory_copy(to, memory, landing, (struct memory){0}, loan->bytes);
    free(landing);
    return status;
}

static const char *find_in_heap(struct shm_link *link, int lender, uintptr_t address)
{
    if (!link->views)
        link->views = calloc((size_t)link->count, sizeof *link->views);
    return link->views ? view_find(&link->views[lender], link->members[lender].pid,
                                   &desk_of(link, lender)->heap, address)
                       : NULL;
}

/* A process that has run out of descriptors or addresses may still have the system call. */
static rondo_status read_heap(struct shm_link *link, int lender, const struct loan *loan, char *to,
                              struct memory memory)
{
    bool streams = loan->bytes >= STREAM_FROM && !memory_on_device(memory);
    rondo_status status = RONDO_OK;
    for (size_t done = 0; done < loan->bytes && !status && !desk_of(link, lender)->withdrawn;) {
        uintptr_t address = (uintptr_t)loan->address + done;
        size_t bytes = min_size(loan->bytes - done, HEAP_PIECE - address % HEAP_PIECE);
        const char *from = find_in_heap(link, lender, address);
        if (!from)
            return read_host(link->members[lender].pid, loan, to, memory);
        if (streams)
            copy_streaming(to + done, from, bytes);
        else
            status = memory_copy(to + done, memory, from, (struct memory){0}, bytes);
        done += bytes;
    }
    return status;
}

static rondo_status read_any(struct shm_link *link, int lender, const struct loan *loan,
                             const void *exported, void *to, struct memory memory)
{
    if (link->members[lender].same_process)
        return read_thread(loan, to, memory);
    const struct desk *desk = desk_of(link, link->self);
    if (memory_on_device(loan->memory))
        return read_device(desk->reads_devices ? link->attached_device : link->shown_device, loan,
                           exported, to);
    if (in_heap(loan->memory) && desk->reads_heaps)
        return read_heap(link, lender, loan, to, memory);
    return read_host(link->members[lender].pid, loan, to, memory);
}

bool loan_read(struct shm_link *link, int lender, const struct loan *loan, const void *exported,
               void *to, struct memory memory)
{
    struct desk *mine = desk_of(link, link->self), *theirs = desk_of(link, lender);
    if (link->broken)
        return false;
    mine->borrowing = lender + 1;
    rondo_status status =
        theirs->withdrawn ? RONDO_OK : read_any(link, lender, loan, exported, to, memory);
    /* A lender in another process does not wait for this read, so its buffer may have changed. */
    mine->borrowing = 0;
    if (theirs->withdrawn)
        return false; /* its fault is on the way here */
    if (status == RONDO_ERROR_NO_MEMORY)
        link->fault->raise(link->fault, status);
    else if (status)
        link->fault->suspect(link->fault, link->members[lender].rank);
    link->broken = status != RONDO_OK;
    return status == RONDO_OK;
}

/* A thread that read freed memory would crash, so those are waited for. Another process gets an
 * error or stale bytes, and may be stopped for good, so it is not. */
void loans_withdraw(struct shm_link *link)
{
    desk_of(link, link->self)->withdrawn = true;
    for (int member = 0; member < link->count; member++) {
        struct backoff backoff = {0};
        while (link->members[member].same_process &&
               desk_of(link, member)->borrowing == link->self + 1)
            backoff_pause(&backoff);
    }
}
