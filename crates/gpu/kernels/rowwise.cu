// Small problems in each row: sums, local damping, SPAI-1 and sweeps of an incomplete factorisation.

// A sum with what was rounded away on the way to it (Ogita, Rump and Oishi, 2005). The intrinsics
// keep the compiler from fusing its steps.
struct Compensated {
    double sum = 0, error = 0;

    INLINE void add(double term, double lost) {
        double next = __dadd_rn(sum, term), taken = __dsub_rn(next, sum);
        error += __dsub_rn(sum, __dsub_rn(next, taken)) + __dsub_rn(term, taken) + lost;
        sum = next;
    }
    INLINE void add_product(double a, double b) {
        double product = __dmul_rn(a, b);
        add(product, __fma_rn(a, b, -product));
    }
    // The total over the lanes of a row.
    INLINE double total(const Row& row) {
        for (int step = row.lanes / 2; step; step /= 2) add(shuffle(sum, warp_lane() ^ step), shuffle(error, warp_lane() ^ step));
        return sum + error;
    }
};

template <class R> INLINE void subtract_product(Compensated* parts, R a, R x) { parts[0].add_product(-a, x); }
INLINE void subtract_product(Compensated* parts, Complex a, Complex x) {
    parts[0].add_product(-a.re, x.re), parts[0].add_product(a.im, x.im);
    parts[1].add_product(-a.re, x.im), parts[1].add_product(-a.im, x.re);
}
template <class R> INLINE void set_total(R& to, Compensated* parts, const Row& row) { to = parts[0].total(row); }
INLINE void set_total(Complex& to, Compensated* parts, const Row& row) { to.re = parts[0].total(row), to.im = parts[1].total(row); }

KERNEL accurate_residual(Csr a, const T* x, const T* b, T* r, T* floor) {
    Row row(a);
    Compensated parts[2];
    T rest = row.leads ? b[row.index] : T(0);
    double size = modulus(rest);
    subtract_product(parts, T(-1), rest);
    FOR_ENTRIES(e, row) {
        T value = a.values[e], other = x[a.columns[e]];
        subtract_product(parts, value, other);
        size += modulus(value * other);
    }
    set_total(rest, parts, row);
    size = row.sum(size);
    if (row.leads) r[row.index] = rest, floor[row.index] = 0x1p-52 * size;
}

// A thread of the next two kernels works on one vector of a block, in every so many rows.
#define FOR_BLOCK_ROWS(row, rows) for (i64 row = thread_index() / LANES; row < rows; row += thread_count() / LANES)

// Leaves the sum or the largest of the terms that a block of threads has for each vector.
INLINE void combine_vectors(double term, bool is_sum, double* to) {
    __shared__ double terms[BLOCK];
    __syncthreads();
    terms[threadIdx.x] = term;
    __syncthreads();
    if (threadIdx.x >= LANES) return;
    for (int at = threadIdx.x + LANES; at < BLOCK; at += LANES) term = is_sum ? term + terms[at] : max(term, terms[at]);
    to[threadIdx.x] = term;
}

KERNEL block_norms(i64 rows, const T* x, const T* weights, double* partials) {
    double sum = 0, most = 0;
    FOR_BLOCK_ROWS(row, rows) {
        double square = squared(scaled(x[row * LANES + threadIdx.x % LANES], weights ? re(weights[row]) : 1));
        sum += square, most = max(most, square);
    }
    combine_vectors(sum, true, partials + 2 * blockIdx.x * LANES);
    combine_vectors(most, false, partials + (2 * blockIdx.x + 1) * LANES);
}

template <class R> INLINE void set_own(R& to, Compensated* parts) { to = parts[0].sum + parts[0].error; }
INLINE void set_own(Complex& to, Compensated* parts) { set_own(to.re, parts), set_own(to.im, parts + 1); }

