FAILURE_TESTS = tests/failures/late tests/failures/shrink
check_PROGRAMS += $(FAILURE_TESTS)
TESTS += $(FAILURE_TESTS) tests/failures/trace.sh
EXTRA_DIST += tests/failures/trace.sh
