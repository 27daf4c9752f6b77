// Substitution with the fronts of one level. A warp solves a block of rows, and waits for the blocks that
// it needs. Warps take their items in the order in which they start, so none waits for one that has not.
// Vectors are in the system's precision, which keeps rounded factors a linear map.

struct Sweep {
    // A row for each slot of each front; and the solution by planned numbers.
    Wide *rows, *solved;
    // The caller's vector, with its order and its scales.
    Wide* vector;
    const u32* order;
    const double* scales;
    // Whether the sweep goes by columns and with the second side.
    i64 axis;
    // The blocks that each group of vectors has finished in each front; and at `ticket` the warps that have started.
    u32* progress;
    i64 ticket;
};

// The state of a warp, which works on R vectors: the only one, or a group of those in a block.
template <int R> struct Walker {
    static constexpr int WIDTH = R == 1 ? 1 : LANES;
    Front f;
    const S* panel;
    u32 *progress, item, known = 0;
    int lane = threadIdx.x, first_vector, blocks;
    bool divides, conjugates;
    Wide v[R];

    INLINE Walker(Tree tree, Batch batch, Sweep sweep, bool is_backward) {
        u32 ticket = shuffle(lane == 0 ? atomicAdd(sweep.progress + sweep.ticket, 1u) : 0u, 0), group = ticket % (WIDTH / R);
        item = ticket / (WIDTH / R);
        u32 number = batch.locate(item);
        f = tree.fronts[number];
        progress = sweep.progress + (i64)number * (WIDTH / R) + group;
        first_vector = group * R, blocks = (f.eliminated + SIDE - 1) / SIDE;
        divides = !tree.is_symmetric && sweep.axis, conjugates = is_backward && tree.is_hermitian;
        panel = divides ? f.panels[1] : f.panels[0];
    }

    INLINE Wide* at(Wide* vectors, i64 row) const { return vectors + row * WIDTH + first_vector; }

    // What lies below the diagonal in a block of the panel, by columns.
    INLINE void load(S (*tile)[SIDE + 1], int row_block, int column_block) const {
        i64 row = row_block * SIDE + lane, first = column_block * SIDE;
        int count = row < f.size ? min(row, f.eliminated) - first : 0;
        const S* from = panel + first * f.size + row;
        constexpr int AT_ONCE = sizeof(S) > 8 ? 16 : 32;
        __syncwarp();
        for (int group = 0; group < SIDE; group += AT_ONCE) {
            S entries[AT_ONCE];
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) entries[k] = group + k < count ? from[(group + k) * f.size] : S(0);
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) tile[group + k][lane] = conjugates ? conjugate(entries[k]) : entries[k];
        }
        __syncwarp();
    }

    // Waits until so many blocks are finished.
    INLINE void await(u32 finished) {
        if (known >= finished) return;
        do known = shuffle(load_fresh(progress), 0);
        while (known < finished);
        __threadfence();
    }

    INLINE void finish(u32 finished) const {
        __threadfence();
        __syncwarp();
        if (lane == 0) *(volatile u32*)progress = finished;
    }

    // `entry(k)` is this lane's factor of the values that lane k finds at `from`, unless that is null.
    template <class Entry> INLINE void subtract(const Wide* from, int count, Entry entry) {
        Wide x[R], other[R];
        for (int r = 0; r < R; r++) x[r] = from ? load_fresh(from + r) : Wide(0), other[r] = 0;
        for (int group = 0; group < count; group += 8) {
#pragma unroll
            for (int k = 0; k < 8; k += 2) for (int r = 0; r < R; r++) {
                v[r] = v[r] - widen(entry(group + k)) * shuffle(x[r], group + k);
                other[r] += widen(entry(group + k + 1)) * shuffle(x[r], group + k + 1);
            }
        }
        for (int r = 0; r < R; r++) v[r] = v[r] - other[r];
    }

    // The inverse of the diagonal of a row.
    INLINE Wide gain(i64 row) const { return divides && row < f.eliminated ? over(Wide(1), widen(f.pivots[2 * row])) : Wide(1); }

    // One step within the diagonal block.
    INLINE void eliminate(int k, S entry, Wide gain) {
        for (int r = 0; r < R; r++) v[r] = v[r] - widen(entry) * shuffle(divides ? v[r] * gain : v[r], k);
    }
};

