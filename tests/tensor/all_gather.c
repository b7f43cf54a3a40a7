/* Tensors in host memory are gathered whatever their layout, and bad ones are refused by name. */
#include "tests/tensor/cases.h"

#include <string.h>

static void every_layout(struct rank *self)
{
    gather_every_layout(self, &(struct place){.memory = &host_memory}, PAGEABLE_MEMORY);
}

/* It points to itself, so it is filled in where it lies. */
struct matrix {
    DLTensor tensor;
    int64_t shape[2], strides[2];
    float data[64];
};

static DLTensor *matrix(struct matrix *matrix, int64_t rows, int64_t columns)
{
    *matrix = (struct matrix){
        .tensor =
            {matrix->data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, matrix->shape, matrix->strides, 0},
        .shape = {rows, columns},
        .strides = {columns, 1}};
    return &matrix->tensor;
}

static rondo_status gather(const struct rank *self, const DLTensor *in, const DLTensor *out)
{
    return rondo_all_gather_tensor(in, out, NULL, self->size, self->comm, rondo_now());
}

static void expect_both(rondo_status status, const char *first, const char *second)
{
    EXPECT_STATUS(status, RONDO_ERROR_ARGUMENT);
    if (!strstr(rondo_last_error(), first) || !strstr(rondo_last_error(), second))
        FAIL("\"%s\" lacks \"%s\" or \"%s\"", rondo_last_error(), first, second);
}

static void names_both_values(struct rank *self)
{
    struct matrix a, b;
    DLTensor *in = matrix(&a, 3, 4), *out = matrix(&b, 6, 4);
    expect_both(rondo_all_gather_tensor(in, out, NULL, 5, self->comm, rondo_now()), "ranks is 5",
                "has 2");
    expect_both(gather(self, in, matrix(&b, 4, 6)), "[4, 6]", "[6, 4]");
    matrix(&b, 24, 1)->ndim = 1;
    expect_both(gather(self, in, out), "[24]", "[6, 4]");
    matrix(&b, 6, 4)->dtype.code = kDLInt;
    expect_both(gather(self, in, out), " int32", "float32");
    matrix(&b, 6, 4)->device = (DLDevice){kDLCUDA, 1};
    expect_both(gather(self, in, out), "device 1", "the host");
    matrix(&b, 0, 4)->device = (DLDevice){kDLCUDA, 1};
    expect_both(gather(self, matrix(&a, 0, 4), out), "out is on device 1", "in is on the host");
    EXPECT_OK(gather(self, matrix(&a, 3, 4), matrix(&b, 6, 4)));
}

static void refuses_bad_inputs(struct rank *self)
{
    struct matrix a, b;
    DLTensor *in = &a.tensor, *out = matrix(&b, 6, 4);
    EXPECT_REFUSED(gather(self, NULL, out), "in");
    EXPECT_REFUSED(gather(self, matrix(&a, -3, 4), out), "negative");
    EXPECT_REFUSED(gather(self, matrix(&a, INT64_MAX / 2, 4), out), "shape");
    EXPECT_REFUSED(gather(self, matrix(&a, INT64_MAX / 5, 1), out), "shape");
    matrix(&a, 3, 4)->ndim = -1;
    EXPECT_REFUSED(gather(self, in, out), "ndim");
    matrix(&a, 3, 4)->shape = NULL;
    EXPECT_REFUSED(gather(self, in, out), "shape");
    matrix(&a, 3, 4)->data = NULL;
    EXPECT_REFUSED(gather(self, in, out), "NULL");
    matrix(&a, 3, 4)->byte_offset = 2;
    EXPECT_REFUSED(gather(self, in, out), "multiple");
    matrix(&a, 3, 4)->dtype.bits = 4;
    EXPECT_REFUSED(gather(self, in, out), "type");
    matrix(&a, 3, 4)->strides[0] = INT64_MIN / 2;
    EXPECT_REFUSED(gather(self, in, out), "strides");
    EXPECT_OK(gather(self, matrix(&a, 3, 4), out));
}

