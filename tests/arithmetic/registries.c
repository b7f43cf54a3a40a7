/* Making, finding and freeing types and operators, and which of them go together. */
#include "base/error.h"
#include "base/operators.h"
#include "base/types.h"
#include "tests/support/tap.h"

#include <rondo.h>

#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { LIMIT = 4096, THREADS = 4, ROUNDS = 20000 };

static void keep_left(const void *left, void *right, size_t count, rondo_type type, void *context)
{
    (void)context;
    memcpy(right, left, count * rondo_type_size(type));
}

static bool says(const char *words)
{
    bool found = strstr(rondo_last_error(), words) != NULL;
    if (!found)
        tap_note("\"%s\" lacks \"%s\"", rondo_last_error(), words);
    return found;
}

/* An earlier call's message may have the same words, so it is wiped first. */
#define REFUSED(call, words) (error_write("-"), (call) == RONDO_ERROR_ARGUMENT && says(words))

static bool describes_opaque_type(void)
{
    rondo_type type;
    if (rondo_type_create_opaque(37, &type))
        return false;
    const struct type_info *info = type_find(type);
    bool good = info->opaque && info->alignment == 1 && rondo_type_size(type) == 37 &&
                strcmp(rondo_type_name(type), "opaque") == 0 && !type_find(RONDO_BYTE)->opaque;
    rondo_type freed = type;
    return rondo_type_free(&type) == RONDO_OK && good && type == -1 && !rondo_type_name(freed);
}

static bool refuses_bad_arguments(void)
{
    rondo_type type = RONDO_FLOAT32;
    rondo_op op = RONDO_MAX, unknown = 99;
    double scalar[2] = {0};
    return REFUSED(rondo_type_create_opaque(0, &type), "bytes") &&
           REFUSED(rondo_type_create_opaque((size_t)-1, &type), "bytes") &&
           REFUSED(rondo_type_create_opaque(1, NULL), "type") &&
           REFUSED(rondo_type_free(NULL), "type") && REFUSED(rondo_type_free(&type), "float32") &&
           REFUSED(rondo_type_free(&unknown), "99") && REFUSED(rondo_op_free(NULL), "op") &&
           REFUSED(rondo_op_free(&op), "max") && REFUSED(rondo_op_free(&unknown), "99") &&
           REFUSED(rondo_op_create(NULL, true, NULL, &op), "function") &&
           REFUSED(rondo_op_create(keep_left, true, NULL, NULL), "op") &&
           REFUSED(rondo_op_create_scaled_sum(NULL, RONDO_INT8, &op), "scalar") &&
           REFUSED(rondo_op_create_scaled_sum(scalar, RONDO_INT8, NULL), "op") &&
           REFUSED(rondo_op_create_scaled_sum(scalar, 99, &op), "99") &&
           REFUSED(rondo_op_create_scaled_sum(scalar, RONDO_COMPLEX64, &op), "complex64");
}

static bool refuses_stale_ids(void)
{
    rondo_type first;
    if (rondo_type_create_opaque(1, &first))
        return false;
    rondo_type type = first;
    for (int i = 0; i < 1000000; i++)
        if (rondo_type_free(&type) || rondo_type_create_opaque(2, &type) || type_find(first))
            return false;
    return REFUSED(rondo_type_free(&first), "freed") && REFUSED(rondo_op_free(&type), "op") &&
           rondo_type_free(&type) == RONDO_OK;
}

static bool stops_at_the_limit(void)
{
    static rondo_op ops[LIMIT];
    rondo_op extra;
    bool good = true;
    for (int i = 0; i < LIMIT; i++)
        good &= rondo_op_create(keep_left, false, &ops[i], &ops[i]) == RONDO_OK;
    good &=
        rondo_op_create(keep_left, false, NULL, &extra) == RONDO_ERROR_NO_MEMORY && says("4096");
    good &= !rondo_op_free(&ops[7]) && !rondo_op_create(keep_left, false, &ops[7], &ops[7]);
    for (int i = 0; i < LIMIT; i++) {
        struct op_info info;
        good &= op_find(ops[i], &info) && info.context == &ops[i] && !rondo_op_free(&ops[i]);
    }
    return good;
}

