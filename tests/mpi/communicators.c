/* Groups, communicators, and what hangs on them: attributes, names, hints and error handlers. */
#include "tests/mpi/suite.h"

#include <stdlib.h>
#include <string.h>

/* Whether its members have those ranks in the world. It frees the group. */
static bool holds(MPI_Group group, int count, const int *expected)
{
    MPI_Group world;
    int found[MOST_RANKS], found_count;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &found_count);
    MPI_Group_translate_ranks(group, found_count, (int[]){0, 1, 2, 3, 4, 5, 6, 7}, world, found);
    MPI_Group_free(&world);
    if (found_count)
        MPI_Group_free(&group);
    return found_count == count && !memcmp(found, expected, (size_t)count * sizeof(int));
}

static void groups_combine(void)
{
    if (size < 3)
        return;
    MPI_Group world, a, b, made;
    int result;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){2, 0}, &a);
    MPI_Group_range_incl(world, 1, (int[][3]){{2, 1, -1}}, &b);
    MPI_Group_intersection(a, b, &made);
    EXPECT(holds(made, 1, (int[]){2}));
    MPI_Group_difference(a, b, &made);
    EXPECT(holds(made, 1, (int[]){0}));
    MPI_Group_difference(a, world, &made);
    EXPECT(made == MPI_GROUP_EMPTY);
    MPI_Group_excl(a, 1, (int[]){0}, &made);
    EXPECT(holds(made, 1, (int[]){0}));
    MPI_Group_range_excl(world, 1, (int[][3]){{1, size - 1, 1}}, &made);
    EXPECT(holds(made, 1, (int[]){0}));
    MPI_Group_union(a, b, &made);
    MPI_Group_compare(made, world, &result);
    EXPECT(result == (size == 3 ? MPI_SIMILAR : MPI_UNEQUAL) && holds(made, 3, (int[]){2, 0, 1}));
    MPI_Group_rank(b, &result);
    EXPECT(result == (rank == 1 || rank == 2 ? 2 - rank : MPI_UNDEFINED));
    EXPECT(holds(a, 2, (int[]){2, 0}));
    EXPECT(holds(b, 2, (int[]){2, 1}));
    MPI_Group_free(&world);
}

/* Whether it works, and has the even ranks from the highest down. It frees it. */
static bool has_even_ranks(MPI_Comm comm, int count, const int *evens)
{
    if (rank % 2)
        return comm == MPI_COMM_NULL;
    int found[MOST_RANKS];
    MPI_Group group;
    MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
    MPI_Comm_group(comm, &group);
    MPI_Comm_free(&comm);
    return holds(group, count, evens) && !memcmp(found, evens, (size_t)count * sizeof(int));
}

static void subsets_become_communicators(void)
{
    int count = (size + 1) / 2, evens[MOST_RANKS];
    for (int i = 0; i < count; i++)
        evens[i] = 2 * (count - 1 - i);
    MPI_Group world, group;
    MPI_Comm comm;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, evens, &group);
    MPI_Comm_split(WORLD, rank % 2 ? MPI_UNDEFINED : 5, -rank, &comm);
    EXPECT(has_even_ranks(comm, count, evens));
    MPI_Comm_create(WORLD, group, &comm);
    EXPECT(has_even_ranks(comm, count, evens));
    if (rank % 2 == 0) {
        MPI_Comm_create_group(WORLD, group, 1, &comm);
        EXPECT(has_even_ranks(comm, count, evens));
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static void a_node_is_a_run_of_ranks(void)
{
    const char *setting = getenv("RONDO_NODE_SIZE");
    int each = setting ? (int)strtol(setting, NULL, 10) : size, found_size, found_rank;
    MPI_Comm node;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &found_size);
    MPI_Comm_rank(node, &found_rank);
    EXPECT(found_size == each && found_rank == rank % each);
    MPI_Comm_free(&node);
}

static void a_duplicate_keeps_messages_apart(void)
{
    MPI_Comm copy;
    MPI_Request requests[3];
    int got[2], result;
    MPI_Comm_idup(WORLD, &copy, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Comm_compare(WORLD, copy, &result);
    MPI_Irecv(&got[0], 1, MPI_INT, previous, 0, copy, &requests[0]);
    MPI_Isend(&size, 1, MPI_INT, next, 0, WORLD, &requests[1]);
    MPI_Recv(&got[1], 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(&rank, 1, MPI_INT, next, 0, copy, &requests[2]);
    MPI_Comm_free(&copy);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EXPECT(result == MPI_CONGRUENT && got[0] == previous && got[1] == size);
}

static void a_receive_is_cancelled_after_its_peer_has_left(void)
{
    MPI_Comm copy;
    MPI_Request request;
    MPI_Status status;
    int got, flag;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0)
        MPI_Irecv(&got, 1, MPI_INT, next, 0, copy, &request);
    else
        MPI_Comm_free(&copy);
    MPI_Barrier(WORLD);
    if (rank != 0)
        return;
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.3;)
        MPI_Test(&request, &flag, &status);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    EXPECT(flag);
    MPI_Comm_free(&copy);
}

