/* Whichever allocation fails in an MPI call, it gives MPI_ERR_NO_MEM or the right result. */
#include "src/compat/mpi/include/mpi.h"
#include "tests/shortage/sweep.h"

#define INTS(...) ((int[]){__VA_ARGS__})
#define TRY_MPI(call) TRY(status_of(call))

static char message[MPI_MAX_ERROR_STRING];

static struct {
    MPI_Comm comms[4];
    MPI_Datatype types[3];
    MPI_Request requests[2];
    MPI_Group group;
    MPI_Info infos[2];
    MPI_Op op;
    int key;
} own;

static rondo_status status_of(int code)
{
    if (code)
        MPI_Error_string(code, message, &(int){0});
    return !code ? RONDO_OK : code == MPI_ERR_NO_MEM ? RONDO_ERROR_NO_MEMORY : RONDO_ERROR_ARGUMENT;
}

static const char *last_error(void)
{
    return message;
}

static void make_comm(const struct rank *self)
{
    (void)self;
    own = (__typeof__(own)){0};
    EXPECT(!MPI_Comm_dup(MPI_COMM_WORLD, &own.comms[0]));
}

#define FREE_IF_MADE(handle, null, function) \
    EXPECT(!(handle) || (handle) == (null) || !function(&(handle)))

static void free_all(const struct rank *self, rondo_status status)
{
    (void)self, (void)status;
    for (size_t i = 0; i < COUNT_OF(own.requests); i++)
        FREE_IF_MADE(own.requests[i], MPI_REQUEST_NULL, MPI_Request_free);
    for (size_t i = 0; i < COUNT_OF(own.comms); i++)
        FREE_IF_MADE(own.comms[i], MPI_COMM_NULL, MPI_Comm_free);
    for (size_t i = 0; i < COUNT_OF(own.types); i++)
        FREE_IF_MADE(own.types[i], MPI_DATATYPE_NULL, MPI_Type_free);
    for (size_t i = 0; i < COUNT_OF(own.infos); i++)
        FREE_IF_MADE(own.infos[i], MPI_INFO_NULL, MPI_Info_free);
    FREE_IF_MADE(own.group, MPI_GROUP_NULL, MPI_Group_free);
    FREE_IF_MADE(own.op, MPI_OP_NULL, MPI_Op_free);
    FREE_IF_MADE(own.key, MPI_KEYVAL_INVALID, MPI_Comm_free_keyval);
}

static rondo_status make_communicators(const struct rank *self)
{
    int *value = NULL, flag;
    (void)self;
    TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &own.key, NULL));
    TRY_MPI(MPI_Comm_set_attr(own.comms[0], own.key, &flag));
    TRY_MPI(MPI_Comm_group(own.comms[0], &own.group));
    TRY_MPI(MPI_Comm_create_group(own.comms[0], own.group, 0, &own.comms[1]));
    TRY_MPI(MPI_Dist_graph_create(own.comms[1], 1, INTS(0), INTS(1), INTS(0), MPI_UNWEIGHTED,
                                  MPI_INFO_NULL, false, &own.comms[2]));
    TRY_MPI(MPI_Comm_dup(own.comms[0], &own.comms[3]));
    TRY_MPI(MPI_Comm_get_attr(own.comms[3], own.key, &value, &flag));
    EXPECT(value == &flag);
    TRY_MPI(MPI_Comm_get_info(own.comms[0], &own.infos[0]));
    return status_of(MPI_Info_dup(own.infos[0], &own.infos[1]));
}

static void do_nothing(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

/* Each type takes the first and the third of three integers. */
static rondo_status make_types(void)
{
    TRY_MPI(MPI_Type_vector(2, 1, 2, MPI_INT, &own.types[0]));
    TRY_MPI(MPI_Type_indexed(2, INTS(1, 1), INTS(0, 2), MPI_INT, &own.types[1]));
    TRY_MPI(MPI_Type_create_subarray(2, INTS(2, 2), INTS(2, 1), INTS(0, 0), MPI_ORDER_C, MPI_INT,
                                     &own.types[2]));
    for (size_t i = 0; i < COUNT_OF(own.types); i++)
        TRY_MPI(MPI_Type_commit(&own.types[i]));
    return RONDO_OK;
}

static rondo_status move_data(const struct rank *self)
{
    static int in[4] = {1, 2, 3, 4}, out[3][4];
    MPI_Comm comm = own.comms[0];
    (void)self;
    out[0][2] = out[1][2] = out[2][2] = 0;
    TRY(make_types());
    TRY_MPI(MPI_Op_create(do_nothing, true, &own.op));
    TRY_MPI(MPI_Reduce_scatter(in, out[0], INTS(1), own.types[0], own.op, comm));
    TRY_MPI(MPI_Ialltoallw(in, INTS(1), INTS(0), &own.types[1], out[1], INTS(1), INTS(0),
                           &own.types[2], comm, &own.requests[0]));
    TRY_MPI(MPI_Wait(&own.requests[0], MPI_STATUS_IGNORE));
    TRY_MPI(MPI_Sendrecv(in, 1, own.types[0], 0, 0, out[2], 1, own.types[1], 0, 0, comm,
                         MPI_STATUS_IGNORE));
    EXPECT(out[0][2] == 3 && out[1][2] == 3 && out[2][2] == 3);
    return RONDO_OK;
}

static void sweep_work(struct rank *self, rondo_status (*work)(const struct rank *self))
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    sweep(self, &(struct pass){make_comm, work, free_all, last_error});
    EXPECT(!MPI_Finalize());
}

static void communicators(struct rank *self)
{
    sweep_work(self, make_communicators);
}

static void data(struct rank *self)
{
    sweep_work(self, move_data);
}

static const struct test tests[] = {
    {"communicators, attributes and hints", communicators, "1 bare threads"},
    {"datatypes, and calls that use them", data, "1 bare threads"},
};

int main(int argc, char **argv)
{
    return sweeps_main(argc, argv, tests, COUNT_OF(tests));
}
