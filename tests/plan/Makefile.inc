PLAN_TESTS = tests/plan/algorithms tests/plan/building tests/plan/checker tests/plan/cost \
	tests/plan/fusion
check_PROGRAMS += $(PLAN_TESTS)
TESTS += $(PLAN_TESTS)

check_LTLIBRARIES += libplanteam.la
libplanteam_la_SOURCES = tests/plan/team.c tests/plan/team.h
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
