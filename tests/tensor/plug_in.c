/* Conversions and tensors on the plug-in that makes the CPU a device. */
#include "tests/tensor/cases.h"

#include "tests/device/cpu_device.h"

#include <string.h>

static struct place place_of(const struct rank *self, const struct memory *memory)
{
    return (struct place){memory, cpu_device_of(self->rank), cpu_stream_wait};
}

static void conversions(struct rank *self)
{
    struct memory memory = cpu_memory_open(self);
    struct place place = place_of(self, &memory);
    convert_every_pair(&place);
    convert_between_kinds(&place);
    cpu_memory_close(&memory);
}

static void two_devices(struct rank *self)
{
    (void)self;
    float *in = cpu_allocate(1, sizeof *in), pageable = 0;
    int32_t *out = cpu_allocate(2, sizeof *out);
    void *stream = cpu_stream_create(2);
    *in = 7.5F;
    EXPECT_OK(rondo_convert(in, RONDO_FLOAT32, out, RONDO_INT32, 1, rondo_now()));
    EXPECT(*out == 8);
    EXPECT_REFUSED(rondo_convert(in, RONDO_FLOAT32, out, RONDO_INT32, 1, rondo_on(stream)),
                   "in is on device 1");
    EXPECT_MESSAGE("device 2");
    EXPECT_REFUSED(rondo_convert(&pageable, RONDO_FLOAT32, out, RONDO_INT32, 1, rondo_on(stream)),
                   "pageable");
    cpu_stream_destroy(stream);
    cpu_free(in);
    cpu_free(out);
}

static void layouts(struct rank *self)
{
    struct memory memory = cpu_memory_open(self);
    struct place place = place_of(self, &memory);
    gather_every_layout(self, &place, DEVICE_MEMORY);
    gather_every_layout(self, &place, PINNED_MEMORY);
    cpu_memory_close(&memory);
}

/* The input is every other one of four. */
static DLTensor strided_pair(int32_t *data, int device)
{
    static int64_t two = 2;
    return (DLTensor){data, {kDLCUDA, device}, 1, {kDLInt, 32, 1}, &two, &two, 0};
}

static void first_call_on_ring(struct rank *self)
{
    struct memory memory = cpu_memory_open(self);
    int32_t *data = cpu_allocate(cpu_device_of(self->rank), 4 * sizeof *data);
    for (int i = 0; i < 4; i++)
        data[i] = 10 * self->rank + i;
    DLTensor in = strided_pair(data, cpu_device_of(self->rank));
    DLManagedTensor *made;
    EXPECT_OK(rondo_all_gather_tensor(&in, NULL, &made, 2, self->comm, rondo_on_ring()));
    EXPECT_OK(rondo_comm_sync(self->comm));
    EXPECT(!memcmp(made->dl_tensor.data, (int32_t[]){0, 2, 10, 12}, 4 * sizeof *data));
    made->deleter(made);
    cpu_free(data);
    cpu_memory_close(&memory);
}

static void wrong_devices(struct rank *self)
{
    int32_t *data = cpu_allocate(3, 4 * sizeof *data), *other = cpu_allocate(2, 4 * sizeof *data);
    DLTensor in = strided_pair(data, 1), out = strided_pair(other, 2);
    DLManagedTensor *made;
    EXPECT_REFUSED(rondo_all_gather_tensor(&in, NULL, &made, 1, self->comm, rondo_now()),
                   "device 1");
    EXPECT_MESSAGE("device 3");
    in.device.device_id = 3;
    out.strides = NULL;
    EXPECT_REFUSED(rondo_all_gather_tensor(&in, &out, NULL, 1, self->comm, rondo_now()),
                   "device 2");
    EXPECT_MESSAGE("device 3");
    EXPECT_REFUSED(rondo_all_gather_tensor(&in, NULL, &made, 1, self->comm, rondo_on_ring()),
                   "device 3");
    EXPECT(!made);
    cpu_free(data);
    cpu_free(other);
}

static const struct test tests[] = {
    {"conversions in any memory give the host's bits", conversions, "1 bare thread"},
    {"two devices convert now, but not in a stream", two_devices, "1 bare thread"},
    {"every layout is gathered in every mode", layouts, "3 threads; 2 processes"},
    {"a strided input may be what attaches the communicator", first_call_on_ring,
     "2 unattached threads"},
    {"a wrong device is named beside the right one", wrong_devices, "1 thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
