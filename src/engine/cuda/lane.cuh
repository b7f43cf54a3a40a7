/* How spinning kernels pass messages.
 *
 * A lane has its own slots and counters, and talks only to the same lane of its peers. Flags are
 * always written to the rank that polls them. A small message is written to each receiver as lines,
 * with the payload beside the flag. A large one goes into a slot, at the receiver or, when all read
 * it, at the sender, and its header follows a fence. Both kinds have their header in the same
 * place, so ranks that disagree on the size still find out.
 */
#pragma once

#include "engine/cuda/move.cuh"

/* A flag is its message's number on the edge, plus this, so that the first wrap comes early. */
constexpr uint32_t FLAG_START = 0x7fffff00;

/* A block's shared memory: the lane that it works in, and what it does there. */
struct lane {
    lane_counters counters;
    struct signature signature;
    unsigned index, slice_bytes;
    bool flagged;
    char *payload[SPIN_RANKS]; /* of each message of the phase */
    uint32_t flag[SPIN_RANKS];
    char *resolved[KERNEL_THREADS / WARP][WARP]; /* each warp's operands of a move that computes */
};

__device__ inline mailbox &mailbox_at(const program &call, const lane &in, int owner, int writer)
{
    return reinterpret_cast<control *>(call.arenas[owner])->mailboxes[in.index][writer];
}

__device__ inline char *lines_of(const program &call, const lane &in, int from, int to,
                                 uint32_t count)
{
    const unsigned slot = (from * FLAGGED_LANES + in.index) * SLOTS + count % SLOTS;
    return call.arenas[to] + call.map.flagged + slot * 2 * FLAGGED_BYTES;
}

/* Where message number `count` from one rank to another lies. */
__device__ inline char *payload_of(const program &call, const lane &in, bool shared, int from,
                                   int to, uint32_t count)
{
    const arena_map &map = call.map;
    if (in.flagged)
        return lines_of(call, in, from, to, count);
    if (shared)
        return call.arenas[from] + map.shared +
               (in.index * SLOTS + in.counters.shared[from] % SLOTS) * map.shared_slot;
    return call.arenas[to] + map.edges +
           (((from - (from > to)) * map.lanes + in.index) * SLOTS + count % SLOTS) * map.edge_slot;
}

__device__ inline void write_header(const program &call, const lane &in, const message &sent,
                                    uint32_t count)
{
    line *header = mailbox_at(call, in, sent.peer, call.rank).headers[count % SLOTS];
    const signature mine = signature_for(in.signature, sent);
    for (int i = 0; i < SIGNATURE_WORDS; i++)
        store_line(header + i, words_of(mine)[i], FLAG_START + count);
}

/* Replays of different graphs can put a peer in a direct copy, which sends no header. All that it
 * sent in its earlier kernels is here by the time its arrival is. */
__device__ __noinline__ bool has_come_to_copy(const program &call, int peer, uint32_t &its_call)
{
    const uint64_t arrival = observe(call.control->arrived[peer]);
    its_call = uint32_t(arrival);
    if (call.protocol != PROTOCOL_SPIN || arrival >> 32 == observe(call.control->epoch))
        return false;
    __threadfence_system();
    return true;
}

__device__ inline bool read_header(const program &call, const lane &in, const message &sent)
{
    const uint32_t count = in.counters.received[sent.peer];
    const line *header = mailbox_at(call, in, call.rank, sent.peer).headers[count % SLOTS];
    const signature mine = signature_for(in.signature, sent);
    signature theirs;
    unsigned polls = 0;
    auto arrived = [&] {
        uint32_t its_call;
        const bool elsewhere = ++polls % 4096 == 0 && has_come_to_copy(call, sent.peer, its_call);
        uint64_t words[SIGNATURE_WORDS];
        bool all = true;
        for (int i = 0; i < SIGNATURE_WORDS; i++)
            all &= load_line(header + i, FLAG_START + count, words[i]);
        memcpy(&theirs, words, sizeof theirs);
        if (all || !elsewhere)
            return all;
        theirs = mine;
        theirs.call = its_call;
        return its_call != mine.call;
    };
    return await(call, in.signature, arrived) &&
           check_signature(call, mine, sent.peer, words_of(theirs));
}

