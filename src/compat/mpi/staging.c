/* Keeps a request's list of what to pack and unpack. */
#include "compat/mpi/staging.h"

/* It owns its datatype, which the program may free while the request runs. */
struct staging {
    struct staging *next;
    struct data data;
    enum access access;
    char *packed;
};

static MPI_Count bytes_of(const struct staging *staging)
{
    return staging->data.count * staging->data.type->size;
}

static int pack(const struct staging *staging)
{
    return staging->access & READ
               ? data_move(&staging->data, PACK, staging->packed, bytes_of(staging))
               : MPI_SUCCESS;
}

static int add(struct request *call, const struct data *data, enum access access, char *packed)
{
    struct staging *staging = request_allocate(call, sizeof *staging);
    if (!staging)
        return refuse_memory();
    object_retain(&data->type->object);
    *staging = (struct staging){call->stagings, *data, access, packed};
    call->stagings = staging;
    return call->mode == PERSISTENT ? MPI_SUCCESS : pack(staging);
}

int stage_copy(struct request *call, const struct data *data, enum access access, struct span *span)
{
    MPI_Count bytes;
    TRY(data_check(data, &bytes));
    *span = (struct span){request_allocate(call, (size_t)bytes), (size_t)bytes};
    return span->start ? add(call, data, access, span->start) : refuse_memory();
}

/* An empty block's datatype is not looked at, since programs leave it unset. */
static int mixed_block_at(const struct blocks *blocks, int i, struct data *block, MPI_Count *bytes)
{
    if (!blocks->types)
        return refuse_null("the array of types");
    block->type = object_of(block->count ? blocks->types[i] : MPI_BYTE, KIND_DATATYPE);
    if (blocks->buffer != MPI_IN_PLACE)
        block->buffer = displaced(blocks->buffer, number_at(blocks->displacements, i));
    return data_check(block, bytes);
}

int block_at(const struct blocks *blocks, int i, struct data *block, MPI_Count *bytes)
{
    *block = (struct data){blocks->buffer, blocks->count, blocks->type};
    if (blocks->form != EVEN) {
        if (!blocks->counts.items || !blocks->displacements.items)
            return refuse_null("the array of counts or displacements");
        block->count = number_at(blocks->counts, i);
    }
    if (blocks->form == MIXED)
        return mixed_block_at(blocks, i, block, bytes);
    if (!block->type)
        return REFUSE(MPI_ERR_TYPE, "the buffer's type is not a valid datatype");
    TRY(data_check(block, bytes));
    MPI_Count offset = blocks->form == EVEN ? block->count : number_at(blocks->displacements, i);
    if (__builtin_mul_overflow(offset, blocks->form == EVEN ? i : 1, &offset) ||
        __builtin_mul_overflow(offset, block->type->extent, &offset))
        return REFUSE(MPI_ERR_ARG, "block %d lies beyond any memory", i);
    block->buffer = displaced(block->buffer, offset);
    return MPI_SUCCESS;
}

static int stage_all_blocks(struct request *call, const struct blocks *blocks, enum access access,
                            struct spread *spread)
{
    size_t total = 0;
    for (int i = 0; i < call->comm->size; i++) {
        spread->offsets[i] = total;
        if (__builtin_add_overflow(total, spread->counts[i], &total))
            return refuse_memory();
    }
    if (!(spread->base = request_allocate(call, total)))
        return refuse_memory();
    for (int i = 0; i < call->comm->size; i++) {
        struct data block;
        MPI_Count bytes;
        TRY(block_at(blocks, i, &block, &bytes));
        if (bytes)
            TRY(add(call, &block, access, spread->base + spread->offsets[i]));
    }
    return MPI_SUCCESS;
}

/* Rondo takes a buffer to lie in one memory, which blocks from MPI_BOTTOM need not. */
int stage_each_block(struct request *call, const struct blocks *blocks, enum access access,
                     struct spread *spread)
{
    int size = call->comm->size;
    bool all_runs = blocks->buffer != MPI_BOTTOM;
    uintptr_t lowest = UINTPTR_MAX;
    for (int i = 0; i < size; i++) {
        struct data block;
        MPI_Count bytes;
        TRY(block_at(blocks, i, &block, &bytes));
        spread->counts[i] = (size_t)bytes;
        spread->offsets[i] = (uintptr_t)displaced(block.buffer, block.type->true_lb);
        all_runs &= !bytes || datatype_is_run(block.type, block.count);
        if (bytes && spread->offsets[i] < lowest)
            lowest = spread->offsets[i];
    }
    if (!all_runs)
        return stage_all_blocks(call, blocks, access, spread);
    spread->base = (char *)lowest;
    for (int i = 0; i < size; i++)
        spread->offsets[i] = spread->counts[i] ? spread->offsets[i] - lowest : 0;
    return MPI_SUCCESS;
}

int stagings_pack(struct request *call)
{
    for (const struct staging *staging = call->stagings; staging; staging = staging->next)
        TRY(pack(staging));
    return MPI_SUCCESS;
}

int stagings_unpack(struct request *call)
{
    for (const struct staging *staging = call->stagings; staging; staging = staging->next)
        if (staging->access & WRITTEN)
            TRY(data_move(&staging->data, UNPACK, staging->packed,
                          call->receives ? (MPI_Count)call->got.count : bytes_of(staging)));
    return MPI_SUCCESS;
}

void stagings_release(struct request *call)
{
    for (; call->stagings; call->stagings = call->stagings->next)
        datatype_release(call->stagings->data.type);
}
