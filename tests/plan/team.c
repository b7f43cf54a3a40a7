/* Makes layouts from seeds, and plans for all of their ranks. */
#include "tests/plan/team.h"

#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_UNEVEN_ISLAND = 9 };

static void require(bool condition, const char *why_not)
{
    if (condition)
        return;
    printf("Bail out! %s\n", why_not);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    require(memory != NULL, "out of memory");
    return memory;
}

struct layout *make_layout(int size, int island, unsigned seed)
{
    int *order = allocate(size, sizeof *order), *group = allocate(size, sizeof *group);
    for (int rank = 0; rank < size; rank++) {
        int other = seed == RANK_ORDER ? rank : (int)(hash_mix(seed, rank) % (rank + 1));
        order[rank] = order[other];
        order[other] = rank;
    }
    for (int position = 0, number = 0, left = 0; position < size; position++, left--) {
        if (left == 0) {
            number++;
            left = island ? island : 1 + (int)(hash_mix(number, seed) % LARGEST_UNEVEN_ISLAND);
        }
        group[order[position]] = number;
    }

    struct layout *layout;
    rondo_status status = layout_create(size, order, group, &layout);
    free(order);
    free(group);
    require(status == RONDO_OK, rondo_last_error());
    return layout;
}

struct team team_build(struct layout *layout, struct plan_key key, unsigned in_place)
{
    struct team team = {layout, allocate(layout->size, sizeof(struct plan *))};
    for (int rank = 0; rank < layout->size; rank++) {
        bool wanted = in_place <= ALL_IN_PLACE ? in_place : hash_mix(in_place, rank) % 2;
        key.in_place = wanted && plan_differs_in_place(key.operation, key.algorithm);
        require(plan_build(layout, key, rank, &team.plans[rank]) == RONDO_OK, rondo_last_error());
    }
    return team;
}

struct team team_plan(struct layout *layout, enum operation operation, enum algorithm algorithm)
{
    struct plan_key key = {.operation = operation, .algorithm = algorithm};
    return team_build(layout, key, NONE_IN_PLACE);
}

struct team team_write(struct layout *layout, void (*write)(struct builder *), struct bounds bounds)
{
    struct team team = {layout, allocate(layout->size, sizeof(struct plan *))};
    for (int rank = 0; rank < layout->size; rank++) {
        struct builder builder;
        builder_begin(&builder, layout, (struct plan_key){.operation = OPERATION_ALL_GATHER}, rank);
        write(&builder);
        rondo_status status = builder_finish(&builder, bounds, &team.plans[rank]);
        require(status == RONDO_OK, rondo_last_error());
    }
    return team;
}

void team_free(struct team team)
{
    for (int rank = 0; rank < team.layout->size; rank++)
        plan_free(team.plans[rank]);
    free((void *)team.plans);
    layout_free(team.layout);
}

void share_inputs(struct builder *builder)
{
    builder_move(builder, 1, input_block(0), scratch_block(builder->rank));
    for (int distance = 1; distance < builder->size; distance++) {
        int sender = rank_at(builder, -distance);
        builder_move(builder, 1, peer_at(builder, -distance), scratch_block(sender));
        builder_size_like(builder, output_block(sender));
        builder_move(builder, 1, input_block(0), peer_at(builder, distance));
    }
    builder_end_round(builder);
}
