# `make bench-peers MPICC=mpicc NCCL_HOME=FOLDER` builds what bench/compare runs beside Rondo.
# Without NCCL_HOME it leaves out NCCL's program.
MPICC = mpicc
peer_programs = bench/mpi_times
if HAVE_CUDA
peer_programs += bench/copy_floor $(NCCL_HOME:%=bench/nccl_times)
endif

.PHONY: bench-peers
bench-peers: $(peer_programs)

bench/mpi_times: bench/mpi_times.c bench/data.h bench/method.h
	$(AM_V_CC)$(MKDIR_P) bench && \
	$(MPICC) -I$(srcdir) $(AM_CFLAGS) -O2 -o $@ $(srcdir)/bench/mpi_times.c

bench/copy_floor: bench/copy_floor.cu bench/gpu_buffers.cuh bench/data.h bench/method.h
	$(NVCC_COMPILE) $(CUDA_PROGRAM_GENCODE) -o $@ $(srcdir)/bench/copy_floor.cu

# NCCL may need a newer libstdc++ than the compiler's, which it finds beside itself at run time.
bench/nccl_times: bench/nccl_times.cu bench/gpu_buffers.cuh bench/data.h bench/method.h
	$(NVCC_COMPILE) $(CUDA_PROGRAM_GENCODE) -isystem $(NCCL_HOME)/include -o $@ \
	    $(srcdir)/bench/nccl_times.cu -L$(NCCL_HOME)/lib -lnccl \
	    -Xlinker -rpath,$(NCCL_HOME)/lib,--allow-shlib-undefined

EXTRA_DIST += bench/compare bench/copy_floor.cu bench/gpu_buffers.cuh bench/data.h bench/method.h \
	bench/mpi_times.c bench/nccl_times.cu
CLEANFILES += bench/copy_floor bench/mpi_times bench/nccl_times

# `make check` builds this one, so that it keeps compiling, but does not run it.
if HAVE_CUDA
check_PROGRAMS += bench/convert_times
bench_convert_times_SOURCES = bench/convert_times.cu
bench_convert_times_LDADD = librondo.la $(CUDART_LIBS)
bench_convert_times_DEPENDENCIES = librondo.la
bench_convert_times_LINK = $(LINK) -no-install
endif
