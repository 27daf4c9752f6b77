// Aggregation and the PMIS splitting, in rounds whose outcome does not depend on timing.

// A row's state is its highest claim, tagged with the round, or `TAKEN | root`.
#define TAKEN 0xffffffff00000000ull
// The state of a row two links from a root: it will join, and no root may take it.
#define RESERVED (TAKEN | NO_LABEL)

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
    i64 index = thread_index() >> a.lane_bits;
    bool open = index < a.rows && priority(index) > floor && !closed[index], linked;
    if (!__any_sync(WARP, open)) return;
    Row row(a);
    if (!open) row.skip();
    u64 highest = highest_state(a, row, links, states, linked), own = (u64)round << 32 | priority(row.index);
    if (!open) return;
    if (!linked || highest >= TAKEN) {
        if (row.leads) closed[row.index] = 1;
        return;
    }
    FOR_ENTRIES(e, row) if (links[e] & MUTUAL) atomicMax(states + a.columns[e], own);
    if (row.leads) atomicMax(states + row.index, own), *last_busy_round = round;
}

// A row whose claims all stand takes its neighbourhood. It overwrites only its own claims, which
// already defeat all who see them.
KERNEL take(Csr a, const u8* __restrict__ links, i64 round, u64* states, u8* closed) {
    i64 index = thread_index() >> a.lane_bits;
    u64 own = (u64)round << 32 | priority(index);
    bool open = index < a.rows && !closed[index] && states[index] == own, linked;
    if (!__any_sync(WARP, open)) return;
    Row row(a);
    if (!open) row.skip();
    u64 highest = highest_state(a, row, links, states, linked);
    __syncwarp();
    if (!open || highest != own) return;
    FOR_ENTRIES(e, row) if (links[e] & MUTUAL) states[a.columns[e]] = TAKEN | row.index;
    if (row.leads) states[row.index] = TAKEN | row.index, closed[row.index] = 1;
}

// Reserves the free mutual neighbours of taken rows. That changes no state that is looked for here.
KERNEL reserve(Csr a, const u8* __restrict__ links, u64* states) {
    i64 index = thread_index() >> a.lane_bits;
    bool is_free = index < a.rows && states[index] < TAKEN;
    if (!__any_sync(WARP, is_free)) return;
    Row row(a);
    if (!is_free) row.skip();
    int near = 0;
#pragma unroll 4
    FOR_ENTRIES(e, row) {
        u64 state = states[a.columns[e]];
        near |= (links[e] & MUTUAL) != 0 & state >= TAKEN & state != RESERVED;
    }
    if (row.most(near) && row.leads) states[row.index] = RESERVED;
}

KERNEL mark_roots(i64 n, const u64* __restrict__ states, u32* __restrict__ marks) {
    FOR_INDICES(i, n) marks[i] = states[i] == (TAKEN | i);
}

KERNEL label_by_root(i64 n, const u64* __restrict__ states, const i64* __restrict__ numbers, u32* __restrict__ labels) {
    FOR_INDICES(i, n) labels[i] = states[i] >= TAKEN && states[i] != RESERVED ? numbers[(u32)states[i]] : NO_LABEL;
}

// Each free row joins the labelled row on which it depends most.
KERNEL join(Csr a, const u8* __restrict__ links, const u32* __restrict__ labels, u32* __restrict__ joined) {
    Row row(a);
    u32 label = labels[row.index], choice = 0;
    if (label != NO_LABEL) row.skip();
    u64 best = 0;
    FOR_ENTRIES(e, row) {
        u32 column = a.columns[e];
        if (!(links[e] & DEPENDS) || labels[column] == NO_LABEL) continue;
        u64 rank = rank_of(modulus(a.values[e]), priority(column));
        if (rank > best) best = rank, choice = labels[column];
    }
    u64 winner = row.most(best);
    choice = row.most(best == winner ? choice : 0);
    if (row.leads) joined[row.index] = winner ? choice : label;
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

INLINE bool is_open(const Csr& a, const u64* weights) {
    i64 index = thread_index() >> a.lane_bits;
    return index < a.rows && weights[index] != FINE && weights[index] != COARSE;
}

// Marks the lighter end of each strong link of an open row as beaten in this round.
KERNEL contest(Csr a, const u8* __restrict__ links, i64 round, const u64* __restrict__ weights, u32* beaten) {
    if (!is_open(a, weights)) return;
    Row row(a);
    u64 own = weights[row.index];
    FOR_ENTRIES(e, row) {
        u32 source = a.columns[e];
        if (!(links[e] & DEPENDS) || weights[source] == FINE) continue;
        beaten[weights[source] > own ? row.index : source] = round;
    }
}

// Unbeaten rows become coarse, and their dependants fine. A weight that changes meanwhile gives
// the same answer before and after.
KERNEL settle(Csr a, const u8* __restrict__ links, i64 round, u64* weights, const u32* __restrict__ beaten, u32* last_busy_round) {
    bool open = is_open(a, weights);
    if (!__any_sync(WARP, open)) return;
    Row row(a);
    bool wins = beaten[row.index] != round;
    if (!open || wins) row.skip();
    int covered = 0;
    FOR_ENTRIES(e, row) {
        u32 source = a.columns[e];
        covered |= links[e] & DEPENDS && beaten[source] != round && weights[source] != FINE;
    }
    covered = row.most(covered);
    if (!open || !row.leads) return;
    if (wins || covered) weights[row.index] = wins ? COARSE : FINE; else *last_busy_round = round;
}

KERNEL mark_coarse(i64 n, const u64* __restrict__ weights, u32* __restrict__ marks) {
    FOR_INDICES(i, n) marks[i] = weights[i] == COARSE;
}

KERNEL label_marked(i64 n, const i64* __restrict__ numbers, u32* __restrict__ labels) {
    FOR_INDICES(i, n) labels[i] = numbers[i + 1] > numbers[i] ? numbers[i] : NO_LABEL;
}
