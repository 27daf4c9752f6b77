// ILU(0) without a launch for each level. A warp takes a row and waits for the rows that it needs.
// Blocks draw their share in the order in which they start, so those are running or done.

// This warp's turn among the rows; `started` counts the blocks.
INLINE i64 draw_turn(u32* started) {
    __shared__ i64 first;
    if (threadIdx.x == 0) first = (i64)atomicAdd(started, 1) * (blockDim.x / 32);
    __syncthreads();
    return first + threadIdx.x / 32;
}

KERNEL count_sides(Csr a, u32* below, u32* above) {
    Row row(a);
    u32 left = 0, right = 0;
    FOR_ENTRIES(e, row) left += a.columns[e] < row.index, right += a.columns[e] > row.index;
    left = row.sum(left), right = row.sum(right);
    if (row.leads) below[row.index] = left, above[row.index] = right;
}

// The rows of `a` are sorted, and the diagonal starts as zero.
KERNEL fill_sides(Csr a, Csr lower, T* diagonal, Csr upper) {
    Row row(a);
    FOR_ENTRIES(e, row) {
        u32 column = a.columns[e];
        const Csr& side = column < row.index ? lower : upper;
        i64 place = column < row.index ? lower.offsets[row.index] + e - row.begin : upper.offsets[row.index + 1] + e - row.end;
        if (column == row.index) diagonal[row.index] = a.values[e];
        else side.columns[place] = column, side.values[place] = a.values[e];
    }
}

// The longest chain of rows that ends in each. `depths` starts as zeros, and has one place more.
KERNEL find_depths(Csr strict, i64 is_upper, u32* depths) {
    i64 turn = draw_turn(depths + strict.rows), row = is_upper ? strict.rows - 1 - turn : turn;
    if (turn >= strict.rows) return;
    u32 depth = 0, other;
    for (i64 e = strict.offsets[row] + warp_lane(); e < strict.offsets[row + 1]; e += 32) {
        while (!(other = load_fresh(depths + strict.columns[e]))) {}
        depth = max(depth, other);
    }
    __syncwarp();
    depth = group_max(depth, 32);
    if (warp_lane() == 0) *(volatile u32*)(depths + row) = depth + 1;
}

// Where a sorted row stores a column, if it does.
INLINE T* place_of(const Csr& a, u32 row, u32 column) {
    i64 low = a.offsets[row], end = a.offsets[row + 1], high = end;
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (a.columns[middle] < column) low = middle + 1; else high = middle;
    }
    return low < end && a.columns[low] == column ? a.values + low : nullptr;
}

// Leaves the multipliers in `lower` and the inverse pivots in `diagonal`. `ready` starts as zeros, and
// has two places more; the last is set if a pivot is zero.
KERNEL eliminate(Csr lower, T* diagonal, Csr upper, const u32* order, u32* ready) {
    i64 turn = draw_turn(ready + lower.rows);
    if (turn >= lower.rows) return;
    u32 row = order[turn];
    for (i64 e = lower.offsets[row]; e < lower.offsets[row + 1]; e++) {
        u32 k = lower.columns[e];
        while (!load_fresh(ready + k)) {}
        __threadfence();
        T multiplier = lower.values[e] * load_fresh(diagonal + k);
        __syncwarp();
        if (warp_lane() == 0) lower.values[e] = multiplier;
        for (i64 f = upper.offsets[k] + warp_lane(); f < upper.offsets[k + 1]; f += 32) {
            u32 column = upper.columns[f];
            T* place = column == row ? diagonal + row : place_of(column < row ? lower : upper, row, column);
            if (place) *place = *place - multiplier * load_fresh(upper.values + f);
        }
        __syncwarp();
    }
    if (warp_lane() == 0) {
        diagonal[row] = inverse_or_zero(diagonal[row]);
        if (is_zero(diagonal[row])) ready[lower.rows + 1] = 1;
    }
    __threadfence();
    __syncwarp();
    if (warp_lane() == 0) *(volatile u32*)(ready + row) = 1;
}