static int copy_next(MPI_Comm comm, int key, void *state, void *in, void *out, int *kept)
{
    (void)comm, (void)key, (void)state;
    *(char **)out = (char *)in + 1;
    *kept = true;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *log)
{
    (void)comm, (void)key;
    ((char *)log)[strlen(log)] = *(char *)value;
    return MPI_SUCCESS;
}

static void attributes_follow_their_callbacks(void)
{
    char log[8] = "", letters[] = "abx", *value;
    int key, plain, found, *largest;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_next, note_deletion, &key, log);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &plain, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &first);
    MPI_Comm_set_attr(first, key, &letters[2]);
    MPI_Comm_set_attr(first, key, &letters[0]);
    MPI_Comm_set_attr(first, plain, letters);
    MPI_Comm_dup(first, &second);
    MPI_Comm_get_attr(second, plain, &value, &found);
    EXPECT(!found);
    MPI_Comm_delete_attr(second, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free_keyval(&plain);
    MPI_Comm_free(&second);
    MPI_Comm_free(&first);
    EXPECT(!strcmp(log, "xba") && key == MPI_KEYVAL_INVALID);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &largest, &found);
    EXPECT(found && *largest >= 32767);

    MPI_Datatype copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    MPI_Type_set_attr(MPI_INT, key, letters);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_delete_attr(MPI_INT, key);
    MPI_Type_get_attr(copy, key, &value, &found);
    EXPECT(found && value == letters);
    MPI_Type_free(&copy);
    MPI_Type_free_keyval(&key);
}

static void info_objects_keep_their_keys(void)
{
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY + MPI_MAX_OBJECT_NAME];
    int found, number;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "second", "two");
    MPI_Info_set(info, "first", "one");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "first");
    MPI_Info_get_nkeys(info, &number);
    MPI_Info_get_nthkey(copy, 1, text);
    EXPECT(number == 1 && !strcmp(text, "second"));
    MPI_Info_get_valuelen(copy, "first", &number, &found);
    MPI_Info_get(copy, "first", number, text, &found);
    EXPECT(found && !strcmp(text, "one"));
    MPI_Info_get(info, "first", number, text, &found);
    EXPECT(!found);
    MPI_Info_free(&copy);
    MPI_Info_free(&info);
    MPI_Comm_get_name(WORLD, text, &number);
    EXPECT(!strcmp(text, "MPI_COMM_WORLD") && number == 14);
}

static struct {
    MPI_Comm comm;
    int class;
} handled;

static void handle(MPI_Comm *comm, int *code, ...)
{
    handled.comm = *comm;
    MPI_Error_class(*code, &handled.class);
}

static void handlers_are_inherited_and_called(void)
{
    MPI_Comm parent, child;
    MPI_Errhandler made, inherited = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(handle, &made);
    MPI_Errhandler handler = made;
    MPI_Comm_dup(MPI_COMM_SELF, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);
    MPI_Comm_get_errhandler(child, &inherited);
    EXPECT(inherited == made && handler == MPI_ERRHANDLER_NULL);
    MPI_Errhandler_free(&inherited);

    int class, code, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the mesh is tangled");
    MPI_Comm_call_errhandler(child, code);
    MPI_Error_string(code, text, &length);
    EXPECT(handled.comm == child && handled.class == class && !strcmp(text, "the mesh is tangled"));
    MPI_Comm_free(&child);
}

static void do_nothing(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

static void freed_handles_are_null(void)
{
    MPI_Comm comm;
    MPI_Group group;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Op_create(do_nothing, true, &op);
    MPI_Send_init(&rank, 1, MPI_INT, 0, 0, comm, &request);
    EXPECT(!MPI_Request_free(&request) && request == MPI_REQUEST_NULL);
    EXPECT(!MPI_Op_free(&op) && op == MPI_OP_NULL);
    EXPECT(!MPI_Type_free(&type) && type == MPI_DATATYPE_NULL);
    EXPECT(!MPI_Group_free(&group) && group == MPI_GROUP_NULL);
    EXPECT(!MPI_Comm_free(&comm) && comm == MPI_COMM_NULL);
}

const struct test communicator_tests[] = {
    {"groups combine in MPI's order", groups_combine, false},
    {"a subset becomes a communicator in three ways", subsets_become_communicators, false},
    {"the ranks of a node share a communicator", a_node_is_a_run_of_ranks, false},
    {"a duplicate keeps messages apart, and outlives its handle", a_duplicate_keeps_messages_apart,
     false},
    {"a receive can be cancelled after its peer has freed the communicator",
     a_receive_is_cancelled_after_its_peer_has_left, false},
    {"attributes are copied and deleted by their callbacks", attributes_follow_their_callbacks,
     false},
    {"info objects keep their keys", info_objects_keep_their_keys, false},
    {"error handlers are inherited, and get a program's own codes",
     handlers_are_inherited_and_called, false},
    {"a handle that is freed becomes null", freed_handles_are_null, false},
    {0},
};