/* Room on every edge is room in the shared slot too, since its messages count on each of them. */
__device__ inline bool open_send(const program &call, lane &in, const message &sent, int index)
{
    const uint32_t count = in.counters.sent[sent.peer];
    const uint32_t &released = mailbox_at(call, in, call.rank, sent.peer).released;
    in.payload[index] = payload_of(call, in, sent.spin.shared, call.rank, sent.peer, count);
    in.flag[index] = FLAG_START + count;
    if (!await(call, in.signature, [&] { return count - observe(released) < SLOTS; }))
        return false;
    if (in.flagged)
        write_header(call, in, sent, count);
    return true;
}

__device__ inline void close_send(const program &call, lane &in, const message &sent)
{
    const uint32_t count = in.counters.sent[sent.peer]++;
    if (in.flagged)
        return;
    if (sent.spin.shared && sent.peer == (call.rank == 0))
        in.counters.shared[call.rank]++; /* once, by the thread of the lowest peer */
    __threadfence_system();
    write_header(call, in, sent, count);
}

__device__ inline bool open_receive(const program &call, lane &in, const message &sent, int index)
{
    const uint32_t count = in.counters.received[sent.peer];
    in.payload[index] = payload_of(call, in, sent.spin.shared, sent.peer, call.rank, count);
    in.flag[index] = FLAG_START + count;
    if (in.flagged)
        return true;
    const bool sound = read_header(call, in, sent);
    __threadfence_system();
    return sound;
}

/* A line that small messages have not reached for 2^32 of them would pass for a new one. So twice
 * in that time each slot is wiped with the flag that has just been used. */
__device__ __noinline__ void wipe_lines(line *lines, uint32_t flag)
{
    for (unsigned i = 0; i < 2 * FLAGGED_BYTES / sizeof(line); i++)
        store_line(lines + i, 0, flag);
    __threadfence_system();
}

/* The block's loads of the payload have returned, since what they gave was stored before the
 * barrier. */
__device__ inline void close_receive(const program &call, lane &in, const message &sent)
{
    const uint32_t count = in.counters.received[sent.peer]++;
    if (sent.spin.shared && !in.flagged)
        in.counters.shared[sent.peer]++;
    if ((FLAG_START + count) % 0x80000000u < SLOTS && in.index < FLAGGED_LANES)
        wipe_lines(reinterpret_cast<line *>(lines_of(call, in, sent.peer, call.rank, count)),
                   FLAG_START + count);
    announce(mailbox_at(call, in, sent.peer, call.rank).released, count + 1);
}

/* The operands of a move, in one slice. */
struct slice_operands {
    const program &call;
    lane &in;
    const uint64_t *operands;
    size_t start;
    unsigned part;

    __device__ bool is_message(int i) const
    {
        return operands[i] >> OPERAND_KIND_SHIFT == OPERAND_MESSAGE;
    }

    __device__ uint32_t flag(int i) const
    {
        return in.flag[uint32_t(operands[i])];
    }

    __device__ char *operator()(int i) const
    {
        const uint64_t operand = operands[i];
        if (operand >> OPERAND_KIND_SHIFT == OPERAND_ADDRESS)
            return reinterpret_cast<char *>(operand) + start;
        if (is_message(i))
            return in.payload[uint32_t(operand)] + part * in.slice_bytes * (in.flagged ? 2 : 1);
        return call.arenas[call.rank] + call.map.scratch + in.index * call.map.scratch_bytes +
               uint32_t(operand) * in.slice_bytes;
    }

    __device__ char *const *addresses(int count) const
    {
        char **resolved = in.resolved[threadIdx.x / WARP];
        __syncwarp();
        if (threadIdx.x % WARP < count)
            resolved[threadIdx.x % WARP] = (*this)(threadIdx.x % WARP);
        __syncwarp();
        return resolved;
    }
};

