noinst_LTLIBRARIES += libengine.la
libengine_la_SOURCES = src/engine/collective.h src/engine/planner.c src/engine/planner.h \
	src/engine/request.c src/engine/request.h \
	src/engine/host/host.c src/engine/host/host.h src/engine/host/run.c src/engine/host/run.h \
	src/engine/stream/doorbell.c src/engine/stream/draft.c src/engine/stream/draft.h \
	src/engine/stream/engine.c src/engine/stream/internal.h src/engine/stream/launch.c \
	src/engine/stream/meeting.c src/engine/stream/proxy.c src/engine/stream/proxy.h \
	src/engine/stream/spin.c src/engine/stream/stream.h src/engine/stream/watch.c \
	src/engine/cuda/program.h

kernel_sources = src/engine/cuda/kernels.cu src/engine/cuda/direct.cuh \
	src/engine/cuda/doorbell.cuh src/engine/cuda/memory_order.cuh src/engine/cuda/move.cuh \
	src/engine/cuda/spin.cuh
EXTRA_DIST += $(kernel_sources)

if HAVE_CUDA
libengine_la_SOURCES += src/engine/cuda/image.c
CLEANFILES += src/engine/cuda/kernels.fatbin
src/engine/cuda/image.lo: src/engine/cuda/kernels.fatbin
src/engine/cuda/kernels.fatbin: $(kernel_sources) src/engine/cuda/program.h src/base/call.h
	$(NVCC_COMPILE) $(CUDA_GENCODE) -fatbin -Xfatbin -compress-all -o $@ \
		$(srcdir)/src/engine/cuda/kernels.cu
endif
