# The harness for tests that use the public interface alone; see tests/support/ranks.h.
check_LTLIBRARIES += libranks.la
libranks_la_SOURCES = tests/support/board.c tests/support/board.h tests/support/expect.c \
	tests/support/expect.h tests/support/guarded.c tests/support/guarded.h \
	tests/support/pattern.h tests/support/ranks.c tests/support/ranks.h
RANKS_LIBS = libranks.la libtap.la librondo.la

# Calls of every operation, and what they should give; see tests/support/run.h.
check_LTLIBRARIES += libtrials.la
libtrials_la_SOURCES = tests/support/call.c tests/support/memory.c tests/support/memory.h \
	tests/support/numbers.c tests/support/numbers.h tests/support/oracle.c \
	tests/support/oracle.h tests/support/random.c tests/support/random.h tests/support/run.c \
	tests/support/run.h tests/support/sums.c tests/support/sums.h tests/support/trial.c \
	tests/support/trial.h
libtrials_la_LIBADD = -lm
TRIALS_LIBS = libtrials.la $(RANKS_LIBS)

API_TESTS = tests/api/all_gather tests/api/arguments tests/api/barrier tests/api/failures \
	tests/api/large tests/api/mismatches tests/api/mistakes tests/api/opaque tests/api/random \
	tests/api/refusals tests/api/reproducible tests/api/requests tests/api/rings \
	tests/api/small tests/api/threads
API_TEST_SUPPORT = tests/api/gather.c tests/api/gather.h
check_PROGRAMS += $(API_TESTS) tests/api/hello
TESTS += $(API_TESTS) tests/api/start.sh
EXTRA_DIST += tests/api/start.sh

tests_api_all_gather_SOURCES = tests/api/all_gather.c $(API_TEST_SUPPORT)
tests_api_arguments_SOURCES = tests/api/arguments.c $(API_TEST_SUPPORT)
tests_api_failures_SOURCES = tests/api/failures.c $(API_TEST_SUPPORT)
tests_api_hello_SOURCES = tests/api/hello.c $(API_TEST_SUPPORT)
tests_api_rings_SOURCES = tests/api/rings.c $(API_TEST_SUPPORT)
