librondo_la_SOURCES += src/api/check.c src/api/check.h src/api/collectives.c src/api/comm.c \
	src/api/group.c src/api/group.h src/api/rings.c src/api/stream.c src/api/submit.c \
	src/api/submit.h src/api/when.c src/api/when.h src/api/world.c src/api/world.h
EXTRA_DIST += src/api/rondo.map
