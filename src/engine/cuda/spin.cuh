/* The kernel that runs a whole plan, and spins on its peers' flags.
 *
 * Each block is a lane, which takes every gridDim-th slice through the phases, and talks only to
 * the same lane of its peers. Flags are always written to the rank that polls them. A small message
 * is written to each receiver as lines, with the payload beside the flag. A large one goes into a
 * slot, at the receiver or, when all read it, at the sender, and its header follows a fence. Both
 * kinds have their header in the same place, so ranks that disagree on the size still find out.
 */
#pragma once

#include "engine/cuda/move.cuh"

/* A flag is its message's number on the edge, plus this, so that the first wrap comes early. */
constexpr uint32_t FLAG_START = 0x7fffff00;

struct lane {
    lane_counters counters;
    char *payload[SPIN_RANKS]; /* of each message of the phase */
    uint32_t flag[SPIN_RANKS];
};

__device__ inline mailbox &mailbox_at(const program &call, int owner, int writer)
{
    return reinterpret_cast<control *>(call.arenas[owner])->mailboxes[blockIdx.x][writer];
}

/* Where message number `count` from one rank to another lies. */
__device__ inline char *payload_of(const program &call, const lane &state, bool shared, int from,
                                   int to, uint32_t count)
{
    const arena_map &map = call.map;
    const unsigned slot = blockIdx.x * SLOTS + count % SLOTS;
    if (call.flagged)
        return call.arenas[to] + map.flagged +
               (from * FLAGGED_LANES * SLOTS + slot) * 2 * FLAGGED_BYTES;
    if (shared)
        return call.arenas[from] + map.shared +
               (blockIdx.x * SLOTS + state.counters.shared[from] % SLOTS) * map.shared_slot;
    return call.arenas[to] + map.edges +
           ((from - (from > to)) * map.lanes * SLOTS + slot) * map.edge_slot;
}

__device__ inline void write_header(const program &call, int peer, uint32_t count)
{
    line *header = mailbox_at(call, peer, call.rank).headers[count % SLOTS];
    for (int i = 0; i < SIGNATURE_WORDS; i++)
        store_line(header + i, words_of(call.signature)[i], FLAG_START + count);
}

__device__ inline bool read_header(const program &call, int peer, uint32_t count)
{
    const line *header = mailbox_at(call, call.rank, peer).headers[count % SLOTS];
    uint64_t theirs[SIGNATURE_WORDS];
    auto arrived = [&] {
        bool all = true;
        for (int i = 0; i < SIGNATURE_WORDS; i++)
            all &= load_line(header + i, FLAG_START + count, theirs[i]);
        return all;
    };
    return await(call, arrived) && check_signature(call, peer, theirs);
}

/* Room on every edge is room in the shared slot too, since its messages count on each of them. */
__device__ inline bool open_send(const program &call, lane &state, const message &sent, int index)
{
    const uint32_t count = state.counters.sent[sent.peer];
    const uint32_t &released = mailbox_at(call, call.rank, sent.peer).released;
    state.payload[index] = payload_of(call, state, sent.spin.shared, call.rank, sent.peer, count);
    state.flag[index] = FLAG_START + count;
    if (!await(call, [&] { return count - observe(released) < SLOTS; }))
        return false;
    if (call.flagged)
        write_header(call, sent.peer, count);
    return true;
}

__device__ inline void close_send(const program &call, lane &state, const message &sent)
{
    const uint32_t count = state.counters.sent[sent.peer]++;
    if (call.flagged)
        return;
    if (sent.spin.shared && sent.peer == (call.rank == 0))
        state.counters.shared[call.rank]++; /* once, by the thread of the lowest peer */
    __threadfence_system();
    write_header(call, sent.peer, count);
}

__device__ inline bool open_receive(const program &call, lane &state, const message &sent,
                                    int index)
{
    const uint32_t count = state.counters.received[sent.peer];
    state.payload[index] = payload_of(call, state, sent.spin.shared, sent.peer, call.rank, count);
    state.flag[index] = FLAG_START + count;
    if (call.flagged)
        return true;
    const bool sound = read_header(call, sent.peer, count);
    __threadfence_system();
    return sound;
}

/* A line that small messages have not reached for 2^32 of them would pass for a new one. So twice
 * in that time each slot is wiped with the flag that has just been used. */
__device__ __noinline__ void wipe_lines(const program &call, int peer, uint32_t count)
{
    if (blockIdx.x >= FLAGGED_LANES)
        return;
    const unsigned slot = (peer * FLAGGED_LANES + blockIdx.x) * SLOTS + count % SLOTS;
    line *lines = reinterpret_cast<line *>(call.arenas[call.rank] + call.map.flagged +
                                           slot * 2 * FLAGGED_BYTES);
    for (unsigned i = 0; i < 2 * FLAGGED_BYTES / sizeof(line); i++)
        store_line(lines + i, 0, FLAG_START + count);
    __threadfence_system();
}

__device__ inline void close_receive(const program &call, lane &state, const message &sent)
{
    const uint32_t count = state.counters.received[sent.peer]++;
    if (sent.spin.shared && !call.flagged)
        state.counters.shared[sent.peer]++;
    if ((FLAG_START + count) % 0x80000000u < SLOTS)
        wipe_lines(call, sent.peer, count);
    announce(mailbox_at(call, sent.peer, call.rank).released, count + 1);
}

