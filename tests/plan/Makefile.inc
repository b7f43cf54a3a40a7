PLAN_TESTS = tests/plan/algorithms tests/plan/building tests/plan/checker tests/plan/cost \
	tests/plan/fusion tests/plan/nodes tests/plan/simulate
check_PROGRAMS += $(PLAN_TESTS)
TESTS += $(PLAN_TESTS)

check_LTLIBRARIES += libplanteam.la
libplanteam_la_SOURCES = tests/plan/cluster.c tests/plan/cluster.h tests/plan/script.c \
	tests/plan/script.h tests/plan/team.c tests/plan/team.h
PLAN_TEST_LIBS = libplanteam.la libplancheck.la libplan.la libbase.la libtap.la

tests_plan_algorithms_SOURCES = tests/plan/algorithms.c
tests_plan_algorithms_LDADD = $(PLAN_TEST_LIBS)
tests_plan_algorithms_LDFLAGS = -no-install

tests_plan_building_SOURCES = tests/plan/building.c
tests_plan_building_LDADD = $(PLAN_TEST_LIBS)
tests_plan_building_LDFLAGS = -no-install -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

tests_plan_checker_SOURCES = tests/plan/checker.c
tests_plan_checker_LDADD = $(PLAN_TEST_LIBS)
tests_plan_checker_LDFLAGS = -no-install

tests_plan_cost_SOURCES = tests/plan/cost.c
tests_plan_cost_LDADD = $(PLAN_TEST_LIBS)
tests_plan_cost_LDFLAGS = -no-install

tests_plan_fusion_SOURCES = tests/plan/fusion.c
tests_plan_fusion_LDADD = $(PLAN_TEST_LIBS)
tests_plan_fusion_LDFLAGS = -no-install

tests_plan_nodes_SOURCES = tests/plan/nodes.c
tests_plan_nodes_LDADD = $(PLAN_TEST_LIBS)
tests_plan_nodes_LDFLAGS = -no-install

# It runs at 256 ranks here. `tests/plan/simulate 2048 8` takes minutes.
tests_plan_simulate_SOURCES = tests/plan/simulate.c
tests_plan_simulate_LDADD = $(PLAN_TEST_LIBS)
tests_plan_simulate_LDFLAGS = -no-install
