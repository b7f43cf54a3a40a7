noinst_LTLIBRARIES += libtopology.la
libtopology_la_SOURCES =
