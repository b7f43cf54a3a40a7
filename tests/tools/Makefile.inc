tool_tests = tests/tools/bench.sh tests/tools/compare.sh tests/tools/examples.sh tests/tools/man.sh
TESTS += $(tool_tests)
EXTRA_DIST += $(tool_tests)

check_PROGRAMS += tests/tools/spoiled-bench
tests_tools_spoiled_bench_SOURCES = $(rondo_bench_SOURCES) tests/tools/spoil.c
tests_tools_spoiled_bench_LDADD = $(rondo_bench_LDADD)
tests_tools_spoiled_bench_LDFLAGS = -no-install -Wl,--wrap=rondo_all_gather,--wrap=rondo_all_reduce
