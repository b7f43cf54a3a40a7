COMMS_TESTS = tests/comms/split tests/comms/join tests/comms/twins tests/comms/cost \
	tests/comms/library
check_PROGRAMS += $(COMMS_TESTS) tests/comms/joiner
TESTS += $(COMMS_TESTS) tests/comms/nodes.sh tests/comms/with_mpi.sh
EXTRA_DIST += tests/comms/members.h tests/comms/nodes.sh tests/comms/with_mpi.sh examples/with_mpi.c

tests_comms_split_LDADD = $(RANKS_LIBS)
tests_comms_split_LDFLAGS = -no-install

tests_comms_join_LDADD = $(RANKS_LIBS)
tests_comms_join_LDFLAGS = -no-install

tests_comms_joiner_LDADD = $(RANKS_LIBS)
tests_comms_joiner_LDFLAGS = -no-install

tests_comms_twins_LDADD = $(RANKS_LIBS)
tests_comms_twins_LDFLAGS = -no-install

tests_comms_cost_LDADD = $(RANKS_LIBS)
tests_comms_cost_LDFLAGS = -no-install

tests_comms_library_LDADD = $(RANKS_LIBS)
tests_comms_library_LDFLAGS = -no-install
