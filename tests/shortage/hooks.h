/* Makes the calls fail through which Rondo's libraries get memory, descriptors and threads, and
 * those of the device table. The calls of the test, of UCX and of PMIx are left alone. So are the
 * monitor's, unless it is starved, since its shortage fails every communicator of the process.
 *
 * A *path* is such a call with its nearest callers. While the hooks are armed, the first path that
 * has never failed does so, and that disarms them. A test repeats its work until none is left. */
#ifndef RONDO_TESTS_SHORTAGE_HOOKS_H
#define RONDO_TESTS_SHORTAGE_HOOKS_H

#include <stdbool.h>

/* For the libraries that are loaded by now. Forked children share the record of paths. */
void hooks_install(void);

void hooks_arm(void);

/* Until they are armed again. Nothing can be freed on a device that cannot be entered. */
void hooks_spare_device(void);

/* Gives the name of the function that failed since the hooks were armed, or NULL. */
const char *hooks_disarm(void);

/* Writes the path that failed last to standard error, in a form that addr2line takes. With
 * $TEST_SHOW_PATHS set, each is written as it fails, which helps after a crash. */
void hooks_show_path(void);

/* Until the next call, every allocation fails in the threads named, armed or not. */
enum starved { STARVE_NONE, STARVE_MONITOR, STARVE_ALL };
void hooks_starve(enum starved threads);

/* While this is set, nothing fails in this thread. */
extern _Thread_local bool hooks_paused;

/* For the device's hooks: says whether this call is the one to fail. */
bool hooks_strike_device(const char *function);

/* Stands for dlsym, and wraps a device plug-in's table. */
void *hooked_dlsym(void *library, const char *name);

#endif
