/* What NCCL's interface refuses on one rank: bad arguments, and the functions that Rondo lacks. */
#define RONDO_NCCL_ALONE
#include "tests/device/cpu_device.h"
#include "tests/nccl/cases.h"

#include <dlfcn.h>
#include <stdlib.h>

#define EXPECT_INVALID(call, text) (EXPECT((call) == ncclInvalidArgument), EXPECT_SAID(text))

/* The function reads no arguments, so it is given none. */
#define RESULT(function) EXPECT(((ncclResult_t(*)(void))(function))() == ncclInvalidUsage)
#define GROUP_END RESULT
#define NUMBER(function) EXPECT(((int (*)(void))(function))() == -1)
#define TEAM(function) EXPECT(((struct team(*)(void))(function))().ranks == 0)
#define NOTHING(function) ((void (*)(void))(function))()

struct team {
    int ranks, rank, stride;
};

static void lacking_functions(struct rank *self)
{
    (void)self;
#define TOPIC(title)
#define LACKS(kind, name)             \
    kind(dlsym(RTLD_DEFAULT, #name)); \
    EXPECT_SAID("does not provide " #name);
#include "compat/nccl/lacking.def"
}

static void making(struct rank *self)
{
    ncclComm_t comm;
    ncclUniqueId id;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    int version;
    (void)self;
    EXPECT(ncclGetVersion(&version) == ncclSuccess && version == NCCL_VERSION_CODE);
    EXPECT_INVALID(ncclGetVersion(NULL), "version is NULL");
    EXPECT_INVALID(ncclGetUniqueId(NULL), "id is NULL");
    EXPECT_INVALID(ncclCommInitAll(NULL, 1, NULL), "comms is NULL");
    EXPECT_INVALID(ncclCommInitAll(&comm, 0, NULL), "count is 0");
    EXPECT_INVALID(ncclCommInitAll(&comm, 1, (int[]){-1}), "device -1");
    EXPECT_INVALID(ncclCommInitRankScalable(&comm, 1, 0, 0, &id, NULL), "needs an id");
    EXPECT(ncclGetUniqueId(&id) == ncclSuccess);
    config.blocking = 2;
    comm = (ncclComm_t)&id;
    EXPECT_INVALID(ncclCommInitRankConfig(&comm, 1, id, 0, &config), "config.blocking is 2");
    EXPECT(!comm);
    EXPECT(ncclGroupStart() == ncclSuccess);
    EXPECT_INVALID(ncclCommInitRankConfig(&comm, 1, id, 0, &config), "config.blocking is 2");
    EXPECT(ncclGroupEnd() == ncclInvalidArgument);

    config.blocking = 0;
    EXPECT(setenv("NCCL_COMM_BLOCKING", "1", true) == 0);
    EXPECT(ncclCommInitRankConfig(&comm, 1, id, 0, &config) == ncclSuccess);
    EXPECT(ncclCommDestroy(comm) == ncclSuccess);
}

static void using_one(struct rank *self)
{
    ncclComm_t comm, child;
    ncclRedOp_t op;
    void *handle;
    float scalar = 2;
    (void)self;
    EXPECT(ncclCommInitAll(&comm, 1, NULL) == ncclSuccess);
    EXPECT_INVALID(ncclCommGetAsyncError(comm, NULL), "state is NULL");
    EXPECT_INVALID(ncclCommCuDevice(comm, NULL), "device is NULL");
    EXPECT_INVALID(ncclCommShrink(comm, NULL, 0, &child, NULL, 9), "no flag 9");
    EXPECT_INVALID(ncclRecv(&scalar, 1, ncclFloat, -1, comm, NULL), "peer is -1");
    EXPECT_INVALID(ncclCommRegister(comm, NULL, 4, &handle), "buffer is NULL");
    EXPECT_INVALID(ncclCommWindowRegister(comm, &scalar, 4, NULL, 0), "window is NULL");
    EXPECT_INVALID(
        ncclRedOpCreatePreMulSum(NULL, &scalar, ncclFloat, ncclScalarHostImmediate, comm),
        "op is NULL");
    EXPECT_INVALID(
        ncclRedOpCreatePreMulSum(&op, &scalar, ncclNumTypes, ncclScalarHostImmediate, comm),
        "no type");

    /* The communicator takes this with it. */
    EXPECT(ncclCommRegister(comm, &scalar, 4, &handle) == ncclSuccess);
    EXPECT_INVALID(ncclCommDeregister(NULL, handle), "communicator is NULL");
    EXPECT(ncclCommDestroy(comm) == ncclSuccess);
}

static const struct test tests[] = {
    {"each function that Rondo lacks says so", lacking_functions, "1 bare threads"},
    {"mistakes in making a communicator are named", making, "1 bare threads"},
    {"so are mistakes in using one", using_one, "1 bare threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