static void *churn(void *result)
{
    bool good = true;
    for (size_t i = 1; i <= ROUNDS && good; i++) {
        rondo_op op;
        rondo_type type;
        struct op_info info;
        good = !rondo_op_create(keep_left, i % 2, result, &op) &&
               !rondo_type_create_opaque(i, &type) && op_find(op, &info) &&
               info.context == result && info.commutative == i % 2 && rondo_type_size(type) == i &&
               !rondo_op_free(&op) && !rondo_type_free(&type);
    }
    *(bool *)result = good;
    return NULL;
}

static bool serves_threads(void)
{
    pthread_t threads[THREADS];
    bool results[THREADS], good = true;
    int started = 0;
    while (started < THREADS && !pthread_create(&threads[started], NULL, churn, &results[started]))
        started++;
    for (int i = 0; i < started; i++)
        good &= !pthread_join(threads[i], NULL) && results[i];
    return good && started == THREADS;
}

/* `takes` has a letter for each operator, in their order. */
static bool takes_just(rondo_type type, const char *takes)
{
    struct op_info info = {.function = keep_left};
    bool good = op_check(&info, type) == RONDO_OK;
    for (rondo_op op = RONDO_SUM; op <= RONDO_XOR; op++) {
        good &= op_find(op, &info);
        if (takes[op] == 'y') {
            good &= op_check(&info, type) == RONDO_OK;
            continue;
        }
        good &= REFUSED(op_check(&info, type), "op ") && says(rondo_op_name(op)) &&
                says(rondo_type_name(type));
        for (rondo_op other = RONDO_SUM; other <= RONDO_XOR; other++)
            good &= takes[other] != 'y' || says(rondo_op_name(other));
    }
    return good;
}

static bool pairs_types_with_operators(void)
{
    rondo_type opaque;
    bool good = !rondo_type_create_opaque(4, &opaque) && takes_just(opaque, "--------") &&
                !rondo_type_free(&opaque);
    good &= takes_just(RONDO_BYTE, "-----yyy") && takes_just(RONDO_BOOL, "-----yyy");
    for (rondo_type type = RONDO_INT8; type <= RONDO_UINT64; type++)
        good &= takes_just(type, "yyyyyyyy");
    for (rondo_type type = RONDO_FLOAT8_E4M3; type <= RONDO_FLOAT64; type++)
        good &= takes_just(type, "yyyyy---");
    return good && takes_just(RONDO_COMPLEX64, "yy--y---") &&
           takes_just(RONDO_COMPLEX128, "yy--y---");
}

static bool scaled_sum_keeps_its_scalar(void)
{
    int32_t scalar = 42, kept;
    rondo_op op;
    struct op_info info;
    if (rondo_op_create_scaled_sum(&scalar, RONDO_INT32, &op) || !op_find(op, &info))
        return false;
    memcpy(&kept, info.scalar, sizeof kept);
    return rondo_op_free(&op) == RONDO_OK && op == -1 && kept == 42 && !info.scalar_on_device &&
           op_check(&info, RONDO_INT32) == RONDO_OK &&
           REFUSED(op_check(&info, RONDO_FLOAT32), "float32") && says("int32") &&
           REFUSED(op_check(&info, RONDO_BOOL), "bool");
}

int main(void)
{
    tap_ok(describes_opaque_type(), "an opaque type has its size and name until it is freed");
    tap_ok(refuses_bad_arguments(), "bad arguments are refused by name");
    tap_ok(refuses_stale_ids(), "a freed id is still refused after a million others");
    tap_ok(stops_at_the_limit(), "one operator too many is refused, until another is freed");
    tap_ok(serves_threads(), "threads create, find and free at once");
    tap_ok(pairs_types_with_operators(), "a type takes its operators, and a refusal lists them");
    tap_ok(scaled_sum_keeps_its_scalar(),
           "a scaled sum copies its scalar, and takes only its type");
    return tap_done();
}
