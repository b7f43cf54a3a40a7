/* NCCL's interface, with the CPU as the device. */
#define RONDO_NCCL_ALONE
#include "tests/device/cpu_device.h"
#include "tests/nccl/cases.h"

#define ON_CPU(name)                                  \
    static void name(struct rank *self)               \
    {                                                 \
        struct memory memory = cpu_memory_open(self); \
        test_##name(self, &memory);                   \
        cpu_memory_close(&memory);                    \
    }
ON_CPU(operations)
ON_CPU(communicators)
ON_CPU(failures)
ON_CPU(death)

enum { RANKS = 3 };

/* Two communicators take part in one group. */
static void sum_on_both(ncclComm_t comms[2][RANKS], const int *devices)
{
    int *values[RANKS];
    void *streams[RANKS];
    EXPECT_SUCCESS(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        int device;
        values[rank] = cpu_allocate(devices[rank], 2 * sizeof(int));
        streams[rank] = cpu_stream_create(devices[rank]);
        for (int i = 0; i < 2; i++) {
            values[rank][i] = (i + 1) << rank;
            EXPECT_SUCCESS(ncclCommCuDevice(comms[i][rank], &device));
            EXPECT(device == devices[rank]);
            EXPECT_SUCCESS(ncclAllReduce(values[rank] + i, values[rank] + i, 1, ncclInt, ncclSum,
                                         comms[i][rank], streams[rank]));
        }
    }
    EXPECT_SUCCESS(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++) {
        cpu_stream_wait(streams[rank]);
        EXPECT(values[rank][0] == 7 && values[rank][1] == 14);
        cpu_stream_destroy(streams[rank]);
        cpu_free(values[rank]);
    }
}

static void one_thread_drives_all(struct rank *self)
{
    const int devices[RANKS] = {2, 0, 2}, too_many = CPU_DEVICES + 1;
    ncclComm_t comms[2][RANKS], none[CPU_DEVICES + 1];
    ncclUniqueId id;
    (void)self;
    EXPECT_NCCL(ncclCommInitAll(none, too_many, NULL), ncclInvalidArgument);
    EXPECT_SAID("device 4");
    EXPECT_SUCCESS(ncclCommInitAll(comms[0], RANKS, devices));
    EXPECT_SUCCESS(ncclGetUniqueId(&id));
    EXPECT_SUCCESS(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        EXPECT_OK(cpu_table()->enter(devices[rank]));
        EXPECT_SUCCESS(ncclCommInitRank(&comms[1][rank], RANKS, id, rank));
        cpu_table()->leave();
    }
    EXPECT_SUCCESS(ncclGroupEnd());
    sum_on_both(comms, devices);
    for (int i = 0; i < 2 * RANKS; i++)
        EXPECT_SUCCESS(ncclCommDestroy(comms[i / RANKS][i % RANKS]));
}

static const struct test tests[] = {
    {"each operation, type and operator is right, in graphs too", operations,
     "3 unattached threads; 2 unattached processes"},
    {"communicators are made, split and shrunk, with and without blocking", communicators,
     "3 unattached threads; 3 unattached processes"},
    {"refusals, a mismatch and an abort name their causes", failures,
     "2 unattached threads; 3 unattached processes"},
    {"a death is named, and the others shrink", death, "3 unattached processes keep-going"},
    {"one thread drives all ranks of two communicators", one_thread_drives_all, "1 bare thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
