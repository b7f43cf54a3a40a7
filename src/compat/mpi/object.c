/* Makes and ends objects, and gives numbers to their handles. */
#include "compat/mpi/object.h"

#include <pthread.h>

struct object *predefined_objects[PREDEFINED_HANDLES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The object with number PREDEFINED_HANDLES + i is at i. */
static struct {
    struct object **objects;
    int room, first_free;
} numbered;

void tables_lock(void)
{
    pthread_mutex_lock(&lock);
}

void tables_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

int refuse_handle(enum kind kind, const char *name)
{
    static const struct {
        int class;
        const char *noun;
    } kinds[] = {
        [KIND_COMM - KIND_NONE] = {MPI_ERR_COMM, "communicator"},
        [KIND_DATATYPE - KIND_NONE] = {MPI_ERR_TYPE, "datatype"},
        [KIND_ERRHANDLER - KIND_NONE] = {MPI_ERR_ERRHANDLER, "error handler"},
        [KIND_GROUP - KIND_NONE] = {MPI_ERR_GROUP, "group"},
        [KIND_INFO - KIND_NONE] = {MPI_ERR_INFO, "info object"},
        [KIND_KEYVAL - KIND_NONE] = {MPI_ERR_KEYVAL, "key"},
        [KIND_MESSAGE - KIND_NONE] = {MPI_ERR_REQUEST, "matched message"},
        [KIND_OP - KIND_NONE] = {MPI_ERR_OP, "operator"},
        [KIND_REQUEST - KIND_NONE] = {MPI_ERR_REQUEST, "request"},
    };
    if (kind == KIND_COMM && !object_of(MPI_COMM_WORLD, KIND_COMM))
        return REFUSE(MPI_ERR_COMM,
                      "there are no communicators before MPI_Init or after MPI_Finalize");
    return REFUSE(kinds[kind - KIND_NONE].class, "%s is not a valid %s", name,
                  kinds[kind - KIND_NONE].noun);
}

void *object_create(enum kind kind, size_t bytes)
{
    struct object *object = calloc(1, bytes);
    if (object)
        object_init(object, kind);
    return object;
}

void object_destroy(struct object *object)
{
    if (object->number) {
        int place = object->number - PREDEFINED_HANDLES;
        tables_lock();
        numbered.objects[place] = NULL;
        numbered.first_free = (int)least(numbered.first_free, place);
        tables_unlock();
    }
    /* Until the memory is used again, this catches a copy of the handle. */
    *(volatile enum kind *)&object->kind = KIND_NONE;
    free(object);
}

void object_predefine(struct object *object, enum kind kind, void *handle)
{
    *object = (struct object){.kind = kind, .handle = handle};
    predefined_objects[(uintptr_t)handle] = object;
}

static void give_number(struct object *object)
{
    while (numbered.first_free < numbered.room && numbered.objects[numbered.first_free])
        numbered.first_free++;
    if (numbered.first_free == numbered.room) {
        int room = 2 * numbered.room + 64;
        struct object **objects = reallocarray(numbered.objects, (size_t)room, sizeof(void *));
        if (!objects)
            return;
        numbered.objects = objects;
        while (numbered.room < room)
            objects[numbered.room++] = NULL;
    }
    numbered.objects[numbered.first_free] = object;
    object->number = PREDEFINED_HANDLES + numbered.first_free;
}

int handle_to_number(void *handle)
{
    if ((uintptr_t)handle < PREDEFINED_HANDLES)
        return (int)(uintptr_t)handle;
    struct object *object = handle;
    tables_lock();
    if (!object->number)
        give_number(object);
    tables_unlock();
    return object->number;
}

void *handle_from_number(int number)
{
    if (number < PREDEFINED_HANDLES)
        return number < 0 ? NULL : (void *)(uintptr_t)number;
    int place = number - PREDEFINED_HANDLES;
    tables_lock();
    void *handle = place < numbered.room ? numbered.objects[place] : NULL;
    tables_unlock();
    return handle;
}

int name_get(const char *stored, char *name, int *length)
{
    tables_lock();
    *length = copy_text(name, stored, MPI_MAX_OBJECT_NAME);
    tables_unlock();
    return MPI_SUCCESS;
}

int name_set(char *stored, const char *name)
{
    tables_lock();
    for (int length = copy_text(stored, name, MPI_MAX_OBJECT_NAME);
         length && stored[length - 1] == ' ';)
        stored[--length] = '\0';
    tables_unlock();
    return MPI_SUCCESS;
}
