# Each allocation fails in its turn; see tests/shortage/hooks.h.
check_LTLIBRARIES += libsweep.la
libsweep_la_SOURCES = tests/shortage/device_hooks.c tests/shortage/hooks.c tests/shortage/hooks.h \
	tests/shortage/sweep.c tests/shortage/sweep.h
SWEEP_LIBS = libsweep.la $(CPU_DEVICE_LIBS)

SHORTAGE_TESTS = tests/shortage/calls tests/shortage/mpi tests/shortage/nccl tests/shortage/setup \
	tests/shortage/starved
check_PROGRAMS += $(SHORTAGE_TESTS)
TESTS += $(SHORTAGE_TESTS)

tests_shortage_calls_LDADD = $(SWEEP_LIBS)
tests_shortage_mpi_LDADD = src/compat/mpi/libmpi_abi.la $(SWEEP_LIBS)
tests_shortage_nccl_LDFLAGS = $(OWN_COPY_FIRST)
tests_shortage_nccl_LDADD = src/compat/nccl/libnccl.la $(SWEEP_LIBS)
tests_shortage_setup_LDADD = $(SWEEP_LIBS)
tests_shortage_starved_LDADD = $(SWEEP_LIBS)

$(tests_shortage_mpi_OBJECTS): src/compat/mpi/include/mpi.h
