// Sums fronts from their children and the matrix, and subtracts products of their panels. Each entry has
// one owner, which takes the children in turn, so no sum depends on timing.

// Four warps work on a tile of this side, each on a quarter.
#define TILE 64
// A stage of the pipeline holds so many columns of both panels, padded to spread over the banks.
#define STAGES 4
#define STEP ((int)(64 / sizeof(S)))
#define STRIDE (TILE + (int)(32 / sizeof(S)))

// The place of `wanted` among increasing numbers.
INLINE u32 find(const u32* numbers, u32 count, u32 wanted) {
    u32 low = 0;
    for (u32 left = count; left > 1; left -= left / 2) low += numbers[low + left / 2] <= wanted ? left / 2 : 0;
    return count && numbers[low] == wanted ? low : NONE;
}

// A thread for each slot. The children's delayed rows come first, child by child.
KERNEL map_children(Tree tree, Batch batch) {
    u32 item = blockIdx.x;
    const Front f = tree.fronts[batch.locate(item)];
    i64 slot = (i64)item * blockDim.x + threadIdx.x, first = 0;
    if (slot >= f.size) return;
    if (slot < f.summed) f.slots[slot] = f.slots[f.summed + slot] = slot;
    u32 label = slot < f.delays ? NONE : f.label(0, slot);
    for (i64 c = 0; c < f.children; c++) {
        const Front& child = tree.fronts[f.first_child + c];
        i64 left = child.summed - child.eliminated;
        u32 place = find(child.border, child.size - child.summed, label);
        if (place != NONE) place += child.summed;
        if (slot >= first && slot < first + left) place = child.eliminated + slot - first;
        f.maps[c * f.size + slot] = place;
        first += left;
    }
}

// A warp for each of a front's own pivots. `lines` are the matrix's rows, or for LU's first side its columns.
KERNEL add_entries(Tree tree, Batch batch, CsrOf<Wide> lines, i64 are_columns, const u32* order, const u32* places,
                   const double* own_scales, const double* other_scales) {
    u32 item = blockIdx.x;
    const Front f = tree.fronts[batch.locate(item)];
    i64 column = f.delays + (i64)item * (blockDim.x / 32) + threadIdx.x / 32;
    if (column >= f.summed) return;
    u32 pivot = f.label(0, column), line = order[pivot];
    for (i64 e = lines.offsets[line] + warp_lane(); e < lines.offsets[line + 1]; e += 32) {
        u32 other = lines.columns[e], label = places[other];
        if (label < pivot + are_columns) continue;
        i64 row = column + (label - pivot);
        if (row >= f.summed) {
            u32 place = find(f.border, f.size - f.summed, label);
            if (place == NONE) continue;
            row = f.summed + place;
        }
        S value = S(scaled(scaled(lines.values[e], own_scales[line]), other_scales[other]));
        bool is_upper = !tree.is_symmetric && !are_columns && row > column;
        S& sum = (is_upper ? f.panels[1] : f.panels[0])[column * f.size + row];
        sum = sum + tree.mirror(value);
    }
}

// The least and the largest of the rows' largest scaled entries, as bits that order alike; the first inverted.
KERNEL scaled_range(CsrOf<Wide> a, const double* row_scales, const double* column_scales, u64* range) {
    Row row(a);
    double most = 0;
    FOR_ENTRIES(e, row) most = max(most, modulus(a.values[e]) * row_scales[row.index] * column_scales[a.columns[e]]);
    u64 bits = __double_as_longlong(row.most(most));
    u64 least = group_max(row.leads ? ~bits : 0, 32), largest = group_max(row.leads ? bits : 0, 32);
    if (warp_lane() == 0 && least > load_fresh(range)) atomicMax(range, least);
    if (warp_lane() == 0 && largest > load_fresh(range + 1)) atomicMax(range + 1, largest);
}

// Entry i of a column is at `origin[i * step]`.
struct Column {
    S* origin;
    int step;
};

