# It looks inside the library, so it links its parts.
check_PROGRAMS += tests/engine/recall
TESTS += tests/engine/recall
tests_engine_recall_LDADD = src/device/recall.lo libbase.la libtap.la
