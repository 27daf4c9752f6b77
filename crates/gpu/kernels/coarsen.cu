// Aggregation and the PMIS splitting, in rounds whose outcome does not depend on timing.
//
// Each is one cooperative kernel: on most levels, launching a round would take longer than running it.
// Blocks see each other's writes only across `meet`, so nothing that changes may be `const __restrict__`.

// Few large blocks meet soonest.
#define THREADS 1024
#define MOST_OPEN_ROWS (8 * THREADS)

// What the blocks tell each other, followed by a word for each. It starts as zeros.
struct Board {
    u32 labels, arrivals, last_busy_round;

    // Waits for all blocks. Their increments add up to the top bit.
    INLINE void meet() {
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            const u32 before = atomicAdd(&arrivals, blockIdx.x ? 1 : 0x80000001u - gridDim.x);
            while (!((before ^ load_fresh(&arrivals)) >> 31)) {}
            __threadfence();
        }
        __syncthreads();
    }

    // The same, and tells whether any thread is busy. They must meet once more before they ask again.
    INLINE bool is_any_busy(bool is_busy, u32 round) {
        if (__syncthreads_or(is_busy) && threadIdx.x == 0) last_busy_round = round;
        meet();
        return load_fresh(&last_busy_round) == round;
    }

    // Numbers the rows that are `chosen(index)` in their order, and gives the others no label.
    template <class Chosen> INLINE void number(u32 rows, Chosen chosen, u32* numbers) {
        __shared__ u32 next, of_warp[THREADS / 32];
        const u32 span = (rows / gridDim.x / THREADS + 1) * THREADS, first = blockIdx.x * span, end = min(rows, first + span);
        u32 count = 0, *chosen_of_block = (u32*)(this + 1);
        if (threadIdx.x == 0) next = 0;
#pragma unroll 4
        for (u32 row = first + threadIdx.x; row < end; row += THREADS) count += chosen(row);
        count = group_sum(count, 32);
        if (warp_lane() == 0 && count) atomicAdd(chosen_of_block + blockIdx.x, count);
        meet();
        count = 0;
        for (u32 block = threadIdx.x; block < blockIdx.x; block += THREADS) count += chosen_of_block[block];
        count = group_sum(count, 32);
        if (warp_lane() == 0) atomicAdd(&next, count);
        __syncthreads();
        count = next;
        for (u32 row = first + threadIdx.x; row - threadIdx.x < end; row += THREADS) {
            const u32 takers = __ballot_sync(WARP, row < end && chosen(row));
            if (warp_lane() == 0) of_warp[threadIdx.x / 32] = __popc(takers);
            __syncthreads();
            u32 own = count + __popc(takers & ((1u << warp_lane()) - 1));
            for (int warp = 0; warp < THREADS / 32; count += of_warp[warp++]) own += warp < threadIdx.x / 32 ? of_warp[warp] : 0;
            if (row < end) numbers[row] = takers >> warp_lane() & 1 ? own : NO_LABEL;
            __syncthreads();
        }
        if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) labels = count;
    }
};

__shared__ unsigned short open_rows[MOST_OPEN_ROWS];
__shared__ u32 open_count;

// Calls `work(row)` on the rows that are `open(index)`, in any order. Few are, so a block first lists those of a
// stretch, and then gives each as many lanes as it can spare.
template <class Open, class Work> INLINE void for_open_rows(Csr a, Open open, Work work) {
    const u32 rows = a.rows, stretches = (rows / (gridDim.x * MOST_OPEN_ROWS) + 1) * gridDim.x, span = rows / stretches + 1;
    const int fewest_bits = a.lane_bits, most_bits = min(fewest_bits + 3, 5);
    for (u32 first = blockIdx.x * span; first < rows; first += gridDim.x * span) {
        __syncthreads();
        if (threadIdx.x == 0) open_count = 0;
        u32 found = 0;
#pragma unroll
        for (u32 k = 0, place = threadIdx.x; k < MOST_OPEN_ROWS / THREADS; k++, place += THREADS)
            if (place < min(span, rows - first)) found |= (u32)open(first + place) << k;
        if (!__syncthreads_or(found)) continue;
        for (u32 k = 0; k * THREADS < span; k++) {
            const u32 takers = __ballot_sync(WARP, found >> k & 1);
            const u32 next = shuffle(warp_lane() == 0 && takers ? atomicAdd(&open_count, __popc(takers)) : 0, 0);
            if (found >> k & 1) open_rows[next + __popc(takers & ((1u << warp_lane()) - 1))] = k * THREADS + threadIdx.x;
        }
        __syncthreads();
        const u32 count = open_count;
        int bits = fewest_bits;
        while (bits < most_bits && count << bits <= THREADS / 2) bits++;
        a.lane_bits = bits;
        for (u32 thread = threadIdx.x; thread - warp_lane() < count << bits; thread += THREADS) {
            const u32 turn = thread >> bits;
            work(Row(a, ((i64)(turn < count ? first + open_rows[turn] : rows) << bits) + (thread & ((1 << bits) - 1))));
        }
    }
}

