/* Gathers tensors of many layouts, and checks each element by its indexes. */
#include "tests/tensor/cases.h"

#include <stdlib.h>
#include <string.h>

enum { STORAGE = 256 << 10, MOST_DIMENSIONS = 5, GUARD = 0xa5, MARGIN = 64 };

struct layout {
    const char *name;
    DLDataType dtype;
    int dimensions;
    int64_t shape[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
    uint64_t offset; /* in elements */
    bool no_strides;
};

/* clang-format off */
static const struct layout layouts[] = {
    {"float32, no strides", {kDLFloat, 32, 1},   2, {6, 50},         {50, 1},           3,    true},
    {"int64, odd ones",     {kDLInt, 64, 1},     3, {4, 1, 5},       {5, 999, 1},       0,    false},
    {"bool, transposed",    {6, 8, 1},           2, {70, 33},        {1, 70},           1,    false},
    {"int8, every third",   {kDLInt, 8, 1},      1, {2500},          {3},               0,    false},
    {"uint8, wide rows",    {kDLUInt, 8, 1},     2, {100, 512},      {1024, 1},         32,   false},
    {"int16, reversed",     {kDLInt, 16, 1},     2, {9, 11},         {-11, -1},         98,   false},
    {"int32, broadcast",    {kDLInt, 32, 1},     3, {5, 7, 6},       {0, 6, 1},         2,    false},
    {"float16, odd rows",   {kDLFloat, 16, 1},   2, {41, 37},        {40, 1},           5,    false},
    {"bfloat16, permuted",  {kDLBfloat, 16, 1},  4, {2, 5, 3, 8},    {120, 8, 40, 1},   0,    false},
    {"float64, sliced",     {kDLFloat, 64, 1},   5, {2, 3, 1, 4, 5}, {240, 80, 7, 10, 2}, 1,  false},
    {"complex64, columns",  {kDLComplex, 64, 1}, 2, {13, 7},         {1, 13},           0,    false},
    {"complex128, stepped", {kDLComplex, 128, 1}, 1, {300},          {-2},              600,  false},
    {"three lanes",         {kDLUInt, 8, 3},     2, {10, 4},         {1, 10},           1,    false},
    {"a scalar",            {kDLFloat, 32, 1},   0, {0},             {0},               7,    true},
    {"no rows",             {kDLFloat, 32, 1},   2, {0, 4},          {1, 9},            0,    false},
    {"no columns",          {kDLInt, 32, 1},     2, {3, 0},          {0, 1},            0,    false},
};
/* clang-format on */

enum mode { NOW, ASYNC, GROUPED, ON_STREAM, GROUPED_ON_STREAM, ON_RING, MODES };
static const char *const mode_names[MODES] = {
    "now", "async", "in a group", "in a stream", "in a group and a stream", "on the ring"};

struct gathering {
    const struct rank *self;
    const struct place *place;
    enum memory_kind kind;
    unsigned char *in, *out, *host;
    size_t room; /* of the last two */
    uint64_t seed;
};

static unsigned char stored(uint64_t seed, int rank, size_t byte)
{
    return (unsigned char)(hash_mix(seed * MOST_RANKS + (uint64_t)rank, byte / 8) >> byte % 8 * 8);
}

static size_t element_bytes(const struct layout *layout)
{
    return (size_t)layout->dtype.bits * layout->dtype.lanes / 8;
}

static size_t count_of(const struct layout *layout)
{
    size_t count = 1;
    for (int i = 0; i < layout->dimensions; i++)
        count *= (size_t)layout->shape[i];
    return count;
}

static size_t position_of(const struct layout *layout, size_t element)
{
    int64_t position = (int64_t)layout->offset, rest = (int64_t)element;
    for (int i = layout->dimensions - 1; i >= 0; rest /= layout->shape[i--])
        position += rest % layout->shape[i] * layout->strides[i];
    return (size_t)position * element_bytes(layout);
}

static void fill_input(const struct gathering *job, const struct layout *layout)
{
    size_t used = 0;
    for (size_t i = 0; i < count_of(layout); i++)
        used = max_size(used, position_of(layout, i) + element_bytes(layout));
    for (size_t i = 0; i < used; i++)
        job->host[i] = stored(job->seed, job->self->rank, i);
    job->place->memory->copy(job->place->memory, job->in, job->host, max_size(used, 1));
}

static void expect_elements(const struct gathering *job, const struct layout *layout,
                            const unsigned char *got)
{
    size_t bytes = element_bytes(layout), count = count_of(layout);
    for (int rank = 0; rank < job->self->size; rank++) {
        for (size_t i = 0; i < count; i++, got += bytes) {
            size_t position = position_of(layout, i);
            for (size_t k = 0; k < bytes; k++)
                if (got[k] != stored(job->seed, rank, position + k))
                    FAIL("byte %zu of element %zu from rank %d is %#x, not %#x", k, i, rank, got[k],
                         stored(job->seed, rank, position + k));
        }
    }
}

static void gather_in_mode(const struct gathering *job, enum mode mode, const DLTensor *in,
                           const DLTensor *out, DLManagedTensor **allocated)
{
    const struct rank *self = job->self;
    rondo_request *request = NULL;
    bool grouped = mode == GROUPED || mode == GROUPED_ON_STREAM;
    rondo_when when = mode == ASYNC       ? rondo_async(&request)
                      : mode == ON_RING   ? rondo_on_ring()
                      : mode >= ON_STREAM ? rondo_on(job->place->memory->stream)
                                          : rondo_now();
    if (grouped)
        EXPECT_OK(rondo_group_begin());
    EXPECT_OK(rondo_all_gather_tensor(in, out, allocated, self->size, self->comm, when));
    if (grouped)
        EXPECT_OK(rondo_group_end());
    EXPECT_OK(mode >= ON_STREAM ? rondo_comm_sync(self->comm) : rondo_wait(&request));
}

static void expect_described_as(const DLTensor *got, const DLTensor *wanted)
{
    EXPECT(got->ndim == wanted->ndim && !got->byte_offset && (uintptr_t)got->data % 256 == 0);
    EXPECT(got->dtype.code == wanted->dtype.code && got->dtype.bits == wanted->dtype.bits &&
           got->dtype.lanes == wanted->dtype.lanes);
    DLDeviceType type = wanted->device.device_type;
    EXPECT(got->device.device_type == (type == kDLCUDAManaged ? kDLCUDA : type));
    EXPECT(type == kDLCUDAManaged || got->device.device_id == wanted->device.device_id);
    int64_t stride = 1;
    for (int i = got->ndim - 1; i >= 0; stride *= wanted->shape[i--])
        EXPECT(got->shape[i] == wanted->shape[i] && got->strides[i] == stride);
}

static DLDevice device_of(const struct gathering *job)
{
    if (job->kind == PAGEABLE_MEMORY || job->kind == PINNED_MEMORY)
        return (DLDevice){job->kind == PINNED_MEMORY ? kDLCUDAHost : kDLCPU, 0};
    return job->kind == MANAGED_MEMORY ? (DLDevice){kDLCUDAManaged, 0}
                                       : (DLDevice){kDLCUDA, job->place->device};
}

static void gather(const struct gathering *job, struct layout layout, enum mode mode,
                   bool allocates)
{
    const struct memory *memory = job->place->memory;
    size_t bytes = count_of(&layout) * element_bytes(&layout) * (size_t)job->self->size;
    int64_t joined[MOST_DIMENSIONS];
    memcpy(joined, layout.shape, sizeof joined);
    joined[0] = (layout.dimensions ? joined[0] : 1) * job->self->size;
    DLTensor in = {job->in,
                   device_of(job),
                   layout.dimensions,
                   layout.dtype,
                   layout.shape,
                   layout.no_strides ? NULL : layout.strides,
                   layout.offset * element_bytes(&layout)};
    DLTensor out = {job->out, in.device, in.ndim ? in.ndim : 1, in.dtype, joined, NULL, MARGIN};
    fill_input(job, &layout);
    memset(job->host, GUARD, bytes + 2 * MARGIN);
    memory->copy(memory, job->out, job->host, bytes + 2 * MARGIN);

    DLManagedTensor *made = NULL;
    gather_in_mode(job, mode, &in, allocates ? NULL : &out, allocates ? &made : NULL);
    memory->copy(memory, job->host, job->out, bytes + 2 * MARGIN);
    if (made) {
        expect_described_as(&made->dl_tensor, &out);
        if (bytes)
            memory->copy(memory, job->host + MARGIN, made->dl_tensor.data, bytes);
        made->deleter(made);
    }
    expect_elements(job, &layout, job->host + MARGIN);
    for (size_t i = 0; i < MARGIN; i++)
        EXPECT(job->host[i] == GUARD && job->host[MARGIN + bytes + i] == GUARD);
    /* Freeing waits for a GPU's streams, so no rank's next kernel may be waiting there. */
    rank_barrier(job->self);
}

void gather_every_layout(const struct rank *self, const struct place *place, enum memory_kind kind)
{
    const struct memory *memory = place->memory;
    struct gathering job = {self, place, kind, .room = STORAGE * (size_t)self->size};
    job.in = memory->take(memory, kind, FOR_INPUT, STORAGE);
    job.out = memory->take(memory, kind, FOR_OUTPUT, job.room);
    job.host = malloc(job.room);
    EXPECT(job.host);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        for (int mode = 0; mode < (kind == PAGEABLE_MEMORY ? ON_STREAM : MODES); mode++) {
            bool allocates = (i + (size_t)mode) % 2;
            expect_context("%s, in %s memory, %s, with the output %s", layouts[i].name,
                           memory_names[kind], mode_names[mode], allocates ? "allocated" : "given");
            job.seed++;
            gather(&job, layouts[i], mode, allocates);
        }
    }
    free(job.host);
    memory->give_back(job.in);
    memory->give_back(job.out);
}
