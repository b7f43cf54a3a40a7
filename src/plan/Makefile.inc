noinst_LTLIBRARIES += libplan.la
libplan_la_SOURCES = src/plan/algorithms.c src/plan/algorithms.h src/plan/array.c src/plan/array.h \
	src/plan/builder.c src/plan/builder.h src/plan/contract.c src/plan/contract.h \
	src/plan/cost.c src/plan/cost.h src/plan/fuse.c src/plan/fuse.h src/plan/layout.c \
	src/plan/layout.h src/plan/model.c src/plan/model.h src/plan/plan.h \
	src/plan/simulation.c src/plan/simulation.h src/plan/symbols.c src/plan/symbols.h \
	src/plan/all_gather/all_gather.h src/plan/all_gather/bruck.c src/plan/all_gather/direct.c \
	src/plan/all_gather/ring.c src/plan/all_gather/tree.c

# The checker is for tests, and stays out of librondo.
noinst_LTLIBRARIES += libplancheck.la
libplancheck_la_SOURCES = src/plan/check.c src/plan/check.h src/plan/check_rules.c \
	src/plan/check_rules.h
