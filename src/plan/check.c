/* Checks each plan by itself, then runs them together and compares the outputs with the contract.
 */
#include "plan/check.h"

#include "base/error.h"
#include "plan/check_rules.h"
#include "plan/simulation.h"

#include <stdlib.h>

static const char *differing_field(const struct plan *a, const struct plan *b)
{
    if (a->key.operation != b->key.operation || a->key.algorithm != b->key.algorithm ||
        a->key.root != b->key.root)
        return "key";
    if (a->rounds != b->rounds)
        return "rounds";
    if (a->widest != b->widest)
        return "widest";
    if (a->scratch_blocks != b->scratch_blocks)
        return "scratch_blocks";
    return a->uses_edges != b->uses_edges ? "uses_edges" : NULL;
}

static bool names_a_peer(const struct plan *plan)
{
    for (int place = 0; place < plan->place_count; place++)
        if (plan->places[place].kind == PLACE_PEER)
            return true;
    return false;
}

static rondo_status check_shared_fields(int size, const struct plan *const *plans)
{
    bool uses_edges = false;
    for (int rank = 0; rank < size; rank++) {
        const char *field = differing_field(plans[0], plans[rank]);
        if (field)
            return FAIL(RONDO_ERROR_ARGUMENT, "ranks 0 and %d differ in `%s`", rank, field);
        uses_edges = uses_edges || names_a_peer(plans[rank]);
    }
    if (plans[0]->widest < 1 || plans[0]->scratch_blocks < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "`widest` is below 1, or `scratch_blocks` below 0");
    if (uses_edges != plans[0]->uses_edges)
        return FAIL(RONDO_ERROR_ARGUMENT, "`uses_edges` is wrong: %s rank sends to a peer",
                    uses_edges ? "some" : "no");
    return RONDO_OK;
}

struct proof {
    const struct symbols *symbols;
    struct result *proven; /* by symbol, so that a result which all ranks hold is walked once */
    bool *seen;            /* by rank */
};

/* The number of inputs in an expression, or -1 if one repeats or has no part in the result. */
static int count_inputs(struct proof *proof, symbol value, struct result wanted)
{
    if (symbol_is_input(proof->symbols, value)) {
        struct owned_block input = symbol_input(proof->symbols, value);
        if (input.block != wanted.block || input.rank < wanted.first_rank ||
            input.rank >= wanted.first_rank + wanted.ranks || proof->seen[input.rank])
            return -1;
        proof->seen[input.rank] = true;
        return 1;
    }
    int total = 0;
    for (int i = 0; i < symbol_reduction(proof->symbols, value)->operands; i++) {
        int inputs = count_inputs(proof, symbol_operands(proof->symbols, value)[i], wanted);
        if (inputs < 0)
            return -1;
        total += inputs;
    }
    return total;
}

/* A reduction may take its inputs in any order and grouping. */
static bool is_result(struct proof *proof, symbol value, struct result wanted)
{
    if (value == NO_SYMBOL || wanted.ranks == 0)
        return value == NO_SYMBOL && wanted.ranks == 0;
    if (memcmp(&proof->proven[value], &wanted, sizeof wanted) == 0)
        return true;
    memset(proof->seen + wanted.first_rank, 0, wanted.ranks * sizeof *proof->seen);
    if (count_inputs(proof, value, wanted) != wanted.ranks)
        return false;
    proof->proven[value] = wanted;
    return true;
}

static rondo_status wrong_output(int rank, int block, symbol value, struct result wanted)
{
    if (value == NO_SYMBOL)
        return FAIL(RONDO_ERROR_ARGUMENT, "rank %d never writes output block %d", rank, block);
    if (wanted.ranks == 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "rank %d must leave output block %d alone", rank, block);
    if (wanted.ranks == 1)
        return FAIL(RONDO_ERROR_ARGUMENT,
                    "output block %d of rank %d is not input block %d of rank %d", block, rank,
                    wanted.block, wanted.first_rank);
    return FAIL(RONDO_ERROR_ARGUMENT,
                "output block %d of rank %d does not reduce input block %d of ranks %d to %d, once "
                "each",
                block, rank, wanted.block, wanted.first_rank, wanted.first_rank + wanted.ranks - 1);
}

static rondo_status compare_outputs(const struct simulation *simulation,
                                    const struct contract *contract, struct proof *proof)
{
    int size = simulation->layout->size;
    for (int rank = 0; rank < size; rank++) {
        const struct simulated_rank *state = &simulation->ranks[rank];
        for (int block = 0; block < state->buffers.outputs; block++) {
            struct result wanted = contract->result(size, state->plan->key.root, rank, block);
            symbol value = simulation_output(simulation, rank, block);
            if (!is_result(proof, value, wanted))
                return wrong_output(rank, block, value, wanted);
        }
    }
    return RONDO_OK;
}

static rondo_status check_outputs(const struct simulation *simulation,
                                  const struct contract *contract)
{
    struct proof proof = {
        .symbols = &simulation->symbols,
        .proven = calloc(symbols_count(&simulation->symbols), sizeof *proof.proven),
        .seen = calloc(simulation->layout->size, sizeof *proof.seen),
    };
    rondo_status status = proof.proven && proof.seen ? compare_outputs(simulation, contract, &proof)
                                                     : FAIL_NO_MEMORY("the check of a plan");
    free(proof.proven);
    free(proof.seen);
    return status;
}

rondo_status check_plans(const struct layout *layout, const struct contract *contract,
                         const struct plan *const *plans)
{
    rondo_status status = check_shared_fields(layout->size, plans);
    for (int rank = 0; rank < layout->size && !status; rank++) {
        struct buffers buffers = contract->buffers(layout->size, plans[rank]->key.root, rank);
        status = check_rules(layout, buffers, rank, plans[rank]);
    }
    if (status)
        return status;

    struct simulation simulation;
    status = simulation_run(&simulation, layout, contract, plans);
    if (!status)
        status = check_outputs(&simulation, contract);
    simulation_destroy(&simulation);
    return status;
}
