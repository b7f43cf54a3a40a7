# Streams without a GPU; see tests/device/cpu_device.h. The plug-in is loaded, and not linked.
check_LTLIBRARIES += libcpudevice.la
libcpudevice_la_SOURCES = tests/device/cpu_device.c tests/device/cpu_device.h
libcpudevice_la_LIBADD = -ldl
EXTRA_libcpudevice_la_DEPENDENCIES = plugins/rondo-cpu.la
CPU_DEVICE_LIBS = libcpudevice.la $(TRIALS_LIBS)

DEVICE_TESTS = tests/device/random
check_PROGRAMS += $(DEVICE_TESTS)
TESTS += $(DEVICE_TESTS)

tests_device_random_SOURCES = tests/device/random.c
tests_device_random_LDADD = $(CPU_DEVICE_LIBS)
tests_device_random_LDFLAGS = -no-install
