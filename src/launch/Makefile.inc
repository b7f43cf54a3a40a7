noinst_LTLIBRARIES += liblaunch.la
liblaunch_la_SOURCES =
