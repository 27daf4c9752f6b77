// Small problems in each row: sums, local damping, SPAI-1 and sweeps of an incomplete factorisation.

// The entry of a sorted row in a column, or zero.
INLINE T entry_at(const Csr& a, i64 row, u32 column) {
    i64 low = a.offsets[row], end = a.offsets[row + 1], high = end;
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (a.columns[middle] < column) low = middle + 1; else high = middle;
    }
    return low < end && a.columns[low] == column ? a.values[low] : T(0);
}

KERNEL absolute_sums(Csr a, T* sums) {
    Row row(a);
    double sum = 0;
    FOR_ENTRIES(e, row) sum += modulus(a.values[e]);
    sum = row.sum(sum);
    if (row.leads) sums[row.index] = sum;
}

KERNEL project_rows(Csr u, Csr v, T* shares) {
    Row row(u);
    double largest = 0, along = 0, squares = 0;
    FOR_ENTRIES(e, row) largest = max(largest, modulus(u.values[e]));
    double shrink = inverse_or_zero(row.most(largest));
    FOR_ENTRIES(e, row) {
        T value = scaled(u.values[e], shrink);
        along += re(conjugate(value) * scaled(entry_at(v, row.index, u.columns[e]), shrink));
        squares += squared(value);
    }
    along = row.sum(along), squares = row.sum(squares);
    if (row.leads) shares[row.index] = along * inverse_or_zero(squares);
}

KERNEL least_in_rows(Csr a, const T* x, T* result) {
    Row row(a);
    double least = INFINITE;
    FOR_ENTRIES(e, row) if (!is_zero(a.values[e])) least = min(least, re(x[a.columns[e]]));
    least = -row.most(-least);
    if (row.leads) result[row.index] = least < INFINITE ? max(least, 0.0) : 0.0;
}

// The inner product of two sorted rows.
INLINE T row_product(const Csr& a, u32 first, u32 second) {
    i64 e = a.offsets[first], f = a.offsets[second];
    i64 e_end = a.offsets[first + 1], f_end = a.offsets[second + 1];
    T sum = 0;
    while (e < e_end && f < f_end) {
        u32 left = a.columns[e], right = a.columns[f];
        if (left == right) sum += conjugate(a.values[e]) * a.values[f];
        e += left <= right, f += right <= left;
    }
    return sum;
}

INLINE double inverse_pivot(T pivot) { return re(pivot) > SMALLEST_PIVOT ? 1 / re(pivot) : 0; }

// A warp takes a row at a time, and solves its normal equations in `room` values of its own. Only
// the upper triangle is kept, and each line ends with its right-hand side.
KERNEL fit_inverse(Csr a, i64 room, T* work, T* weights) {
    T* g = work + thread_index() / 32 * room;
    for (i64 row = thread_index() / 32; row < a.rows; row += thread_count() / 32) {
        const u32* sources = a.columns + a.offsets[row];
        T* x = weights + a.offsets[row];
        int count = a.offsets[row + 1] - a.offsets[row], width = count + 1;
        for (int place = warp_lane(); place < count * width; place += 32) {
            int p = place / width, q = place % width;
            if (q == count) g[place] = conjugate(entry_at(a, sources[p], row));
            else if (q >= p) g[place] = row_product(a, sources[p], sources[q]);
        }
        __syncwarp();
        for (int p = 0; p < count; p++) {
            const T* line = g + p * width;
            double inverse = inverse_pivot(line[p]);
            for (int r = p + 1; r < count; r++) {
                T multiplier = scaled(conjugate(line[r]), -inverse);
                for (int q = r + warp_lane(); q < width; q += 32) g[r * width + q] += multiplier * line[q];
            }
            __syncwarp();
        }
        for (int p = count - 1; p >= 0; p--) {
            const T* line = g + p * width;
            T known = 0;
            for (int q = p + 1 + warp_lane(); q < count; q += 32) known += line[q] * x[q];
            known = group_sum(known, 32);
            if (warp_lane() == 0) x[p] = scaled(line[count] - known, inverse_pivot(line[p]));
            __syncwarp();
        }
    }
}

KERNEL sweep_factors(Csr a, Csr f, const T* __restrict__ w, double omega, T* __restrict__ values) {
    Row row(a);
    FOR_ENTRIES(e, row) {
        u32 column = a.columns[e], bound = min(column, (u32)row.index);
        T rest = a.values[e];
        // The entry itself ends the walk at the latest.
        for (i64 left = row.begin; a.columns[left] < bound; left++) {
            u32 k = a.columns[left];
            rest = rest - f.values[left] * w[k] * entry_at(f, k, column);
        }
        values[e] = f.values[e] + scaled(rest - f.values[e], omega);
    }
}

// A row's entry in one column, and the absolute sum of its entries for one unknown of every cell.
struct CellSums {
    T entry;
    double total;

    INLINE CellSums(const Csr& a, i64 row, i64 column, u32 unknown, u32 block, i64 active) : entry(0), total(0) {
        for (i64 e = a.offsets[row]; e < a.offsets[row + 1]; e++) {
            if (a.columns[e] == column) entry = a.values[e];
            if (a.columns[e] < active && a.columns[e] % block == unknown) total += modulus(a.values[e]);
        }
    }
};

KERNEL choose_equations(Csr a, i64 block, i64 active, double dominance, double coupling, T* flags) {
    i64 row = thread_index(), first = row - row % block;
    if (row >= a.rows) return;
    CellSums own(a, row, first, 0, block, active), top(a, first, first, row - first, block, active);
    double size = modulus(own.entry), sign = re(own.entry * conjugate(top.entry));
    bool fit = copysign(size, sign) >= dominance * (own.total - size) && top.total >= coupling * modulus(top.entry);
    flags[row] = row == first || fit ? 1 : 0;
}
