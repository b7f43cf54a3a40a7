include src/tools/run/Makefile.inc
include src/tools/bench/Makefile.inc
