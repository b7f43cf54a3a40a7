/* Fills in and packs programs. */
#include "engine/stream/draft.h"

#include "base/util.h"

#define SIZE(unused, bytes) bytes,
static const size_t argument_sizes[ARGUMENT_SIZES] = {FOR_EACH_ARGUMENT_SIZE(SIZE, )};

void draft_clear(struct draft *draft)
{
    draft->phase_count = draft->message_count = draft->move_count = draft->operand_count = 0;
}

bool draft_fits(const struct draft *draft, int messages, int moves, int operands)
{
    return sizeof(struct program) + (size_t)(draft->phase_count + 1) * sizeof(struct phase) +
               (size_t)(draft->message_count + messages) * sizeof(struct message) +
               (size_t)(draft->move_count + moves) * sizeof(struct move) +
               (size_t)(draft->operand_count + operands) * sizeof(uint64_t) <=
           LARGEST_ARGUMENT;
}

void draft_phase(struct draft *draft, bool receives)
{
    draft->phases[draft->phase_count++] =
        (struct phase){.first_message = (uint16_t)draft->message_count,
                       .first_move = (uint16_t)draft->move_count,
                       .receives = receives};
}

int draft_message(struct draft *draft, struct message message)
{
    draft->messages[draft->message_count++] = message;
    return draft->phases[draft->phase_count - 1].messages++;
}

void draft_operand(struct draft *draft, enum operand_kind kind, uint64_t value)
{
    draft->operands[draft->operand_count++] = (uint64_t)kind << OPERAND_KIND_SHIFT | value;
}

void draft_move(struct draft *draft, int sources, size_t bytes, int part)
{
    const struct move *before = draft->move_count ? &draft->moves[draft->move_count - 1] : NULL;
    int first = before ? before->first_operand + before->sources + before->destinations : 0;
    int kept = first + sources;
    for (int i = kept; i < draft->operand_count; i++)
        if (sources > 1 || draft->operands[i] != draft->operands[first])
            draft->operands[kept++] = draft->operands[i];
    int destinations = kept - first - sources;
    draft->operand_count = destinations && bytes ? kept : first;
    if (!destinations || !bytes)
        return;
    draft->moves[draft->move_count++] = (struct move){bytes, (uint16_t)first, (uint16_t)sources,
                                                      (uint16_t)destinations, (uint16_t)part};
    draft->phases[draft->phase_count - 1].moves++;
}

static uint16_t append(struct draft *draft, size_t *end, const void *array, size_t bytes)
{
    size_t start = *end;
    memcpy(draft->argument + start, array, bytes);
    *end += bytes;
    return (uint16_t)start;
}

int draft_pack(struct draft *draft)
{
    struct program *head = &draft->head;
    size_t end = sizeof *head;
    /* The phases come last, as only they may end off a multiple of 8. */
    head->messages =
        append(draft, &end, draft->messages, (size_t)draft->message_count * sizeof(struct message));
    head->moves =
        append(draft, &end, draft->moves, (size_t)draft->move_count * sizeof(struct move));
    head->operands =
        append(draft, &end, draft->operands, (size_t)draft->operand_count * sizeof(uint64_t));
    head->phases =
        append(draft, &end, draft->phases, (size_t)draft->phase_count * sizeof(struct phase));
    head->phase_count = (uint16_t)draft->phase_count;
    int size = 0;
    while (size < ARGUMENT_SIZES - 1 && end > argument_sizes[size])
        size++;
    return size;
}
