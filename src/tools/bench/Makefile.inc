bin_PROGRAMS += rondo-bench
rondo_bench_SOURCES = src/tools/bench/main.c src/tools/bench/gpu.c src/tools/bench/host.c \
	src/tools/bench/memory.h src/tools/bench/operations.c src/tools/bench/operations.h \
	src/tools/bench/options.c src/tools/bench/options.h src/tools/bench/rank.c \
	src/tools/bench/rank.h src/tools/bench/report.c src/tools/bench/report.h
rondo_bench_LDADD = librondo.la $(HWLOC_LIBS) -ldl
