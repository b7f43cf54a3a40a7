noinst_LTLIBRARIES += libtransports.la
libtransports_la_SOURCES = transports/link.h
libtransports_la_LIBADD =

include transports/ucx/Makefile.inc
