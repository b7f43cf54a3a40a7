check_PROGRAMS += tests/cluster/jobs
TESTS += tests/cluster/cluster.sh
EXTRA_DIST += tests/cluster/cluster.sh tests/cluster/launch tests/cluster/slurm-cluster

tests_cluster_jobs_SOURCES = tests/cluster/jobs.c tests/cluster/usage.c tests/cluster/usage.h \
	$(API_TEST_SUPPORT)
tests_cluster_jobs_LDADD = $(CPU_DEVICE_LIBS)
