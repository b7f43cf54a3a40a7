EXTRA_DIST += tests/gpu/without_cuda.sh

if HAVE_CUDA
GPU_TESTS = tests/gpu/all_gather tests/gpu/failures tests/gpu/streams
GPU_TEST_SUPPORT = tests/gpu/workspace.cu tests/gpu/workspace.h
check_PROGRAMS += $(GPU_TESTS)
TESTS += $(GPU_TESTS)

tests_gpu_all_gather_SOURCES = tests/gpu/all_gather.cu $(GPU_TEST_SUPPORT)
tests_gpu_all_gather_LDADD = $(RANKS_LIBS) $(CUDART_LIBS)
tests_gpu_all_gather_DEPENDENCIES = $(RANKS_LIBS)
tests_gpu_all_gather_LINK = $(LINK) -no-install

tests_gpu_failures_SOURCES = tests/gpu/failures.cu $(GPU_TEST_SUPPORT)
tests_gpu_failures_LDADD = $(RANKS_LIBS) $(CUDART_LIBS)
tests_gpu_failures_DEPENDENCIES = $(RANKS_LIBS)
tests_gpu_failures_LINK = $(LINK) -no-install

tests_gpu_streams_SOURCES = tests/gpu/streams.cu $(GPU_TEST_SUPPORT)
tests_gpu_streams_LDADD = $(RANKS_LIBS) $(CUDART_LIBS)
tests_gpu_streams_DEPENDENCIES = $(RANKS_LIBS)
tests_gpu_streams_LINK = $(LINK) -no-install
else
TESTS += tests/gpu/without_cuda.sh
endif
