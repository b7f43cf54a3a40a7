/* Runs each kernel on buffers that end where their data does. Run it under
 * `compute-sanitizer --target-processes all`, with a larger $TEST_TIME_LIMIT.
 *
 * That tool runs one kernel of a process at a time, so no two ranks here share a process. */
#include "tests/gpu/gpu_memory.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

static void run_on_stream(const rank *self, const gpu_memory &table, trial call)
{
    call.mode = ON_STREAM;
    call.kind[FOR_INPUT] = call.kind[FOR_OUTPUT] = DEVICE_MEMORY;
    run_described(&call, self->comm, &table);
}

static void each_operation_and_algorithm(const rank *self, const gpu_memory &table)
{
    for (size_t number = 0; number < CASES_IN_DECK; number++) {
        trial call = random_trial(1, number, self->rank, self->size, &table);
        if (call.op >= USER_COMMUTATIVE) {
            call.op = RONDO_SUM;
            call.type = RONDO_BFLOAT16;
        }
        call.count = min_size(call.count, 200003 / trial_element_bytes(&call));
        run_on_stream(self, table, call);
    }
}

/* The count leaves a tail after the widest loads, and every other call is off their alignment. */
static void each_type_and_operator(const rank *self, const gpu_memory &table)
{
    trial call = {};
    call.operation = ALL_REDUCE;
    call.count = 4099;
    for (call.type = 0; call.type < OPAQUE_TYPE; call.type++) {
        for (call.op = 0; call.op < USER_COMMUTATIVE; call.op++) {
            call.shift[FOR_INPUT] = (call.op + call.type) % 2;
            if (makes_sense(call.op, call.type))
                run_on_stream(self, table, call);
        }
    }
}

static void every_kernel(rank *self)
{
    gpu_memory table = gpu_memory_open_exact(self);
    each_operation_and_algorithm(self, table);
    each_type_and_operator(self, table);
    gpu_memory_close(self, table);
}

static const test tests[] = {
    {"for memcheck: kernels stay inside buffers that have no slack", every_kernel,
     "1 thread; 2 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
