// The sparse product, for rows of any length, and the operations that are made of it.
//
// A group of lanes sums one row in a hash table. It takes the entries of the left row one after
// another and spreads over the right row, whose columns differ, so no two lanes add to one slot
// and every sum has a fixed order. Rows that overflow a table pass to a tier with larger ones.

#define EMPTY 0xffffffffu

struct Factors {
    Csr a, b;
    // When given, the left factor is this diagonal plus the entries of `a` that are not zero.
    const T* diagonal;
};

struct Tier {
    // The rows to do; all of them when null.
    const u32* rows;
    i64 count, lane_bits, slot_bits, limit;
    // Room for the tables when they do not fit in shared memory.
    u8* scratch;
};

// Finds the slot of a column, and tells whether it is new.
INLINE bool insert(u32* keys, u32 column, int slot_bits, u32& slot) {
    for (slot = column * 0x9e3779b1u >> (32 - slot_bits);; slot = (slot + 1) & (EMPTY >> (32 - slot_bits))) {
        u32 key = load_fresh(keys + slot);
        if (key == EMPTY) key = atomicCAS(keys + slot, EMPTY, column);
        if (key == EMPTY || key == column) return key == EMPTY;
    }
}

// Counts the rows' entries into `lengths`, listing those that overflow, or fills them into `c`.
// All groups of a warp step together. `memory` is the warp's.
template <bool FILL>
INLINE void sum_rows(const Factors& f, const Tier& tier, u8* memory, const Csr& c, u32* lengths, u32* overflow) {
    const int lanes = 1 << tier.lane_bits, lane = warp_lane() & (lanes - 1), leader = warp_lane() - lane;
    const u32 group = EMPTY >> (32 - lanes) << leader, limit = tier.limit;
    const i64 warp_slots = (i64)32 >> tier.lane_bits << tier.slot_bits, own = (i64)(leader >> tier.lane_bits) << tier.slot_bits;
    u32* warp_keys = (u32*)memory;
    u32 *keys = warp_keys + own, *order = keys + warp_slots;
    T* sums = (T*)(warp_keys + 2 * warp_slots) + own;

    for (i64 thread = thread_index(); thread - warp_lane() < tier.count << tier.lane_bits; thread += thread_count()) {
        i64 item = thread >> tier.lane_bits;
        bool live = item < tier.count;
        u32 row = !live ? 0 : tier.rows ? tier.rows[item] : item, len = 0;
        if (FILL) live = live && c.offsets[row + 1] - c.offsets[row] <= limit;
        i64 begin = live ? f.a.offsets[row] : 0, end = live ? f.a.offsets[row + 1] : 0;
        __syncwarp();
        for (i64 slot = warp_lane(); slot < warp_slots; slot += 32) warp_keys[slot] = EMPTY;
        __syncwarp();

        for (i64 e = begin + lane - (live && f.diagonal); __any_sync(WARP, e < end && len <= limit); e += lanes) {
            // Each lane fetches one left entry and the place of its right row.
            T factor = 0;
            i64 start = 0;
            int count = 0;
            if (e < end) {
                if (FILL || f.diagonal) factor = e < begin ? f.diagonal[row] : f.a.values[e];
                if (!f.diagonal || !is_zero(factor)) {
                    u32 middle = e < begin ? row : f.a.columns[e];
                    start = f.b.offsets[middle];
                    count = f.b.offsets[middle + 1] - start;
                }
            }
            for (int source = leader; source < leader + lanes; source++) {
                int width = shuffle(count, source);
                i64 first = shuffle(start, source);
                T weight = FILL ? shuffle(factor, source) : T(0);
                for (int k = lane; __any_sync(WARP, k < width && len <= limit); k += lanes) {
                    bool is_new = false;
                    u32 slot = 0;
                    if (k < width && len <= limit) {
                        T term = FILL ? weight * f.b.values[first + k] : T(0);
                        is_new = insert(keys, f.b.columns[first + k], tier.slot_bits, slot);
                        if (FILL) sums[slot] = is_new ? term : sums[slot] + term;
                    }
                    u32 news = __ballot_sync(WARP, is_new) & group;
                    if (FILL && is_new) order[len + __popc(news & ((1u << warp_lane()) - 1))] = slot;
                    len += __popc(news);
                    __syncwarp();
                }
            }
        }

        if (FILL && live) {
            for (i64 k = lane, first = c.offsets[row]; k < len; k += lanes) {
                c.columns[first + k] = keys[order[k]];
                c.values[first + k] = sums[order[k]];
            }
        } else if (live && lane == 0) {
            if (len <= limit) lengths[row] = len; else overflow[1 + atomicAdd(overflow, 1)] = row;
        }
    }
}

