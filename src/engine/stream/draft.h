/* Puts a kernel's program together. */
#ifndef RONDO_ENGINE_STREAM_DRAFT_H
#define RONDO_ENGINE_STREAM_DRAFT_H

#include "engine/cuda/program.h"

/* The arrays fill up side by side, and draft_pack puts them behind the head. Each could take the
 * whole argument, so a draft for which draft_fits held cannot overflow one. */
struct draft {
    int phase_count, message_count, move_count, operand_count;
    struct phase phases[LARGEST_ARGUMENT / sizeof(struct phase)];
    struct message messages[LARGEST_ARGUMENT / sizeof(struct message)];
    struct move moves[LARGEST_ARGUMENT / sizeof(struct move)];
    uint64_t operands[LARGEST_ARGUMENT / sizeof(uint64_t)];
    union {
        struct program head;
        char argument[LARGEST_ARGUMENT];
    };
};

void draft_clear(struct draft *draft);

/* Whether there is room for a phase with this much more. */
bool draft_fits(const struct draft *draft, int messages, int moves, int operands);

/* What is added next belongs to this phase. */
void draft_phase(struct draft *draft, bool receives);

/* Gives its index in the phase. */
int draft_message(struct draft *draft, struct message message);

/* A move is its operands, the sources first, and then draft_move. That leaves out a copy onto
 * itself, and a move with nothing to do. */
void draft_operand(struct draft *draft, enum operand_kind kind, uint64_t value);
void draft_move(struct draft *draft, int sources, size_t bytes, int part);

static inline void draft_address(struct draft *draft, const void *address)
{
    draft_operand(draft, OPERAND_ADDRESS, (uintptr_t)address);
}

/* Gives which of the argument sizes it takes. */
int draft_pack(struct draft *draft);

#endif
