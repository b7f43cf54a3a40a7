/* What the stand-in for libnvidia-ml.so.1 reports. A test that links it has it found by that name.
 */
#ifndef RONDO_TESTS_TOPOLOGY_FAKE_NVML_H
#define RONDO_TESTS_TOPOLOGY_FAKE_NVML_H

#include "tests/topology/blueprint.h"

struct fake_nvml {
    struct blueprint machine; /* each GPU also has an inactive link, to the last GPU */
    int processor_links;      /* of each GPU */
    int hidden_gpu;           /* whose handle is refused, or -1 */
    unsigned version;
    bool broken;
    int starts, stops;
};

extern struct fake_nvml fake_nvml;

#endif
