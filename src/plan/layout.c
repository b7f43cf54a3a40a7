/* Finds the islands along a ring. */
#include "plan/layout.h"

#include "base/error.h"

#include <stdlib.h>

static rondo_status place_ranks(struct layout *layout, const int *order)
{
    for (int rank = 0; rank < layout->size; rank++)
        layout->position[rank] = -1;
    for (int position = 0; position < layout->size; position++) {
        int rank = order[position];
        if (rank < 0 || rank >= layout->size)
            return FAIL(RONDO_ERROR_ARGUMENT, "a ring of %d ranks has no rank %d", layout->size,
                        rank);
        if (layout->position[rank] >= 0)
            return FAIL(RONDO_ERROR_ARGUMENT, "rank %d stands twice in the ring", rank);
        layout->order[position] = rank;
        layout->position[rank] = position;
    }
    return RONDO_OK;
}

static void find_islands(struct layout *layout, const int *order, const int *group)
{
    for (int position = 0; position < layout->size; position++) {
        if (position == 0 || group[order[position]] != group[order[position - 1]])
            layout->island_start[layout->islands++] = position;
        layout->island[order[position]] = layout->islands - 1;
    }
    layout->island_start[layout->islands] = layout->size;

    layout->smallest_island = layout->size;
    for (int island = 0; island < layout->islands; island++) {
        int ranks = layout->island_start[island + 1] - layout->island_start[island];
        if (ranks < layout->smallest_island)
            layout->smallest_island = ranks;
        if (ranks > layout->largest_island)
            layout->largest_island = ranks;
    }
}

rondo_status layout_create(int size, const int *order, const int *group, struct layout **layout)
{
    *layout = NULL;
    if (size < 1)
        return FAIL(RONDO_ERROR_ARGUMENT, "a ring needs at least one rank, not %d", size);

    /* The four arrays follow the structure. */
    struct layout *made = calloc(1, sizeof *made + (4 * (size_t)size + 1) * sizeof(int));
    if (!made)
        return FAIL_NO_MEMORY("the layout of the ranks");
    made->size = size;
    made->order = (int *)(made + 1);
    made->position = made->order + size;
    made->island = made->position + size;
    made->island_start = made->island + size;

    rondo_status status = place_ranks(made, order);
    if (status) {
        free(made);
        return status;
    }
    find_islands(made, order, group);
    *layout = made;
    return RONDO_OK;
}

void layout_free(struct layout *layout)
{
    free(layout);
}