INLINE Column column_of(const Front& f, int side, i64 column) {
    if (column < f.summed) return {(side ? f.panels[1] : f.panels[0]) + column * f.size, 1};
    i64 border = f.size - f.summed, offset = (column - f.summed) * border - f.summed;
    return side ? Column{f.update + (border * border - 1 - offset), -1} : Column{f.update + offset, 1};
}

// Zero unless `is_inside`.
INLINE void copy_to_shared(S* to, const S* from, bool is_inside) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"((u32)__cvta_generic_to_shared(to)), "l"(from),
                 "n"(sizeof(S)), "r"(is_inside ? (u32)sizeof(S) : 0u) : "memory");
#else
    *to = is_inside ? *from : S(0);
#endif
}

INLINE void end_stage() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

INLINE void await_stage() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
#endif
    __syncthreads();
}

#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < n; i++)

// A thread has rows `lane / 4 + 8 i` and columns `2 (lane % 4) + 8 (j / 2) + j % 2` of its warp's quarter,
// as the tensor cores want it.
typedef S Sums[4][8];

#if __CUDA_ARCH__ >= 800 && !IS_SINGLE
// Two products of 8 by 4 and 4 by 8 entries.
INLINE void multiply_add(double& c0, double& c1, double& c2, double& c3, double a0, double a1, double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3) : "d"(a0), "d"(a1), "d"(b));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(c0), "+d"(c1) : "d"(a0), "d"(b));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(c2), "+d"(c3) : "d"(a1), "d"(b));
#endif
}

INLINE void multiply_add(Complex& c0, Complex& c1, Complex& c2, Complex& c3, Complex a0, Complex a1, Complex b) {
    multiply_add(c0.re, c1.re, c2.re, c3.re, a0.re, a1.re, b.re);
    multiply_add(c0.im, c1.im, c2.im, c3.im, a0.re, a1.re, b.im);
    multiply_add(c0.re, c1.re, c2.re, c3.re, a0.im, a1.im, -b.im);
    multiply_add(c0.im, c1.im, c2.im, c3.im, a0.im, a1.im, b.re);
}

INLINE void multiply_stage(Sums& sums, const S* left, const S* right) {
    UNROLLED(k, STEP / 4) {
        int first = (4 * k + warp_lane() % 4) * STRIDE + warp_lane() / 4;
        S a[4], b[4];
        UNROLLED(i, 4) a[i] = left[first + 8 * i], b[i] = right[first + 8 * i];
        UNROLLED(i, 2) UNROLLED(j, 4) {
            S *top = sums[2 * i] + 2 * j, *bottom = sums[2 * i + 1] + 2 * j;
            multiply_add(top[0], top[1], bottom[0], bottom[1], a[2 * i], a[2 * i + 1], b[j]);
        }
    }
}
#else
INLINE void multiply_stage(Sums& sums, const S* left, const S* right) {
    UNROLLED(k, STEP) {
        S a[4], b[8];
        UNROLLED(i, 4) a[i] = left[k * STRIDE + warp_lane() / 4 + 8 * i];
        UNROLLED(j, 8) b[j] = right[k * STRIDE + warp_lane() % 4 * 2 + j / 2 * 8 + j % 2];
        UNROLLED(i, 4) UNROLLED(j, 8) sums[i][j] = sums[i][j] + a[i] * b[j];
    }
}
#endif

