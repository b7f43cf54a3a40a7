/* Names and escapes. */
#include "tools/topo/words.h"

#include <ctype.h>

const char *const vertex_words[VERTEX_KINDS] = {[VERTEX_MACHINE] = "machine",
                                                [VERTEX_PACKAGE] = "package",
                                                [VERTEX_NUMA_NODE] = "NUMA node",
                                                [VERTEX_HOST_BRIDGE] = "host bridge",
                                                [VERTEX_SWITCH] = "PCIe switch",
                                                [VERTEX_GPU] = "GPU",
                                                [VERTEX_NIC] = "NIC"};

const char *const medium_words[MEDIA] = {[MEDIUM_PCIE] = "PCIe",
                                         [MEDIUM_NVLINK] = "NVLink",
                                         [MEDIUM_NVSWITCH] = "NVSwitch",
                                         [MEDIUM_XGMI] = "XGMI"};

void put_plain(const char *text, FILE *file)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (iscntrl(*at))
            fprintf(file, "\\x%02x", *at);
        else
            fputc(*at, file);
    }
}

/* A name may be cut in the middle of a character, so only ASCII goes out as it is. */
void put_json(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '"' || *at == '\\')
            printf("\\%c", *at);
        else if (!isprint(*at))
            printf("\\u%04x", *at);
        else
            putchar(*at);
    }
}

/* Graphviz reads HTML's entities in any label. */
void put_dot(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '"' || *at == '\\')
            printf("\\%c", *at);
        else if (*at == '&')
            fputs("&amp;", stdout);
        else
            putchar(isprint(*at) ? *at : '?');
    }
}

void complain(const char *text)
{
    fputs("rondo-topo: ", stderr);
    put_plain(text, stderr);
    fputc('\n', stderr);
}
