// Aggregation and the PMIS splitting, in rounds whose outcome does not depend on timing.

// A row's state is its highest claim, tagged with the round, or `TAKEN | root`.
#define TAKEN 0xffffffff00000000ull
// The state of a row two links from a root: it will join, and no root may take it.
#define RESERVED (TAKEN | NO_LABEL)

// A row that claims no more, and one that has just become a root.
#define CLOSED 1
#define NEW_ROOT 2

// The highest state among a row and its mutual neighbours, and whether it has any.
INLINE u64 highest_state(const Csr& a, const Row& row, const u8* links, const u64* states, bool& linked) {
    u64 highest = 0;
    int count = 0;
    // Loads without a condition are in flight together.
#pragma unroll 4
    FOR_ENTRIES(e, row) {
        bool is_mutual = links[e] & MUTUAL;
        u32 column = a.columns[e];
        highest = max(highest, states[is_mutual ? column : (u32)row.index]), count += is_mutual;
    }
    linked = row.most(count);
    highest = row.most(highest);
    return linked ? max(highest, states[row.index]) : 0;
}

// Open rows at or above the floor of priority claim their neighbourhoods, unless part is taken.
KERNEL claim(Csr a, const u8* __restrict__ links, i64 round, i64 floor, u64* states, u8* closed, u32* last_busy_round) {
    bool is_busy = false;
    for_open_rows(a, [&](u32 index) { return (priority(index) > floor) & !closed[index]; }, [&](const Row& row) {
        bool linked;
        u64 highest = highest_state(a, row, links, states, linked), own = (u64)round << 32 | priority(row.index);
        if (!linked || highest >= TAKEN) {
            if (row.leads) closed[row.index] = CLOSED;
            return;
        }
        FOR_ENTRIES(e, row) if (links[e] & MUTUAL) atomicMax(states + a.columns[e], own);
        if (row.leads) atomicMax(states + row.index, own), is_busy = true;
    });
    if (__syncthreads_or(is_busy) && threadIdx.x == 0) *last_busy_round = round;
}

// A row whose claims all stand takes its neighbourhood. It overwrites only its own claims, which
// already defeat all who see them.
KERNEL take(Csr a, const u8* __restrict__ links, i64 round, i64 floor, u64* states, u8* closed, const u32* last_busy_round) {
    if (*last_busy_round != round) return;
    auto claim_of = [&](u32 index) { return (u64)round << 32 | priority(index); };
    auto holds_itself = [&](u32 index) { return (priority(index) > floor) & !closed[index] && states[index] == claim_of(index); };
    for_open_rows(a, holds_itself, [&](const Row& row) {
        bool linked;
        u64 highest = highest_state(a, row, links, states, linked);
        __syncwarp();
        if (highest != claim_of(row.index)) return;
        FOR_ENTRIES(e, row) if (links[e] & MUTUAL) states[a.columns[e]] = TAKEN | row.index;
        if (row.leads) states[row.index] = TAKEN | row.index, closed[row.index] = NEW_ROOT;
    });
}

// Reserves the free rows that lie two mutual links from a new root.
KERNEL reserve(Csr a, const u8* __restrict__ links, i64 round, u64* states, u8* closed, const u32* last_busy_round) {
    if (*last_busy_round != round) return;
    a.lane_bits = min(a.lane_bits + 3, 5ll);
    for_open_rows(a, [&](u32 index) { return closed[index] == NEW_ROOT; }, [&](const Row& root) {
        if (root.leads) closed[root.index] = CLOSED;
        FOR_ENTRIES(e, root) {
            const u32 member = a.columns[e];
            const i64 begin = a.offsets[member], end = links[e] & MUTUAL ? a.offsets[member + 1] : begin;
            for (i64 first = begin; first < end; first += HELD) {
                u32 near[HELD], are_free = 0;
#pragma unroll
                for (int k = 0; k < HELD; k++) near[k] = first + k < end && links[first + k] & MUTUAL ? a.columns[first + k] : member;
#pragma unroll
                for (int k = 0; k < HELD; k++) are_free |= (states[near[k]] < TAKEN) << k;
#pragma unroll
                for (int k = 0; k < HELD; k++) if (are_free >> k & 1) states[near[k]] = RESERVED, closed[near[k]] = CLOSED;
            }
        }
    });
}