/* A pack travels as two lines. */
__device__ inline bool load_flagged(const slice_operands &operand, int i, unsigned at,
                                    unsigned bytes, pack &value)
{
    if (!operand.is_message(i)) {
        value = load_part(operand(i) + at, bytes);
        return true;
    }
    const line *from = reinterpret_cast<const line *>(operand(i) + 2 * at);
    const uint32_t flag = operand.flag(i);
    uint64_t low, high;
    const bool sound = await(operand.call, operand.in.signature, [&] {
        return load_line(from, flag, low) & load_line(from + 1, flag, high);
    });
    value = {low, high};
    return sound;
}

__device__ inline void store_flagged(const slice_operands &operand, int i, unsigned at,
                                     unsigned bytes, pack value)
{
    if (!operand.is_message(i)) {
        store_part(operand(i) + at, value, bytes);
        return;
    }
    line *to = reinterpret_cast<line *>(operand(i) + 2 * at);
    store_line(to, value.x, operand.flag(i));
    store_line(to + 1, value.y, operand.flag(i));
}

__device__ __noinline__ bool compute_flagged(const move &step, const slice_operands &operand,
                                             unsigned at, unsigned bytes, pack &result)
{
    constexpr int LEVELS = 3;
    static_assert(2 << LEVELS >= SPIN_RANKS);
    bool sound = true;
    result = compute_pack<LEVELS>(operand.call, step, [&](int i) {
        pack value = {};
        sound = sound && load_flagged(operand, i, at, bytes, value);
        return value;
    });
    return sound;
}

__device__ inline bool run_flagged_move(crew &warps, const move &step,
                                        const slice_operands &operand, unsigned bytes)
{
    const unsigned tiles = (bytes + WARP * PACK - 1) / (WARP * PACK);
    bool sound = true;
    for (unsigned tile = warps.next; tile < tiles && sound; tile += warps.size) {
        const unsigned at = (tile * WARP + threadIdx.x % WARP) * PACK;
        if (at >= bytes)
            break;
        pack value;
        sound = computes(step) ? compute_flagged(step, operand, at, bytes - at, value)
                               : load_flagged(operand, 0, at, bytes - at, value);
        for (int i = step.sources; i < step.sources + step.destinations && sound; i++)
            store_flagged(operand, i, at, bytes - at, value);
    }
    warps.deal(tiles);
    return sound;
}

/* What a lane does for one slice of a phase. */
struct errand {
    bool receives;
    const message *messages;
    const move *moves;
    const uint64_t *operands;
    int message_count, move_count;
    uint32_t slice;
};

__device__ inline bool run_moves(const program &call, lane &in, const errand &work)
{
    const size_t start = size_t(work.slice) * in.slice_bytes;
    crew warps = block_crew();
    bool sound = true;
    for (const move *step = work.moves; step < work.moves + work.move_count; step++) {
        const slice_operands operand = {call, in, work.operands + step->first_operand, start,
                                        step->part};
        const unsigned bytes =
            step->bytes > start ? min(step->bytes - start, size_t(in.slice_bytes)) : 0;
        if (in.flagged)
            sound &= run_flagged_move(warps, *step, operand, bytes);
        else
            run_move(call, warps, *step, operand, bytes);
    }
    return sound;
}

/* Each message has a thread of the last warp, which small moves leave free. So a flagged message's
 * header is checked while its payload is read, and before anything is passed on. */
__device__ __noinline__ bool run_errand(const program &call, lane &in, const errand &work)
{
    const int index = KERNEL_THREADS - 1 - threadIdx.x;
    const message *mine = work.messages + index;
    if (index >= work.message_count || work.slice >= mine->spin.slices)
        mine = nullptr;

    bool sound = !mine || (work.receives ? open_receive(call, in, *mine, index)
                                         : open_send(call, in, *mine, index));
    if (!__syncthreads_and(sound))
        return false;
    if (mine && work.receives && in.flagged)
        sound = read_header(call, in, *mine);
    sound = sound && run_moves(call, in, work);
    if (!__syncthreads_and(sound))
        return false;
    if (mine && work.receives)
        close_receive(call, in, *mine);
    else if (mine)
        close_send(call, in, *mine);
    __syncwarp();
    return true;
}
