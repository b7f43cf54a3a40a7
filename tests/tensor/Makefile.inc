check_LTLIBRARIES += libtensorcases.la
libtensorcases_la_SOURCES = tests/tensor/cases.h tests/tensor/convert_cases.c \
	tests/tensor/gather_cases.c tests/tensor/values.c tests/tensor/values.h
TENSOR_LIBS = libtensorcases.la $(TRIALS_LIBS)

TENSOR_TESTS = tests/tensor/all_gather tests/tensor/convert tests/tensor/plug_in
check_PROGRAMS += $(TENSOR_TESTS)
TESTS += $(TENSOR_TESTS)

tests_tensor_all_gather_LDADD = $(TENSOR_LIBS)
tests_tensor_convert_LDADD = $(TENSOR_LIBS)
tests_tensor_plug_in_LDADD = libtensorcases.la $(CPU_DEVICE_LIBS)

if HAVE_CUDA
TENSOR_TESTS += tests/tensor/gpu
tests_tensor_gpu_SOURCES = tests/tensor/gpu.cu $(GPU_TEST_SUPPORT)
tests_tensor_gpu_LDADD = $(TENSOR_LIBS) $(CUDART_LIBS)
endif
