/* Prints the heading and each size's figures. */
#include "tools/bench/report.h"

#include <stdio.h>

static void print_ranks(const int *order, int ranks, const char *separator)
{
    for (int i = 0; i < ranks; i++)
        printf("%s%d", i ? separator : "", order[i]);
}

static void begin_table(const struct options *options, int ranks, const int *ring_order)
{
    printf("%s of %s%s: %d %s (%s), %s memory, mode %s", options->operation->name,
           rondo_type_name(options->type), options->in_place ? " in place" : "", ranks,
           ranks == 1 ? "rank" : "ranks", options->threads ? "threads" : "processes",
           options->gpu ? "GPU" : "host", mode_names[options->mode]);
    if (options->algorithm)
        printf(", algorithm %s", options->algorithm);
    printf("\nring: ");
    print_ranks(ring_order, ranks, " -> ");
    printf("\n\n%12s %12s %13s %13s  %s\n", "bytes/rank", "time (us)", "algbw (GB/s)",
           "busbw (GB/s)", "result");
}

/* No string needs escaping: the library has accepted the algorithm's name, and the rest are ours.
 */
static void begin_json(const struct options *options, int ranks, const int *ring_order)
{
    printf("{\n  \"operation\": \"%s\",\n", options->operation->name);
    printf("  \"type\": \"%s\",\n", rondo_type_name(options->type));
    printf("  \"in_place\": %s,\n", options->in_place ? "true" : "false");
    printf("  \"ranks\": %d,\n", ranks);
    printf("  \"ranks_are\": \"%s\",\n", options->threads ? "threads" : "processes");
    printf("  \"memory\": \"%s\",\n", options->gpu ? "gpu" : "host");
    printf("  \"mode\": \"%s\",\n", mode_names[options->mode]);
    if (options->algorithm)
        printf("  \"algorithm\": \"%s\",\n", options->algorithm);
    printf("  \"ring\": [");
    print_ranks(ring_order, ranks, ", ");
    printf("],\n  \"results\": [");
}

void report_begin(const struct options *options, int ranks, const int *ring_order)
{
    (options->json ? begin_json : begin_table)(options, ranks, ring_order);
    fflush(stdout);
}

void report_size(const struct options *options, int ranks, int size_index, struct result result)
{
    size_t bytes = options->sizes[size_index];
    double moved = (double)operation_bytes(options->operation, ranks, bytes);
    double algorithm_bandwidth = result.microseconds > 0 ? moved / result.microseconds / 1e3 : 0;
    double bus_bandwidth = algorithm_bandwidth * options->operation->bus_factor(ranks);

    if (options->json)
        printf("%s\n    {\"bytes\": %zu, \"time_us\": %.6g, \"algbw_gb_s\": %.6g, "
               "\"busbw_gb_s\": %.6g, \"right\": %s}",
               size_index ? "," : "", bytes, result.microseconds, algorithm_bandwidth,
               bus_bandwidth, result.right ? "true" : "false");
    else
        printf("%12zu %12.2f %13.2f %13.2f  %s\n", bytes, result.microseconds, algorithm_bandwidth,
               bus_bandwidth, result.right ? "right" : "WRONG");
    fflush(stdout);
}

void report_end(const struct options *options)
{
    if (options->json)
        printf("\n  ]\n}\n");
    fflush(stdout);
}