// A row's state is its highest claim, tagged with the round, or `TAKEN | root`.
#define TAKEN 0xffffffff00000000ull
// The state of a row two links from a root: it will join, and no root may take it.
#define RESERVED (TAKEN | NO_LABEL)

// A row that claims no more, and one that has just become a root.
#define CLOSED 1
#define NEW_ROOT 2

struct Aggregation {
    Csr a;
    const u8* links;
    u64* states;
    u8* closed;

    // The highest state among a row and its mutual neighbours, and whether it has any.
    INLINE u64 highest_state(const Row& row, bool& linked) const {
        u64 highest = 0;
        int count = 0;
        // Loads without a condition are in flight together.
#pragma unroll 4
        FOR_ENTRIES(e, row) {
            bool is_mutual = __ldg(links + e) & MUTUAL;
            u32 column = __ldg(a.columns + e);
            highest = max(highest, states[is_mutual ? column : (u32)row.index]), count += is_mutual;
        }
        linked = row.most(count);
        highest = row.most(highest);
        return linked ? max(highest, states[row.index]) : 0;
    }

    // Open rows above the floor of priority claim their neighbourhoods, unless part is taken. Tells whether this thread has.
    INLINE bool claim(u32 round, u32 floor) const {
        bool is_busy = false;
        for_open_rows(a, [&](u32 index) { return (priority(index) > floor) & !closed[index]; }, [&](const Row& row) {
            bool linked;
            u64 highest = highest_state(row, linked), own = (u64)round << 32 | priority(row.index);
            if (!linked || highest >= TAKEN) {
                if (row.leads) closed[row.index] = CLOSED;
                return;
            }
            FOR_ENTRIES(e, row) if (__ldg(links + e) & MUTUAL) atomicMax(states + __ldg(a.columns + e), own);
            if (row.leads) atomicMax(states + row.index, own), is_busy = true;
        });
        return is_busy;
    }

    // A row whose claims all stand takes its neighbourhood. It overwrites only its own claims, which
    // already defeat all who see them.
    INLINE void take(u32 round, u32 floor) const {
        auto claim_of = [&](u32 index) { return (u64)round << 32 | priority(index); };
        auto holds_itself = [&](u32 index) { return (priority(index) > floor) & !closed[index] && states[index] == claim_of(index); };
        for_open_rows(a, holds_itself, [&](const Row& row) {
            bool linked;
            u64 highest = highest_state(row, linked);
            __syncwarp();
            if (highest != claim_of(row.index)) return;
            FOR_ENTRIES(e, row) if (__ldg(links + e) & MUTUAL) states[__ldg(a.columns + e)] = TAKEN | row.index;
            if (row.leads) states[row.index] = TAKEN | row.index, closed[row.index] = NEW_ROOT;
        });
    }

    // Reserves the free rows that lie two mutual links from a new root.
    INLINE void reserve() const {
        Csr wide = a;
        wide.lane_bits = min(a.lane_bits + 3, 5ll);
        for_open_rows(wide, [&](u32 index) { return closed[index] == NEW_ROOT; }, [&](const Row& root) {
            if (root.leads) closed[root.index] = CLOSED;
            FOR_ENTRIES(e, root) {
                const u32 member = a.columns[e];
                const i64 begin = a.offsets[member], end = __ldg(links + e) & MUTUAL ? a.offsets[member + 1] : begin;
                for (i64 first = begin; first < end; first += HELD) {
                    u32 near[HELD], are_free = 0;
#pragma unroll
                    for (int k = 0; k < HELD; k++) near[k] = first + k < end && __ldg(links + first + k) & MUTUAL ? a.columns[first + k] : member;
#pragma unroll
                    for (int k = 0; k < HELD; k++) are_free |= (states[near[k]] < TAKEN) << k;
#pragma unroll
                    for (int k = 0; k < HELD; k++) if (are_free >> k & 1) states[near[k]] = RESERVED, closed[near[k]] = CLOSED;
                }
            }
        });
    }

