noinst_LTLIBRARIES += libcomm.la
libcomm_la_SOURCES =
