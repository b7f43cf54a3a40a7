/* Writes the made-up machine. */
#include "tests/topology/machine.h"

#include <inttypes.h>

/* As on many Xeons: packages alternate, and the second threads of all cores come last. */
static int cpu_number(int place)
{
    int package = place / 8, core = place % 8 / 2, thread = place % 2;
    return thread * 8 + core * 2 + package;
}

uint64_t machine_cpus(int place, int count)
{
    uint64_t cpus = 0;
    for (int i = place; i < place + count; i++)
        cpus |= UINT64_C(1) << cpu_number(i);
    return cpus;
}

static int gpu_bus(int place)
{
    int package = place / 4, pcie_switch = place % 4 / 2, port = place % 2;
    return 0xa0 + port * 4 + pcie_switch * 2 + package;
}

void machine_bus_id(int place, char bus_id[BUS_ID_BYTES])
{
    snprintf(bus_id, BUS_ID_BYTES, "0000:%02x:00.0", (uint8_t)gpu_bus(place));
}

static void open_object(FILE *file, const char *type, int number, uint64_t cpus, int nodes)
{
    fprintf(file,
            "<object type=\"%s\" os_index=\"%d\" cpuset=\"%#" PRIx64
            "\" complete_cpuset=\"%#" PRIx64 "\" nodeset=\"%#x\" complete_nodeset=\"%#x\">\n",
            type, number, cpus, cpus, nodes, nodes);
}

static void close_object(FILE *file)
{
    fputs("</object>\n", file);
}

static void write_switch(FILE *file, int first_gpu)
{
    fprintf(file,
            "<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" bridge_pci=\"0000:[a0-af]\" "
            "pci_busid=\"0000:%02x:00.0\" pci_type=\"0604 [10b5:8747] [0000:0000] 00\">\n",
            first_gpu);
    for (int gpu = first_gpu; gpu < first_gpu + 2; gpu++) {
        char bus_id[BUS_ID_BYTES];
        machine_bus_id(gpu, bus_id);
        fprintf(file,
                "<object type=\"PCIDev\" pci_busid=\"%s\" "
                "pci_type=\"0302 [10de:20b0] [0000:0000] 00\"/>\n",
                bus_id);
    }
    close_object(file);
}

static void write_package(FILE *file, int package)
{
    int first = package * 8, nodes = 1 << package;
    open_object(file, "Package", package, machine_cpus(first, 8), nodes);
    open_object(file, "NUMANode", package, machine_cpus(first, 8), nodes);
    close_object(file);
    for (int core = first; core < first + 8; core += 2) {
        open_object(file, "Core", core / 2, machine_cpus(core, 2), nodes);
        for (int place = core; place < core + 2; place++) {
            open_object(file, "PU", cpu_number(place), machine_cpus(place, 1), nodes);
            close_object(file);
        }
        close_object(file);
    }
    fputs("<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"0000:[00-af]\">\n",
          file);
    write_switch(file, package * 4);
    write_switch(file, package * 4 + 2);
    close_object(file);
    close_object(file);
}

void machine_write(FILE *file)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n", file);
    open_object(file, "Machine", 0, machine_cpus(0, MACHINE_CPUS), 3);
    write_package(file, 0);
    write_package(file, 1);
    close_object(file);
    fputs("</topology>\n", file);
}
