# The cases are the same on every device; see tests/timing/cases.h.
TIMING_CASES = tests/timing/cases.c tests/timing/cases.h tests/timing/gates.c \
	tests/timing/graphs.c tests/timing/timers.c
check_PROGRAMS += tests/timing/errors tests/timing/on_cpu
TESTS += tests/timing/errors tests/timing/on_cpu

tests_timing_on_cpu_SOURCES = tests/timing/on_cpu.c $(TIMING_CASES)
tests_timing_on_cpu_LDADD = $(CPU_DEVICE_LIBS)

if HAVE_CUDA
check_PROGRAMS += tests/timing/on_gpu
TESTS += tests/timing/on_gpu
tests_timing_on_gpu_SOURCES = tests/timing/on_gpu.cu $(TIMING_CASES) $(GPU_TEST_SUPPORT)
tests_timing_on_gpu_LDADD = $(GPU_TEST_LIBS)
endif
