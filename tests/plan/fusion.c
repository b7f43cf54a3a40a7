/* Compares fused plans with the moves that they should come to. */
#include "plan/fuse.h"
#include "tests/plan/team.h"
#include "tests/support/tap.h"

enum { MOST_RANKS = 16, SUMMERS = 3 };

static bool is_block(struct owned_block block, int rank, int number)
{
    return block.rank == rank && block.block == number;
}

/* Whether a move copies one rank's input to its block of every output. Gives that rank, or -1. */
static int spread_rank(const struct fusion *fusion, const struct fused_move *move, int size)
{
    const struct owned_block *blocks = fusion->blocks + move->first_block;
    bool spreads = move->sources == 1 && move->destinations == size && blocks[0].block == 0;
    for (int rank = 0; rank < size && spreads; rank++)
        spreads = is_block(blocks[1 + rank], rank, blocks[0].rank);
    return spreads ? blocks[0].rank : -1;
}

/* Notes who moves each rank's input. */
static bool gathers_all(struct team team, int *movers)
{
    int size = team.layout->size;
    struct fusion *fusion;
    if (fusion_build(team.layout, team_plans(team), &fusion) || !fusion)
        return false;
    for (int rank = 0; rank < size; rank++)
        movers[rank] = -1;

    bool right = fusion->move_count == size && fusion->safe_in_place;
    for (int i = 0; i < size && right; i++) {
        const struct fused_move *move = &fusion->moves[i];
        int owner = spread_rank(fusion, move, size);
        right = owner >= 0 && movers[owner] < 0 && (i == 0 || move[-1].rank <= move->rank);
        if (right)
            movers[owner] = move->rank;
    }
    fusion_free(fusion);
    return right;
}

/* `mover` gives the rank that must move a rank's input; NULL leaves that open. */
static bool fuses(enum algorithm algorithm, int (*mover)(const struct layout *, int))
{
    bool right = true;
    for (int size = 1; size <= MOST_RANKS && right; size++) {
        struct layout *layout = make_layout(size, ONE_ISLAND, size);
        struct team team = team_plan(layout, OPERATION_ALL_GATHER, algorithm);
        int movers[MOST_RANKS] = {0};
        right = gathers_all(team, movers);
        for (int rank = 0; rank < size && right && mover; rank++)
            right = movers[rank] == mover(layout, rank);
        team_free(team);
    }
    return right;
}

static int the_owner(const struct layout *layout, int rank)
{
    (void)layout;
    return rank;
}

static int two_before(const struct layout *layout, int rank)
{
    return layout->order[(layout->position[rank] + 2 * layout->size - 2) % layout->size];
}

/* The last rank sums in the order 2, 0, 1, and hands the sum to the first block of all outputs. */
static void sum_at_one_rank(struct builder *builder)
{
    struct spot terms[] = {scratch_block(2), scratch_block(0), scratch_block(1)};
    share_inputs(builder);
    if (builder->rank == SUMMERS - 1)
        builder_reduce(builder, 1, terms, SUMMERS, output_block(0));
    builder_end_round(builder);
    if (builder->rank == SUMMERS - 1)
        builder_move(builder, 1, output_block(0), island_message(builder->rank));
    else
        builder_move(builder, 1, island_message(SUMMERS - 1), output_block(0));
    builder_end_round(builder);
}

static void sum_everywhere(struct builder *builder)
{
    struct spot terms[] = {scratch_block(2), scratch_block(0), scratch_block(1)};
    share_inputs(builder);
    builder_reduce(builder, 1, terms, SUMMERS, output_block(0));
    builder_end_round(builder);
}

static void sum_in_two_steps(struct builder *builder)
{
    share_inputs(builder);
    builder_reduce(builder, 1, (struct spot[]){scratch_block(0), scratch_block(1)}, 2,
                   output_block(0));
    builder_end_round(builder);
    builder_reduce(builder, 1, (struct spot[]){output_block(0), scratch_block(2)}, 2,
                   output_block(0));
    builder_end_round(builder);
}

/* In place, each rank's input is replaced by the next one's. */
static void rotate(struct builder *builder)
{
    share_inputs(builder);
    builder_move(builder, 1, scratch_block(rank_at(builder, 1)), outputs_at(builder, 0));
    builder_end_round(builder);
}

static rondo_status fuse_written(void (*write)(struct builder *), struct fusion **fusion)
{
    struct bounds bounds = {.scratch_blocks = SUMMERS, .uses_edges = true};
    struct team team = team_write(make_layout(SUMMERS, ONE_ISLAND, RANK_ORDER), write, bounds);
    rondo_status status = fusion_build(team.layout, team_plans(team), fusion);
    team_free(team);
    return status;
}

static bool is_one_sum(void (*write)(struct builder *), int mover)
{
    static const struct owned_block blocks[] = {{2, 0}, {0, 0}, {1, 0}, {0, 0}, {1, 0}, {2, 0}};
    struct fusion *fusion;
    if (fuse_written(write, &fusion) || !fusion)
        return false;
    const struct fused_move *move = fusion->moves;
    bool right = fusion->move_count == 1 && fusion->safe_in_place && move->rank == mover &&
                 move->sources == SUMMERS && move->destinations == SUMMERS &&
                 memcmp(fusion->blocks + move->first_block, blocks, sizeof blocks) == 0;
    fusion_free(fusion);
    return right;
}

int main(void)
{
    tap_ok(fuses(ALGORITHM_DIRECT, the_owner), "in direct, each rank moves its own input to all");
    tap_ok(fuses(ALGORITHM_RING, two_before), "in a ring, the last rank to send a block moves it");
    tap_ok(fuses(ALGORITHM_TREE, NULL), "tree fuses to one move for each input");
    tap_ok(fuses(ALGORITHM_BRUCK, NULL), "bruck fuses to one move for each input");
    tap_ok(is_one_sum(sum_at_one_rank, SUMMERS - 1), "a sum keeps its order and its rank");
    tap_ok(is_one_sum(sum_everywhere, 0), "a sum that all ranks make is moved once");

    struct fusion *fusion;
    tap_ok(!fuse_written(sum_in_two_steps, &fusion) && !fusion, "a sum of a sum does not fuse");
    fusion_free(fusion);
    tap_ok(!fuse_written(rotate, &fusion) && fusion && fusion->move_count == SUMMERS &&
               !fusion->safe_in_place,
           "moves that overwrite each other's inputs are not safe in place");
    fusion_free(fusion);
    return tap_done();
}