KERNEL block_residual(Csr a, const T* x, const T* b, const T* first_weights, const T* second_weights, T* r, T* noise,
                      double* partials) {
    const int vector = threadIdx.x % LANES;
    double squares[3][2] = {};
    FOR_BLOCK_ROWS(row, a.rows) {
        Compensated parts[2];
        T rest = b[row * LANES + vector];
        double size = sqrt(squared(rest));
        subtract_product(parts, T(-1), rest);
#pragma unroll 4
        for (i64 e = a.offsets[row]; e < a.offsets[row + 1]; e++) {
            T value = a.values[e], other = x[(i64)a.columns[e] * LANES + vector];
            subtract_product(parts, value, other);
            size += IS_COMPLEX ? sqrt(squared(value * other)) : modulus(value * other);
        }
        set_own(rest, parts);
        size *= 0x1p-52;
        r[row * LANES + vector] = rest, noise[row * LANES + vector] = size * random_unit(row, 3);
        double weights[3] = {1, first_weights ? re(first_weights[row]) : 0, second_weights ? re(second_weights[row]) : 0};
        for (int at = 0; at < 3; at++) squares[at][0] += squared(scaled(rest, weights[at])), squares[at][1] += squared(size * weights[at]);
    }
#pragma unroll
    for (int at = 0; at < 6; at++) combine_vectors(squares[at / 2][at % 2], true, partials + (6 * blockIdx.x + at) * LANES);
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

KERNEL flag_uncovered(Csr a, T* flags) {
    Row row(a);
    double covered = 0;
    FOR_ENTRIES(e, row) if (covered == 0 && covers(a, a.columns[e], row)) covered = 1;
    covered = row.most(covered);
    if (row.leads) flags[row.index] = 1 - covered;
}

KERNEL promotion_gains(Csr a, const T* flags, double window, double* gains) {
    Row row(a);
    double pull = 0, diagonal = re(diagonal_entry(a, row));
    FOR_ENTRIES(e, row) pull -= re(a.values[e]) * re(flags[a.columns[e]]);
    pull = row.sum(pull);
    bool is_gap = re(flags[row.index]) == 0 && fabs(pull - diagonal) < window * fabs(diagonal);
    if (row.leads) gains[row.index] = is_gap ? fabs(2 * pull - diagonal) : 0;
}

KERNEL promote(Csr a, const double* gains, T* flags) {
    Row row(a);
    double own = gains[row.index], best = 0;
    if (own == 0) row.skip();
    FOR_ENTRIES(e, row) best = max(best, gains[a.columns[e]]);
    best = row.most(best);
    if (row.leads && own > 0 && best <= own) flags[row.index] = 1.0;
}

INLINE void store_block(const Csr& traces, const Csr& blocks, const Row& node, i64 e, const T* r, double alpha, double beta) {
    T trace = r[0] + r[4] + r[8];
    traces.values[e] = trace;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            i64 place = 9 * node.begin + 3 * (i * (node.end - node.begin) + e - node.begin) + j;
            blocks.columns[place] = 3 * traces.columns[e] + j;
            blocks.values[place] = (i == j ? trace : T(0)) - scaled(r[3 * j + i], alpha) - scaled(r[3 * i + j], beta);
        }
}

// `traces` has the pattern of the nodes already.
KERNEL block_traces(Csr a, double alpha, double beta, const double* cut, Csr traces, Csr blocks) {
    Row node(traces);
    T r[9], rest[9];
    for (int k = 0; k < 9; k++) rest[k] = 0;
    FOR_ENTRIES(e, node) if (traces.columns[e] != node.index) {
        for (int k = 0; k < 9; k++) r[k] = entry_at(a, 3 * node.index + k / 3, 3 * traces.columns[e] + k % 3);
        const bool is_cut = cut && cut[traces.columns[e]] != 0 && cut[node.index] * re(r[0] + r[4] + r[8]) > 0;
        for (int k = 0; k < 9; k++) r[k] = is_cut ? T(0) : r[k], rest[k] = rest[k] - r[k];
        store_block(traces, blocks, node, e, r, alpha, beta);
    }
    for (int k = 0; k < 9; k++) rest[k] = node.sum(rest[k]);
    FOR_ENTRIES(e, node) if (traces.columns[e] == node.index) store_block(traces, blocks, node, e, rest, alpha, beta);
    if (!node.leads) return;
    if (node.index == 0) blocks.offsets[0] = 0;
    for (int i = 1; i <= 3; i++) blocks.offsets[3 * node.index + i] = 9 * node.begin + 3 * i * (node.end - node.begin);
}

KERNEL rigid_body_modes(i64 rows, const T* places, const T* weights, T* modes) {
    i64 row = thread_index();
    if (row >= rows) return;
    int axis = row % 3, next = (axis + 1) % 3, last = (axis + 2) % 3;
    modes[6 * row + axis] = weights[row];
    modes[6 * row + 3 + next] = weights[row] * places[row - axis + last];
    modes[6 * row + 3 + last] = T(0) - weights[row] * places[row - axis + next];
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
