librondo_la_SOURCES += src/api/tensor/all_gather.c src/api/tensor/allocate.c \
	src/api/tensor/convert.c src/api/tensor/view.c src/api/tensor/view.h
include src/engine/convert/Makefile.inc
