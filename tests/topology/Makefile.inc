check_PROGRAMS += tests/topology/topology
TESTS += tests/topology/topology
tests_topology_topology_SOURCES = tests/topology/machine.c tests/topology/machine.h \
	tests/topology/topology.c
tests_topology_topology_LDADD = libtopology.la libbase.la libtap.la
tests_topology_topology_LDFLAGS = -no-install
