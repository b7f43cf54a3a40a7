check_PROGRAMS += tests/cluster/cuts tests/cluster/jobs
TESTS += tests/cluster/cluster.sh tests/cluster/failures.sh
EXTRA_DIST += tests/cluster/cluster.sh tests/cluster/failures.sh tests/cluster/head.sh \
	tests/cluster/launch tests/cluster/slurm-cluster

tests_cluster_cuts_SOURCES = tests/cluster/cuts.c $(API_TEST_SUPPORT)
tests_cluster_jobs_SOURCES = tests/cluster/jobs.c tests/cluster/usage.c tests/cluster/usage.h \
	$(API_TEST_SUPPORT)
tests_cluster_jobs_LDADD = $(CPU_DEVICE_LIBS)
