/* Whichever allocation fails in a call of NCCL's, it gives ncclSystemError and says why. */
#define RONDO_NCCL_ALONE
#include "compat/nccl/nccl.h"
#include "tests/shortage/sweep.h"

static ncclComm_t comm;

static rondo_status status_of(ncclResult_t result)
{
    return !result                     ? RONDO_OK
           : result == ncclSystemError ? RONDO_ERROR_NO_MEMORY
                                       : RONDO_ERROR_ARGUMENT;
}

static const char *last_error(void)
{
    return ncclGetLastError(NULL);
}

static rondo_status make_everything(const struct rank *self)
{
    ncclRedOp_t op;
    int size = 0;
    (void)self;
    comm = NULL;
    TRY(status_of(ncclCommInitAll(&comm, 1, NULL)));
    TRY(status_of(ncclCommCount(comm, &size)));
    EXPECT(size == 1);
    return status_of(
        ncclRedOpCreatePreMulSum(&op, &(float){2}, ncclFloat, ncclScalarHostImmediate, comm));
}

static void destroy(const struct rank *self, rondo_status status)
{
    (void)self, (void)status;
    EXPECT(ncclCommDestroy(comm) == ncclSuccess);
}

static void communicator(struct rank *self)
{
    sweep(self, &(struct pass){NULL, make_everything, destroy, last_error});
}

static const struct test tests[] = {
    {"a communicator and an operator", communicator, "1 bare threads"},
};

int main(int argc, char **argv)
{
    return sweeps_main(argc, argv, tests, COUNT_OF(tests));
}
