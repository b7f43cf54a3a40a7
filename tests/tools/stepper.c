/* Records a thread's path with x86's trap flag, and then reads the instructions on it. */
#include "tests/tools/stepper.h"

#include "tests/support/expect.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#ifdef __x86_64__

enum { TRAP_FLAG = 0x100, LONGEST_PATH = 1 << 16 };
enum { LOCK_PREFIX = 0xf0, EXCHANGE_BYTE = 0x86, EXCHANGE = 0x87, REGISTER_OPERAND = 0xc0 };

static const char *const allocator_names[] = {"malloc",        "calloc",         "realloc",  "free",
                                              "aligned_alloc", "posix_memalign", "memalign", NULL};
static const char *const mutex_names[] = {"pthread_mutex_lock",    "pthread_mutex_trylock",
                                          "pthread_rwlock_rdlock", "pthread_rwlock_wrlock",
                                          "pthread_spin_lock",     NULL};

static const unsigned char *path[LONGEST_PATH];
static volatile sig_atomic_t length, stepping;

/* The kernel clears the flag for the handler, and then restores what the context holds. */
static void note_step(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    if (!stepping || length == LONGEST_PATH)
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if (length == 0 || path[length - 1] != next)
        path[length++] = next;
}

/* It makes a call, so the compiler keeps nothing below the stack pointer for pushfq to spoil. */
__attribute__((noinline)) static void record_path(void (*function)(void *), void *argument)
{
    struct sigaction action = {.sa_sigaction = note_step, .sa_flags = SA_SIGINFO};
    EXPECT(sigaction(SIGTRAP, &action, NULL) == 0);
    length = 0;
    stepping = true;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "cc", "memory");
    function(argument);
    stepping = false;
}

static bool is_prefix(unsigned char byte)
{
    static const unsigned char legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64,
                                           0x65, 0x66, 0x67, 0xf2, 0xf3};
    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof legacy);
}

static const unsigned char *past_prefixes(const unsigned char *code)
{
    while (is_prefix(*code))
        code++;
    return code;
}

/* An exchange with memory locks without the prefix. */
static bool is_atomic(const unsigned char *code)
{
    return code[0] == LOCK_PREFIX ||
           ((code[0] == EXCHANGE || code[0] == EXCHANGE_BYTE) && code[1] < REGISTER_OPERAND);
}

static bool is_system_call(const unsigned char *code)
{
    return code[0] == 0x0f && code[1] == 0x05;
}

static long calls_on_path(const char *const *names)
{
    long calls = 0;
    for (; *names; names++) {
        const void *entry = dlsym(RTLD_DEFAULT, *names);
        EXPECT(entry);
        for (int i = 0; i < length; i++)
            calls += path[i] == entry;
    }
    return calls;
}

void stepper_count(void (*function)(void *argument), void *argument, struct steps *sum)
{
    record_path(function, argument);
    if (length == LONGEST_PATH)
        FAIL("the call took over %d instructions", LONGEST_PATH);
    sum->instructions += length;
    for (int i = 0; i < length; i++) {
        sum->atomics += is_atomic(past_prefixes(path[i]));
        sum->system_calls += is_system_call(past_prefixes(path[i]));
    }
    sum->allocations += calls_on_path(allocator_names);
    sum->mutexes += calls_on_path(mutex_names);
}

void stepper_write_path(FILE *file, const char *label)
{
    Dl_info object;
    for (int i = 0; i < length; i++)
        if (dladdr(path[i], &object))
            fprintf(file, "%s %s %#tx\n", label, object.dli_fname,
                    path[i] - (const unsigned char *)object.dli_fbase);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

const char *stepper_obstacle(void)
{
    record_path(do_nothing, NULL);
    return length ? NULL : "the trap flag has no effect here, as under an emulator";
}

#else

const char *stepper_obstacle(void)
{
    return "instructions are counted on x86-64 only";
}

void stepper_count(void (*function)(void *argument), void *argument, struct steps *sum)
{
    (void)function;
    (void)argument;
    (void)sum;
    FAIL("%s", stepper_obstacle());
}

void stepper_write_path(FILE *file, const char *label)
{
    (void)file;
    (void)label;
    FAIL("%s", stepper_obstacle());
}

#endif
