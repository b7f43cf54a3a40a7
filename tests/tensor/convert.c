/* Conversions on the host round once, to nearest even, and refuse what they cannot do. */
#include "tests/support/guarded.h"
#include "tests/support/ranks.h"
#include "tests/tensor/values.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void convert_and_check(rondo_type from, const void *in, rondo_type to, size_t count,
                              int rounding)
{
    struct guarded out = guarded_new(count * formats[to].bytes, formats[to].bytes);
    fesetround(rounding);
    EXPECT_OK(rondo_convert(in, from, out.data, to, count, rondo_now()));
    EXPECT(fegetround() == rounding);
    fesetround(FE_TONEAREST);
    expect_converted(from, in, to, out.data, count);
    guarded_free(&out);
}

static void for_every_pair(size_t count, int rounding)
{
    for (rondo_type from = FIRST_REAL; from <= LAST_REAL; from++) {
        unsigned char *in = samples_of(from);
        for (rondo_type to = FIRST_REAL; to <= LAST_REAL; to++)
            convert_and_check(from, in, to, formats[from].bytes > 1 ? count : min_size(count, 777),
                              rounding);
        free(in);
    }
}

static void every_pair(struct rank *self)
{
    (void)self;
    for_every_pair(SAMPLES, FE_TONEAREST);
}

static void other_rounding_mode(struct rank *self)
{
    (void)self;
    for_every_pair(2001, FE_UPWARD);
}

static uint64_t one(const void *in, rondo_type from, rondo_type to)
{
    uint64_t out = 0;
    EXPECT_OK(rondo_convert(in, from, &out, to, 1, rondo_now()));
    return out;
}

static void known_values(struct rank *self)
{
    (void)self;
    /* Each of these three is just past a tie, and would be on it after a first rounding. */
    EXPECT(one(&(double){1 + 0x1p-11 + 0x1p-40}, RONDO_FLOAT64, RONDO_FLOAT16) == 0x3c01);
    EXPECT(one(&(int32_t){0x1010001}, RONDO_INT32, RONDO_BFLOAT16) == 0x4b81);
    EXPECT(one(&(int64_t){0x1000001000000001}, RONDO_INT64, RONDO_FLOAT32) == 0x5d800001);

    EXPECT(one(&(float){2.5F}, RONDO_FLOAT32, RONDO_INT8) == 2);
    EXPECT(one(&(float){-3.5F}, RONDO_FLOAT32, RONDO_INT8) == (uint8_t)-4);
    EXPECT(one(&(float){NAN}, RONDO_FLOAT32, RONDO_INT64) == 0);
    EXPECT(one(&(float){NAN}, RONDO_FLOAT32, RONDO_BOOL) == 1);
    EXPECT(one(&(int32_t){300}, RONDO_INT32, RONDO_UINT8) == 255);
    EXPECT(one(&(int64_t){-1}, RONDO_INT64, RONDO_UINT64) == 0);
    EXPECT(one(&(float){65520}, RONDO_FLOAT32, RONDO_FLOAT16) == 0x7c00);
    EXPECT(one(&(float){1000}, RONDO_FLOAT32, RONDO_FLOAT8_E4M3) == 0x7e);
    EXPECT(one(&(float){-INFINITY}, RONDO_FLOAT32, RONDO_FLOAT8_E5M2) == 0xfb);
}

static void in_place(struct rank *self)
{
    (void)self;
    enum { COUNT = 1001 };
    for (rondo_type from = FIRST_REAL; from <= LAST_REAL; from++) {
        unsigned char *in = samples_of(from);
        for (rondo_type to = FIRST_REAL; to <= LAST_REAL; to++) {
            if (formats[from].bytes != formats[to].bytes)
                continue;
            struct guarded array = guarded_new(COUNT * formats[to].bytes, 0);
            memcpy(array.data, in, array.bytes);
            EXPECT_OK(rondo_convert(array.data, from, array.data, to, COUNT, rondo_now()));
            expect_converted(from, in, to, array.data, COUNT);
            guarded_free(&array);
        }
        free(in);
    }
}

static void refusals(struct rank *self)
{
    const rondo_type f32 = RONDO_FLOAT32, f64 = RONDO_FLOAT64;
    double in[4] = {0}, out[4];
    rondo_request *request = (rondo_request *)self;
    EXPECT_OK(rondo_convert(NULL, f32, NULL, f64, 0, rondo_now()));
    EXPECT_REFUSED(rondo_convert(NULL, f32, out, f64, 1, rondo_now()), "in");
    EXPECT_REFUSED(rondo_convert(in, f32, NULL, f64, 1, rondo_now()), "out");
    EXPECT_REFUSED(rondo_convert(in, f32, (char *)out + 4, f64, 1, rondo_now()), "out");
    EXPECT_REFUSED(rondo_convert(in, 99, out, f64, 1, rondo_now()), "in_type");
    EXPECT_REFUSED(rondo_convert(in, RONDO_BYTE, out, f64, 1, rondo_now()), "in_type");
    EXPECT_REFUSED(rondo_convert(in, f32, out, RONDO_COMPLEX64, 1, rondo_now()), "out_type");
    EXPECT_REFUSED(rondo_convert(in, f32, out, f64, SIZE_MAX / 2, rondo_now()), "count");
    EXPECT_REFUSED(rondo_convert(in, f32, in, f64, 2, rondo_now()), "overlap");
    EXPECT_REFUSED(rondo_convert(in + 1, f64, in, f64, 2, rondo_now()), "overlap");
    EXPECT_REFUSED(rondo_convert(in, f32, out, f64, 1, rondo_on_ring()), "when");
    EXPECT_REFUSED(rondo_convert(in, f32, out, f64, 1, rondo_async(&request)), "when");
    EXPECT(!request);
    /* Either there is no GPU, or it cannot touch these. */
    rondo_status status = rondo_convert(in, f32, out, f64, 1, rondo_on(NULL));
    EXPECT(status == RONDO_ERROR_UNSUPPORTED || status == RONDO_ERROR_ARGUMENT);
}

static const struct test tests[] = {
    {"every pair of types gives what long double arithmetic does", every_pair, "1 bare thread"},
    {"the caller's rounding mode changes nothing, and is kept", other_rounding_mode,
     "1 bare thread"},
    {"ties, overflow and NaN give the documented values", known_values, "1 bare thread"},
    {"types of one size convert in place", in_place, "1 bare thread"},
    {"a bad argument is refused by name", refusals, "1 bare thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
