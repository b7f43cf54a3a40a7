/* A made-up machine, as an hwloc XML file. It has 2 packages of 4 cores with 2 processors each.
 * Under each package is a host bridge with 2 PCIe switches, and under each switch are 2 GPUs.
 *
 * Places count processors or GPUs from left to right in that tree. The system's numbers for them
 * are interleaved, so that sorting by those gives a bad ring. */
#ifndef RONDO_TESTS_TOPOLOGY_MACHINE_H
#define RONDO_TESTS_TOPOLOGY_MACHINE_H

#include "topology/topology.h"

#include <stdio.h>

enum { MACHINE_CPUS = 16, MACHINE_GPUS = 8 };

void machine_write(FILE *file);

/* The system's numbers for `count` processors from that place on, a bit for each. */
uint64_t machine_cpus(int place, int count);

void machine_bus_id(int place, char bus_id[BUS_ID_BYTES]);

#endif
