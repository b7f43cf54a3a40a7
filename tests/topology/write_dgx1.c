/* Prints a made-up DGX-1 as hwloc XML, for the scripts and for the picture in the docs. */
#include "tests/topology/blueprint.h"

int main(void)
{
    struct blueprint machine = blueprint_dgx1();
    blueprint_write(&machine, stdout);
    return 0;
}
