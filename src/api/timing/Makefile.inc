librondo_la_SOURCES += src/api/timing/capture.c src/api/timing/capture.h src/api/timing/gate.c \
	src/api/timing/graph.c src/api/timing/latch.c src/api/timing/latch.h src/api/timing/queue.c \
	src/api/timing/queue.h src/api/timing/timer.c
