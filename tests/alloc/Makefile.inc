ALLOC_TEST_SUPPORT = tests/alloc/usage.c tests/alloc/usage.h
check_PROGRAMS += tests/alloc/buffers tests/alloc/mapped
TESTS += tests/alloc/buffers tests/alloc/mapped

tests_alloc_buffers_SOURCES = tests/alloc/buffers.c $(ALLOC_TEST_SUPPORT)
tests_alloc_mapped_SOURCES = tests/alloc/mapped.c $(ALLOC_TEST_SUPPORT)

if HAVE_CUDA
check_PROGRAMS += tests/alloc/gpu
TESTS += tests/alloc/gpu
tests_alloc_gpu_SOURCES = tests/alloc/gpu.cu $(GPU_TEST_SUPPORT)
tests_alloc_gpu_LDADD = $(GPU_TEST_LIBS)
endif
