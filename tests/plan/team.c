/* Makes layouts from seeds, and plans for all of their ranks. */
#include "tests/plan/team.h"

#include "base/util.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_UNEVEN_ISLAND = 9 };

void bail_out(const char *why)
{
    printf("Bail out! %s\n", why);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(max_size(count, 1), bytes);
    require(memory != NULL, "out of memory");
    return memory;
}

/* It frees the arrays. */
static struct layout *finish_layout(int size, int *order, int *group)
{
    struct layout *layout;
    rondo_status status = layout_create(size, order, group, &layout);
    free(order);
    free(group);
    require(status == RONDO_OK, rondo_last_error());
    return layout;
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

    return finish_layout(size, order, group);
}

struct layout *make_islands(const int *sizes, enum placement placement)
{
    int size = 0, islands = 0;
    for (; sizes[islands]; islands++)
        size += sizes[islands];
    int *order = allocate(size, sizeof *order), *group = allocate(size, sizeof *group);
    for (int rank = 0, turn = 0; rank < size; turn++)
        for (int island = 0, start = 0; island < islands; start += sizes[island++]) {
            if (turn >= sizes[island])
                continue;
            order[start + turn] = placement == CYCLIC ? rank : start + turn;
            group[order[start + turn]] = island;
            rank++;
        }
    return finish_layout(size, order, group);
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

int count_far_peers(const struct layout *layout, int rank, const struct plan *plan)
{
    bool *named = allocate(layout->size, sizeof *named);
    int count = 0;
    for (const struct place *place = plan->places; place < plan->places + plan->place_count;
         place++) {
        if (place->kind != PLACE_PEER || layout->island[place->index] == layout->island[rank])
            continue;
        count += !named[place->index];
        named[place->index] = true;
    }
    free(named);
    return count;
}

int few_peers(const struct layout *layout)
{
    return 2 * (int)ceil(log2(layout->size)) + 4;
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