KERNEL mark_roots(i64 n, const u64* __restrict__ states, u32* __restrict__ marks) {
    FOR_INDICES(i, n) marks[i] = states[i] == (TAKEN | i);
}

KERNEL label_by_root(i64 n, const u64* __restrict__ states, const i64* __restrict__ numbers, u32* __restrict__ labels) {
    FOR_INDICES(i, n) labels[i] = states[i] >= TAKEN && states[i] != RESERVED ? numbers[(u32)states[i]] : NO_LABEL;
}

// Each free row joins the labelled row on which it depends most.
KERNEL join(Csr a, const u8* __restrict__ links, const u32* __restrict__ labels, u32* __restrict__ joined) {
    for_open_rows(a, [&](u32 index) { return (joined[index] = labels[index]) == NO_LABEL; }, [&](const Row& row) {
        u32 choice = 0;
        u64 best = 0;
#pragma unroll 4
        FOR_ENTRIES(e, row) {
            const u32 column = a.columns[e], label = labels[column];
            const u64 rank = rank_of(modulus(a.values[e]), priority(column));
            if ((links[e] & DEPENDS) != 0 & (label != NO_LABEL) & (rank > best)) best = rank, choice = label;
        }
        u64 winner = row.most(best);
        choice = row.most(best == winner ? choice : 0);
        if (row.leads && winner) joined[row.index] = choice;
    });
}

// The weight of a fine point. Open points weigh more, and coarse ones the most.
#define FINE 0ull
#define COARSE (~0ull)

KERNEL count_dependants(Csr a, const u8* __restrict__ links, u32* dependants) {
    Row row(a);
    FOR_ENTRIES(e, row) if (links[e] & DEPENDS) atomicAdd(dependants + a.columns[e], 1);
}

KERNEL measure_points(Csr a, const u8* __restrict__ links, const u32* dependants, u64* weights) {
    Row row(a);
    int sources = 0;
    FOR_ENTRIES(e, row) sources |= links[e] & DEPENDS;
    sources = row.most(sources);
    u64 count = dependants[row.index];
    if (row.leads) weights[row.index] = sources && count ? count << 32 | priority(row.index) : FINE;
}

INLINE bool is_open(u64 weight) { return (weight != FINE) & (weight != COARSE); }

// Marks the lighter end of each strong link of an open row as beaten in this round.
KERNEL contest(Csr a, const u8* __restrict__ links, i64 round, const u64* __restrict__ weights, u32* beaten) {
    for_open_rows(a, [&](u32 index) { return is_open(weights[index]); }, [&](const Row& row) {
        u64 own = weights[row.index];
#pragma unroll 4
        FOR_ENTRIES(e, row) {
            const u32 source = a.columns[e];
            const u64 other = weights[links[e] & DEPENDS ? source : (u32)row.index];
            if (links[e] & DEPENDS && other != FINE) beaten[other > own ? row.index : source] = round;
        }
    });
}

// Unbeaten rows become coarse, and their dependants fine. A weight that changes meanwhile gives
// the same answer before and after.
KERNEL settle(Csr a, const u8* __restrict__ links, i64 round, u64* weights, const u32* __restrict__ beaten, u32* last_busy_round) {
    bool is_busy = false;
    for_open_rows(a, [&](u32 index) { return is_open(weights[index]); }, [&](const Row& row) {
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
    if (__syncthreads_or(is_busy) && threadIdx.x == 0) *last_busy_round = round;
}

KERNEL mark_coarse(i64 n, const u64* __restrict__ weights, u32* __restrict__ marks) {
    FOR_INDICES(i, n) marks[i] = weights[i] == COARSE;
}

KERNEL label_marked(i64 n, const i64* __restrict__ numbers, u32* __restrict__ labels) {
    FOR_INDICES(i, n) labels[i] = numbers[i + 1] > numbers[i] ? numbers[i] : NO_LABEL;
}
