/* Gives integer ids to things that the user makes, from any thread. */
#ifndef RONDO_BASE_REGISTRY_H
#define RONDO_BASE_REGISTRY_H

#include <rondo/status.h>

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum { REGISTRY_SLOTS = 4096, REGISTRY_IDS = 1 << 29 };

/* Ids are handed out in turn, and each maps to one slot, so a stale id is told from a live one
 * until the whole range has gone round. The storage is static: it never moves and is never freed.
 */
struct registry {
    const char *plural; /* what it holds, for messages */
    int first_id;       /* above 0 */
    void *entries;      /* REGISTRY_SLOTS of them */
    size_t entry_bytes;
    int *ids; /* of each slot, or 0 if it is free */

    pthread_mutex_t lock;
    int live;
    int next; /* counted from first_id */
};

#define DEFINE_REGISTRY(name, entry_type, what, first)                \
    static entry_type name##_entries[REGISTRY_SLOTS];                 \
    static int name##_ids[REGISTRY_SLOTS];                            \
    static struct registry name = {.plural = (what),                  \
                                   .first_id = (first),               \
                                   .entries = name##_entries,         \
                                   .entry_bytes = sizeof(entry_type), \
                                   .ids = name##_ids,                 \
                                   .lock = PTHREAD_MUTEX_INITIALIZER}

/* Keeps a copy of the entry. */
rondo_status registry_add(struct registry *registry, const void *entry, int *id);

/* NULL if the id is not live. `copy` may be NULL; unlike the entry, it is safe from a removal. */
const void *registry_find(struct registry *registry, int id, void *copy);

/* False if the id is not live. */
bool registry_remove(struct registry *registry, int id);

#endif
