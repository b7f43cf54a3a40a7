include src/tools/run/Makefile.inc
include src/tools/bench/Makefile.inc
include src/tools/check/Makefile.inc
include src/tools/topo/Makefile.inc