// Sets a tile of the columns from `begin` to `end` to itself, or to the sum of the children, less the product
// of `depth` columns of the panels from `first` on. The tiles of a side are numbered column by column.
template <bool GATHERS, bool MULTIPLIES>
INLINE void update_tile(Tree tree, const Front& f, u32 item, int begin, int end, int first, int depth) {
    const int size = f.size, side = item % tree.sides();
    int left = begin;
    for (item /= tree.sides(); item >= (size - left + TILE - 1) / TILE; left += TILE) item -= (size - left + TILE - 1) / TILE;
    const int top = left + item * TILE, down = threadIdx.x / 32 % 2 * 32, across = threadIdx.x / 64 * 32;
    const bool is_live = top + down < size && left + across < end && top + down >= left + across;
    const int first_row = top + down + warp_lane() / 4, first_column = left + across + warp_lane() % 4 * 2;

    // The first half of the threads fetches this side's rows, and the second the other side's.
    __shared__ S stages[MULTIPLIES ? STAGES : 1][2][MULTIPLIES ? STEP * STRIDE : 1];
    const int half = threadIdx.x / TILE, fetched = (half ? left : top) + threadIdx.x % TILE;
    const S* line = (side ^ half ? f.panels[1] : f.panels[0]) + (i64)first * size + min(fetched, size - 1);
    auto fetch = [&](int stage) {
        S* to = stages[stage % STAGES][half] + threadIdx.x % TILE;
        if (stage * STEP < depth) UNROLLED(k, STEP) {
            bool is_inside = stage * STEP + k < depth;
            copy_to_shared(to + k * STRIDE, is_inside ? line : f.panels[0], is_inside);
            line += size;
        }
        end_stage();
    };
    if constexpr (MULTIPLIES) UNROLLED(stage, STAGES - 1) fetch(stage);

    // They hold the negated result. The second side has no diagonal.
    Sums sums;
    UNROLLED(i, 4) UNROLLED(j, 8) sums[i][j] = S(0);
    auto row = [&](int i) { return first_row + 8 * i; };
    auto column = [&](int j) { return first_column + j / 2 * 8 + j % 2; };
    auto counts = [&](int i, int j) { return row(i) < size && column(j) < end && row(i) >= column(j) + side; };
    if (GATHERS && is_live) for (int c = 0; c < f.children; c++) {
        const u32* map = f.maps + (i64)c * size;
        const Front child = tree.fronts[f.first_child + c];
        u32 rows[4], columns[8];
        UNROLLED(i, 4) rows[i] = row(i) < size ? map[row(i)] : NONE;
        UNROLLED(j, 8) columns[j] = column(j) < end ? map[column(j)] : NONE;
        UNROLLED(j, 8) {
            Column from = column_of(child, side, columns[j]);
            UNROLLED(i, 4) {
                bool is_there = columns[j] != NONE && rows[i] != NONE && rows[i] >= columns[j] + side;
                sums[i][j] = sums[i][j] - (is_there ? from.origin[(int)rows[i] * from.step] : S(0));
            }
        }
    }
    if (!GATHERS && is_live) UNROLLED(j, 8) {
        const S* from = (side ? f.panels[1] : f.panels[0]) + (i64)column(j) * size;
        UNROLLED(i, 4) if (counts(i, j)) sums[i][j] = -from[row(i)];
    }
    if constexpr (MULTIPLIES) for (int stage = 0; stage * STEP < depth; stage++) {
        await_stage();
        fetch(stage + STAGES - 1);
        if (is_live) multiply_stage(sums, stages[stage % STAGES][0] + down, stages[stage % STAGES][1] + across);
    }
    if (is_live) UNROLLED(j, 8) {
        Column to = column_of(f, side, column(j));
        UNROLLED(i, 4) if (counts(i, j)) to.origin[row(i) * to.step] = -sums[i][j];
    }
}

#define TILE_KERNEL KERNEL __launch_bounds__(128, sizeof(S) > 8 ? 2 : 4)

TILE_KERNEL gather_panels(Tree tree, Batch batch) {
    u32 item = blockIdx.x;
    const Front& f = tree.fronts[batch.locate(item)];
    update_tile<true, false>(tree, f, item, 0, f.summed, 0, 0);
}

// Applies the `depth` pivots before column `begin` to at most `width` columns from there on.
TILE_KERNEL update_panels(Tree tree, Batch batch, i64 begin, i64 depth, i64 width) {
    u32 item = blockIdx.x;
    const Front& f = tree.fronts[batch.locate(item)];
    update_tile<false, true>(tree, f, item, begin, min(begin + width, f.summed), begin - depth, depth);
}

// What the parent gets: the children's sum on the border, less all that the pivots take from it.
TILE_KERNEL update_borders(Tree tree, Batch batch) {
    u32 item = blockIdx.x;
    const Front& f = tree.fronts[batch.locate(item)];
    update_tile<true, true>(tree, f, item, f.summed, f.size, 0, f.eliminated);
}