static void refuses_bad_outputs(struct rank *self)
{
    struct matrix a, b;
    DLTensor *in = matrix(&a, 3, 4), *out = matrix(&b, 6, 4);
    DLManagedTensor stale, *made = &stale;
    EXPECT_REFUSED(gather(self, in, NULL), "allocated");
    EXPECT_REFUSED(rondo_all_gather_tensor(in, out, &made, 2, self->comm, rondo_now()),
                   "allocated");
    EXPECT(!made);
    b.strides[0] = 5;
    EXPECT_REFUSED(gather(self, in, out), "compact");
    in->data = matrix(&b, 6, 4)->data;
    in->byte_offset = 4;
    EXPECT_REFUSED(gather(self, in, out), "overlap");
    in->byte_offset = 30 * sizeof(float);
    a.strides[0] = -4;
    EXPECT_REFUSED(gather(self, in, out), "overlap");
    /* This one is refused only once its output has been allocated. */
    made = &stale;
    EXPECT(rondo_all_gather_tensor(in, NULL, &made, 2, self->comm, rondo_on(NULL)) && !made);
    EXPECT_OK(gather(self, matrix(&a, 3, 4), out));
}

/* A rank that needed nothing from the culprit may hear only later. */
static void expect_mismatch(const struct rank *self, rondo_status status)
{
    EXPECT_STATUS(status ? status : await_failure(self->comm), RONDO_ERROR_MISMATCH);
}

static void shapes_differ(struct rank *self)
{
    struct matrix a;
    DLTensor *in = self->rank ? matrix(&a, 3, 4) : matrix(&a, 4, 3);
    DLManagedTensor stale, *made = &stale;
    EXPECT_STATUS(rondo_all_gather_tensor(in, NULL, &made, self->size, self->comm, rondo_now()),
                  RONDO_ERROR_MISMATCH);
    EXPECT(!made);
}

static void one_is_refused(struct rank *self)
{
    struct matrix a, b;
    if (self->rank)
        EXPECT_REFUSED(gather(self, matrix(&a, 3, 4), matrix(&b, 5, 4)), "shape");
    expect_mismatch(self, gather(self, matrix(&a, 3, 4), matrix(&b, 6, 4)));
}

static void matches_plain_call(struct rank *self)
{
    struct matrix a, b;
    matrix(&a, 3, 1)->ndim = matrix(&b, 6, 1)->ndim = 1;
    a.data[2] = (float)self->rank + 1;
    EXPECT_OK(self->rank
                  ? gather(self, &a.tensor, &b.tensor)
                  : rondo_all_gather(a.data, b.data, 3, RONDO_FLOAT32, self->comm, rondo_now()));
    EXPECT(b.data[2] == 1 && b.data[5] == 2);
}

static void persistent_and_in_place(struct rank *self)
{
    struct matrix a, b;
    DLTensor *in = matrix(&a, 3, 4), *out = matrix(&b, 6, 4);
    rondo_request *request;
    a.strides[0] = 5;
    EXPECT_STATUS(rondo_all_gather_tensor(in, out, NULL, 2, self->comm, rondo_persistent(&request)),
                  RONDO_ERROR_UNSUPPORTED);
    matrix(&a, 3, 4)->data = b.data + 12 * self->rank;
    EXPECT_OK(rondo_all_gather_tensor(in, out, NULL, 2, self->comm, rondo_persistent(&request)));
    for (int round = 0; round < 3; round++) {
        b.data[12 * self->rank + 11] = (float)(10 * round + self->rank);
        EXPECT_OK(rondo_start(request));
        EXPECT_OK(rondo_wait(&request));
        EXPECT(b.data[11] == (float)(10 * round) && b.data[23] == (float)(10 * round + 1));
    }
    EXPECT_OK(rondo_request_free(&request));
}

static const struct test tests[] = {
    {"every layout is gathered in every mode", every_layout, "1,3 threads; 2 processes"},
    {"a wrong number of ranks, shape, type or device names both values", names_both_values,
     "2 threads"},
    {"a bad input is refused, and the communicator stays usable", refuses_bad_inputs, "2 threads"},
    {"so is a bad output", refuses_bad_outputs, "2 threads"},
    {"shapes that differ with one count are a mismatch", shapes_differ, "2 threads; 2 processes"},
    {"a call that only one rank refuses is a mismatch", one_is_refused, "2 threads"},
    {"a tensor of one dimension matches rondo_all_gather", matches_plain_call, "2 threads"},
    {"a compact input may be in place, and persistent", persistent_and_in_place, "2 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