/* The operands of a move, in one slice. */
struct slice_operands {
    const program &call;
    const lane &state;
    const uint64_t *operands;
    size_t start;
    unsigned part;

    __device__ bool is_message(int i) const
    {
        return operands[i] >> OPERAND_KIND_SHIFT == OPERAND_MESSAGE;
    }

    __device__ uint32_t flag(int i) const
    {
        return state.flag[uint32_t(operands[i])];
    }

    __device__ char *operator()(int i) const
    {
        const uint64_t operand = operands[i];
        if (operand >> OPERAND_KIND_SHIFT == OPERAND_ADDRESS)
            return reinterpret_cast<char *>(operand) + start;
        if (is_message(i))
            return state.payload[uint32_t(operand)] +
                   part * call.slice_bytes * (call.flagged ? 2 : 1);
        return call.arenas[call.rank] + call.map.scratch + blockIdx.x * call.map.scratch_bytes +
               uint32_t(operand) * call.slice_bytes;
    }
};

/* A thread takes a pack, which travels as two lines. */
__device__ inline bool run_flagged_move(crew &warps, const move &step,
                                        const slice_operands &operand, unsigned bytes)
{
    const unsigned tiles = (bytes + WARP * PACK - 1) / (WARP * PACK);
    bool sound = true;
    for (unsigned tile = warps.next; tile < tiles && sound; tile += warps.size) {
        const unsigned at = (tile * WARP + threadIdx.x % WARP) * PACK;
        if (at >= bytes)
            break;
        uint64_t low, high;
        if (operand.is_message(0)) {
            const line *from = reinterpret_cast<const line *>(operand(0) + 2 * at);
            const uint32_t flag = operand.flag(0);
            sound = await(operand.call, [&] {
                return load_line(from, flag, low) & load_line(from + 1, flag, high);
            });
        } else {
            const ulonglong2 pack = load_part(operand(0) + at, bytes - at);
            low = pack.x;
            high = pack.y;
        }
        for (int i = 1; i <= step.destinations && sound; i++) {
            if (operand.is_message(i)) {
                line *to = reinterpret_cast<line *>(operand(i) + 2 * at);
                store_line(to, low, operand.flag(i));
                store_line(to + 1, high, operand.flag(i));
            } else {
                store_part(operand(i) + at, {low, high}, bytes - at);
            }
        }
    }
    warps.deal(tiles);
    return sound;
}

__device__ inline bool run_moves(const program &call, const lane &state, const phase &half,
                                 uint32_t slice)
{
    const size_t start = size_t(slice) * call.slice_bytes;
    const move *moves = array_at<move>(call, call.moves) + half.first_move;
    crew warps = block_crew();
    bool sound = true;
    for (int i = 0; i < half.moves; i++) {
        const move &step = moves[i];
        const slice_operands operand = {
            call, state, array_at<uint64_t>(call, call.operands) + step.first_operand, start,
            step.part};
        const unsigned bytes =
            step.bytes > start ? min(step.bytes - start, size_t(call.slice_bytes)) : 0;
        if (call.flagged)
            sound &= run_flagged_move(warps, step, operand, bytes);
        else
            run_move(warps, step, operand, bytes);
    }
    return sound;
}

/* Each message has a thread of the last warp, which small moves leave free. So a flagged message's
 * header is checked while its payload is read, and before anything is passed on. */
__device__ inline bool run_phase(const program &call, lane &state, const phase &half,
                                 uint32_t slice)
{
    const int index = KERNEL_THREADS - 1 - threadIdx.x;
    const message *mine = array_at<message>(call, call.messages) + half.first_message + index;
    if (index >= half.messages || slice >= mine->spin.slices)
        mine = nullptr;

    bool sound = !mine || (half.receives ? open_receive(call, state, *mine, index)
                                         : open_send(call, state, *mine, index));
    if (!__syncthreads_and(sound))
        return false;
    if (mine && half.receives && call.flagged)
        sound = read_header(call, mine->peer, state.counters.received[mine->peer]);
    sound = sound && run_moves(call, state, half, slice);
    if (!__syncthreads_and(sound))
        return false;
    if (mine && half.receives)
        close_receive(call, state, *mine);
    else if (mine)
        close_send(call, state, *mine);
    __syncwarp();
    return true;
}

__device__ __forceinline__ void run_spin(const program &call)
{
    __shared__ lane state;
    constexpr unsigned words = sizeof(lane_counters) / sizeof(uint32_t);
    uint32_t *kept = reinterpret_cast<uint32_t *>(&call.control->counters[blockIdx.x]);
    uint32_t *counters = reinterpret_cast<uint32_t *>(&state.counters);
    if (threadIdx.x < words)
        counters[threadIdx.x] = observe(kept[threadIdx.x]);
    bool sound = !__syncthreads_or(threadIdx.x == words && observe(call.control->failed));

    const phase *phases = array_at<phase>(call, call.phases);
    for (uint32_t slice = blockIdx.x; slice < call.slices && sound; slice += gridDim.x)
        for (int i = 0; i < call.phase_count && sound; i++)
            sound = run_phase(call, state, phases[i], slice);

    __syncthreads();
    if (threadIdx.x < words)
        kept[threadIdx.x] = counters[threadIdx.x];
    if (call.ticket && ends_last(call) && threadIdx.x == 0)
        announce(call.watch->finished, call.ticket);
}
