# The harness for tests that use the public interface alone; see tests/support/ranks.h.
check_LTLIBRARIES += libranks.la
libranks_la_SOURCES = tests/support/board.c tests/support/board.h tests/support/expect.c \
	tests/support/expect.h tests/support/guarded.c tests/support/guarded.h \
	tests/support/pattern.h tests/support/ranks.c tests/support/ranks.h
RANKS_LIBS = libranks.la libtap.la librondo.la

API_TESTS = tests/api/all_gather tests/api/arguments tests/api/failures tests/api/rings
API_TEST_SUPPORT = tests/api/gather.c tests/api/gather.h
check_PROGRAMS += $(API_TESTS) tests/api/hello
TESTS += $(API_TESTS) tests/api/start.sh
EXTRA_DIST += tests/api/start.sh

tests_api_all_gather_SOURCES = tests/api/all_gather.c $(API_TEST_SUPPORT)
tests_api_all_gather_LDADD = $(RANKS_LIBS)
tests_api_all_gather_LDFLAGS = -no-install

tests_api_arguments_SOURCES = tests/api/arguments.c $(API_TEST_SUPPORT)
tests_api_arguments_LDADD = $(RANKS_LIBS)
tests_api_arguments_LDFLAGS = -no-install

tests_api_failures_SOURCES = tests/api/failures.c $(API_TEST_SUPPORT)
tests_api_failures_LDADD = $(RANKS_LIBS)
tests_api_failures_LDFLAGS = -no-install

tests_api_hello_SOURCES = tests/api/hello.c $(API_TEST_SUPPORT)
tests_api_hello_LDADD = $(RANKS_LIBS)
tests_api_hello_LDFLAGS = -no-install

tests_api_rings_SOURCES = tests/api/rings.c $(API_TEST_SUPPORT)
tests_api_rings_LDADD = $(RANKS_LIBS)
tests_api_rings_LDFLAGS = -no-install
