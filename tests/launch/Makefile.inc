check_PROGRAMS += tests/launch/rank
tests_launch_rank_LDADD = liblaunch.la libbase.la
tests_launch_rank_LDFLAGS = -no-install