    // Each free row joins the labelled row on which it depends most.
    INLINE void join(const u32* labels, u32* joined) const {
        for_open_rows(a, [&](u32 index) { return (joined[index] = labels[index]) == NO_LABEL; }, [&](const Row& row) {
            u32 choice = 0;
            u64 best = 0;
#pragma unroll 4
            FOR_ENTRIES(e, row) {
                const u32 column = a.columns[e], label = labels[column];
                const u64 rank = rank_of(modulus(a.values[e]), priority(column));
                if ((__ldg(links + e) & DEPENDS) != 0 & (label != NO_LABEL) & (rank > best)) best = rank, choice = label;
            }
            u64 winner = row.most(best);
            choice = row.most(best == winner ? choice : 0);
            if (row.leads && winner) joined[row.index] = choice;
        });
    }
};

KERNEL __launch_bounds__(THREADS, 1) aggregate(Aggregation on, i64 is_wide, i64 joining_passes, u32* labels, u32* spare, Board* board) {
    FOR_INDICES(i, on.a.rows) on.states[i] = on.closed[i] = 0;
    for (u32 round = 1;; round++) {
        // The first rounds admit only high priorities, whose winners rule out most other rows.
        const u32 floor = round == 1 ? 15u << 27 : round == 2 ? 3u << 29 : 0;
        board->meet();
        if (!board->is_any_busy(on.claim(round, floor), round) && floor == 0) break;
        on.take(round, floor);
        if (is_wide) board->meet(), on.reserve();
    }
    if (joining_passes % 2) exchange(labels, spare);
    board->number(on.a.rows, [&](u32 index) { return on.states[index] == (TAKEN | index); }, spare);
    board->meet();
    FOR_INDICES(i, on.a.rows) labels[i] = on.states[i] >= TAKEN && on.states[i] != RESERVED ? spare[(u32)on.states[i]] : NO_LABEL;
    for (int pass = 0; pass < joining_passes; pass++) board->meet(), on.join(labels, spare), exchange(labels, spare);
}

// The weight of a fine point. Open points weigh more, and coarse ones the most.
#define FINE 0ull
#define COARSE (~0ull)

KERNEL count_dependants(Csr a, const u8* __restrict__ links, u32* dependants) {
    Row row(a);
    FOR_ENTRIES(e, row) if (links[e] & DEPENDS) atomicAdd(dependants + a.columns[e], 1);
}

// Clears the counts too, for their memory's next use.
KERNEL measure_points(Csr a, const u8* __restrict__ links, u32* dependants, u64* weights) {
    Row row(a);
    int sources = 0;
    FOR_ENTRIES(e, row) sources |= links[e] & DEPENDS;
    sources = row.most(sources);
    if (!row.leads) return;
    const u64 count = dependants[row.index];
    weights[row.index] = sources && count ? count << 32 | priority(row.index) : FINE, dependants[row.index] = 0;
}

// `labels` start as zeros. Until the end they hold the last round in which each row was beaten.
KERNEL __launch_bounds__(THREADS, 1) split(Csr a, const u8* __restrict__ links, u64* weights, u32* labels, Board* board) {
    u32* beaten = labels;
    auto is_open = [&](u32 index) { return (weights[index] != FINE) & (weights[index] != COARSE); };
    for (u32 round = 1;; round++) {
        // The lighter end of each strong link of an open row is beaten.
        for_open_rows(a, is_open, [&](const Row& row) {
            u64 own = weights[row.index];
#pragma unroll 4
            FOR_ENTRIES(e, row) {
                const u32 source = a.columns[e];
                const u64 other = weights[links[e] & DEPENDS ? source : (u32)row.index];
                if (links[e] & DEPENDS && other != FINE) beaten[other > own ? row.index : source] = round;
            }
        });
        board->meet();
        // Unbeaten rows become coarse, and their dependants fine. A weight that changes meanwhile gives
        // the same answer before and after.
        bool is_busy = false;
        for_open_rows(a, is_open, [&](const Row& row) {
            const bool wins = beaten[row.index] != round;
            int covered = 0;
#pragma unroll 4
            FOR_ENTRIES(e, row) {
                const u32 source = links[e] & DEPENDS ? a.columns[e] : (u32)row.index;
                covered |= (beaten[source] != round) & (weights[source] != FINE);
            }
            covered = row.most(covered);
            if (!row.leads) return;
            if (wins || covered) weights[row.index] = wins ? COARSE : FINE; else is_busy = true;
        });
        if (!board->is_any_busy(is_busy, round)) break;
    }
    board->number(a.rows, [&](u32 index) { return weights[index] == COARSE; }, labels);
}