template <bool FILL>
INLINE void run_tier(const Factors& f, const Tier& tier, const Csr& c, u32* lengths, u32* overflow) {
    extern __shared__ __align__(16) u8 tables[];
    i64 warp_bytes = ((i64)32 >> tier.lane_bits << tier.slot_bits) * (FILL ? 8 + sizeof(T) : 4);
    // Two calls, so that the compiler knows which memory each works in.
    if (tier.scratch) sum_rows<FILL>(f, tier, tier.scratch + thread_index() / 32 * warp_bytes, c, lengths, overflow);
    else sum_rows<FILL>(f, tier, tables + threadIdx.x / 32 * warp_bytes, c, lengths, overflow);
}

// `overflow` is a count followed by a list.
KERNEL count_product(Factors f, Tier tier, u32* lengths, u32* overflow) { run_tier<false>(f, tier, Csr{}, lengths, overflow); }

KERNEL fill_product(Factors f, Tier tier, Csr c) { run_tier<true>(f, tier, c, nullptr, nullptr); }

// Zeroes the coarse rows whose only entry is what rounding left of a sum that cancels.
KERNEL drop_noise(Csr coarse, Csr r, Csr a) {
    i64 row = thread_index();
    if (row >= coarse.rows || coarse.offsets[row + 1] - coarse.offsets[row] != 1) return;
    double uncancelled = 0;
    for (i64 k = r.offsets[row]; k < r.offsets[row + 1]; k++) {
        u32 i = r.columns[k];
        for (i64 e = a.offsets[i]; e < a.offsets[i + 1]; e++)
            if (a.columns[e] == i) uncancelled += squared(r.values[k]) * modulus(a.values[e]);
    }
    T& value = coarse.values[coarse.offsets[row]];
    if (modulus(value) < CANCELLATION * uncancelled) value = 0;
}

// `a + factor b` is `[I, factor I]` times `a` stacked on `b`. This makes the left factor and the
// offsets of the stack.
KERNEL prepare_sum(Csr a, Csr b, const T* factor, Csr left, i64* stacked_offsets) {
    FOR_INDICES(i, a.rows + 1) {
        left.offsets[i] = 2 * i;
        stacked_offsets[a.rows + i] = a.offsets[a.rows] + b.offsets[i];
        if (i == a.rows) continue;
        stacked_offsets[i] = a.offsets[i];
        left.columns[2 * i] = i, left.columns[2 * i + 1] = a.rows + i;
        left.values[2 * i] = 1, left.values[2 * i + 1] = *factor;
    }
}

// The squared norms of blocks are a product too: the squares of each node's rows, laid end to end,
// times the matrix that maps an unknown to its node.
KERNEL prepare_block_norms(Csr a, i64 block, i64* node_offsets, T* squares, Csr to_node) {
    FOR_INDICES(e, a.offsets[a.rows]) squares[e] = squared(a.values[e]);
    FOR_INDICES(i, a.rows + 1) {
        if (i % block == 0) node_offsets[i / block] = a.offsets[i];
        to_node.offsets[i] = i;
        if (i < a.rows) to_node.columns[i] = i / block, to_node.values[i] = 1;
    }
}

KERNEL finish_block_norms(Csr norms) {
    Row row(norms);
    FOR_ENTRIES(e, row) norms.values[e] = (norms.columns[e] == row.index ? 1 : -1) * sqrt(re(norms.values[e]));
}
