EXTRA_DIST += examples/train.py

noinst_PROGRAMS += examples/all_gather
examples_all_gather_SOURCES = examples/all_gather.c
examples_all_gather_LDADD = librondo.la
examples_all_gather_LDFLAGS = -no-install

noinst_PROGRAMS += examples/survive
examples_survive_SOURCES = examples/survive.c
examples_survive_LDADD = librondo.la
examples_survive_LDFLAGS = -no-install

noinst_PROGRAMS += examples/halo
examples_halo_SOURCES = examples/halo.c
examples_halo_LDADD = librondo.la -lm
examples_halo_LDFLAGS = -no-install

if HAVE_CUDA
noinst_PROGRAMS += examples/overlap
examples_overlap_SOURCES = examples/overlap.cu
examples_overlap_LDADD = librondo.la $(CUDART_LIBS)
examples_overlap_LINK = $(LINK) -no-install
endif

if HAVE_CUBLAS
noinst_PROGRAMS += examples/distributed_gemm
examples_distributed_gemm_SOURCES = examples/distributed_gemm.cu
examples_distributed_gemm_LDADD = librondo.la $(CUBLAS_LIBS) $(CUDART_LIBS)
examples_distributed_gemm_LINK = $(LINK) -no-install
endif
