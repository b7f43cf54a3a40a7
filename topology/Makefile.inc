noinst_LTLIBRARIES += libtopology.la
libtopology_la_SOURCES = topology/load.c topology/load.h topology/locate.c topology/locate.h \
	topology/nearest.c topology/order.c topology/site.c topology/topology.h
libtopology_la_LIBADD = $(HWLOC_LIBS)