// An item is a block of a front's rows. Those that are not eliminated are left for the parent.
template <int R> INLINE void sweep_forward(Tree tree, Batch batch, Sweep sweep) {
    __shared__ S diagonal[SIDE][SIDE + 1], tile[SIDE][SIDE + 1];
    Walker<R> w(tree, batch, sweep, false);
    const Front& f = w.f;
    const int block = w.item, lane = w.lane;
    const i64 row = block * SIDE + lane;
    for (int r = 0; r < R; r++) w.v[r] = 0;
    if (row < f.size) {
        i64 slot = f.slot(sweep.axis, row);
        if (slot >= f.delays && slot < f.summed) {
            u32 given = sweep.order[f.label(0, slot)];
            for (int r = 0; r < R; r++) w.v[r] = scaled(w.at(sweep.vector, given)[r], sweep.scales[given]);
        }
        for (i64 c = 0; c < f.children; c++) {
            u32 place = f.maps[c * f.size + slot];
            i64 first = tree.fronts[f.first_child + c].first_row;
            if (place != NONE) for (int r = 0; r < R; r++) w.v[r] += w.at(sweep.rows, first + place)[r];
        }
    }
    const Wide gain = w.gain(row);
    if (block < w.blocks) w.load(diagonal, block, block);
    for (int earlier = 0; earlier < min(block, w.blocks); earlier++) {
        int count = min((i64)SIDE, f.eliminated - earlier * SIDE);
        w.load(tile, block, earlier);
        w.await(earlier + 1);
        const Wide* from = lane < count ? w.at(sweep.rows, f.first_row + earlier * SIDE + lane) : nullptr;
        w.subtract(from, count, [&](int k) { return tile[k][lane]; });
    }
    const int count = min((i64)SIDE, f.eliminated - block * SIDE);
#pragma unroll 8
    for (int k = 0; k < count; k++) w.eliminate(k, diagonal[k][lane], gain);
    if (row < f.size) for (int r = 0; r < R; r++) w.at(sweep.rows, f.first_row + row)[r] = w.v[r] * gain;
    if (block < w.blocks) w.finish(block + 1);
}

// An item is a block of a front's pivots, from the last one on.
template <int R> INLINE void sweep_backward(Tree tree, Batch batch, Sweep sweep) {
    __shared__ S diagonal[SIDE][SIDE + 1], tile[SIDE][SIDE + 1];
    Walker<R> w(tree, batch, sweep, true);
    const Front& f = w.f;
    const int block = w.blocks - 1 - w.item, lane = w.lane;
    const i64 row = block * SIDE + lane;
    auto label = [&](i64 row) { return row < f.size ? f.label(sweep.axis, f.slot(sweep.axis, row)) : NONE; };
    const u32 own = label(row);
    for (int r = 0; r < R; r++) w.v[r] = 0;
    if (row < f.eliminated) {
        const S* d = f.pivots + 2 * row;
        bool leads = tree.is_symmetric && !(d[1] == S(0)), follows = tree.is_symmetric && row > 0 && !(d[-1] == S(0));
        Wide of_own = 1, of_other = 0;
        if (leads || follows) {
            const S* pair = follows ? d - 2 : d;
            Wide a = widen(pair[0]), b = widen(pair[1]), mirrored = widen(tree.mirror(pair[1])), c = widen(pair[2]);
            Wide scale = over(Wide(1), a * c - b * mirrored);
            of_own = (leads ? c : a) * scale, of_other = -(leads ? mirrored : b) * scale;
        } else if (tree.is_symmetric) {
            of_own = over(Wide(1), widen(d[0]));
        }
        const Wide *y = w.at(sweep.rows, f.first_row + row), *other = w.at(sweep.rows, f.first_row + row + leads - follows);
        for (int r = 0; r < R; r++) w.v[r] = of_own * y[r] + of_other * other[r];
    } else if (own != NONE) {
        for (int r = 0; r < R; r++) w.v[r] = w.at(sweep.solved, own)[r];
    }
    const Wide gain = w.gain(row);
    w.load(diagonal, block, block);
    for (int later = (f.size - 1) / SIDE; later > block; later--) {
        u32 other = label(later * SIDE + lane);
        w.load(tile, later, block);
        if (later < w.blocks) w.await(w.blocks - later);
        w.subtract(other != NONE ? w.at(sweep.solved, other) : nullptr, SIDE, [&](int k) { return tile[lane][k]; });
    }
#pragma unroll 8
    for (int k = min((i64)SIDE, f.size - block * SIDE) - 1; k > 0; k--) w.eliminate(k, diagonal[lane][k], gain);
    if (row < f.eliminated) for (int r = 0; r < R; r++) w.at(sweep.solved, own)[r] = w.v[r] = w.v[r] * gain;
    w.finish(w.item + 1);
    if (row < f.eliminated) {
        u32 given = sweep.order[own];
        for (int r = 0; r < R; r++) w.at(sweep.vector, given)[r] = scaled(w.v[r], sweep.scales[given]);
    }
}

#define SWEEP(name, direction, vectors) \
    KERNEL __launch_bounds__(32) name(Tree tree, Batch batch, Sweep sweep) { direction<vectors>(tree, batch, sweep); }

SWEEP(forward, sweep_forward, 1)
SWEEP(backward, sweep_backward, 1)
SWEEP(forward_block, sweep_forward, 4)
SWEEP(backward_block, sweep_backward, 4)
