// Work on single rows: diagonals, the survey, strength of connection, sparsification, and submatrices.

struct Measures {
    T diagonal, sum;
    // The absolute sum of the entries off the diagonal, and the largest entry.
    double others, largest;

    INLINE Measures(const Csr& a, const Row& row) : diagonal(0), sum(0), others(0), largest(0) {
        FOR_ENTRIES(e, row) {
            T value = a.values[e];
            double size = modulus(value);
            if (a.columns[e] == row.index) diagonal = value; else others += size;
            sum += value;
            largest = max(largest, size);
        }
        diagonal = row.sum(diagonal), sum = row.sum(sum);
        others = row.sum(others), largest = row.most(largest);
    }
    INLINE bool is_decoupled() const { return others <= DECOUPLED * modulus(diagonal); }
};

// In the order of the host's `Diagonal`.
enum {
    INVERSE, LEAST_SQUARES, INVERSE_ABSOLUTE_SUM, INVERSE_LARGEST, INVERSE_ROOT, INVERSE_DECOUPLED, COUPLED,
    NOT_POSITIVE, NOT_NEGATIVE, WEAK, MASS, INVERSE_SMALLEST, PLAIN
};

KERNEL diagonal(Csr a, i64 kind, T* result) {
    Row row(a);
    Measures m(a, row);
    double size = modulus(m.diagonal), squares = 0;
    T value = 0;
    switch (kind) {
    case INVERSE: value = inverse_or_zero(m.diagonal); break;
    case LEAST_SQUARES:
        value = inverse_or_zero(m.diagonal);
        FOR_ENTRIES(e, row) squares += squared(a.values[e] * value);
        value = scaled(value, inverse_or_zero(row.sum(squares)));
        break;
    case INVERSE_ABSOLUTE_SUM:
        value = scaled(size == 0 ? T(1) : over(conjugate(m.diagonal), T(size)), inverse_or_zero(size + m.others));
        break;
    case INVERSE_LARGEST: value = inverse_or_zero(m.largest); break;
    case INVERSE_ROOT: value = inverse_or_zero(sqrt(size == 0 ? m.largest : size)); break;
    case INVERSE_DECOUPLED: value = m.is_decoupled() ? inverse_or_zero(m.diagonal) : T(0); break;
    case COUPLED: value = m.is_decoupled() ? 0 : 1; break;
    case NOT_POSITIVE: value = size == 0 || re(m.diagonal) < 0; break;
    case NOT_NEGATIVE: value = re(m.diagonal) >= 0; break;
    case WEAK: value = size < WEAK_DIAGONAL * m.largest; break;
    case INVERSE_SMALLEST: {
        double least = INFINITE;
        FOR_ENTRIES(e, row) if (!is_zero(a.values[e])) least = min(least, modulus(a.values[e]));
        value = -1 / row.most(-least);
        break;
    }
    case PLAIN: value = m.diagonal; break;
    case MASS: value = max(0.0, -re(m.sum) * copysign(1.0, re(m.diagonal))); break;
    }
    if (row.leads) result[row.index] = value;
}

// The fields of the host's `Survey`: counts, then maxima. The smallest scale is stored inverted.
#define COUNTS 12
KERNEL survey(Csr a, u64* fields) {
    __shared__ u64 of_block[COUNTS + 3];
    if (threadIdx.x < COUNTS + 3) of_block[threadIdx.x] = 0;
    __syncthreads();
    u32 counts[COUNTS] = {};
    u64 maxima[3] = {};
    for (i64 thread = thread_index(); thread - warp_lane() < a.rows << a.lane_bits; thread += thread_count()) {
        Row row(a, thread);
        Measures m(a, row);
        FOR_ENTRIES(e, row) counts[11] += e > row.begin && a.columns[e - 1] >= a.columns[e];
        if (!row.leads) continue;
        double size = modulus(m.diagonal), total = size + m.others;
        bool negative = re(m.diagonal) < 0;
        maxima[0] = max(maxima[0], (u64)(row.end - row.begin));
        counts[0] += !(total < INFINITE);
        counts[1] += total == 0;
        if (!(total < INFINITE) || total == 0) continue;
        counts[2] += size == 0;
        counts[3] += negative;
        counts[4] += size < WEAK_DIAGONAL * m.largest;
        counts[5] += size >= m.others - ROUNDING * total;
        counts[6] += size >= 1.25 * m.others;
        counts[7] += m.is_decoupled();
        counts[8] += m.is_decoupled() && negative;
        counts[9] += modulus(m.sum) <= ROUNDING * total;
        counts[10] += !m.is_decoupled() && re(m.sum - m.diagonal) * (negative ? -1 : 1) > -0.5 * m.others;
        maxima[1] = max(maxima[1], (u64)__double_as_longlong(m.largest));
        maxima[2] = max(maxima[2], ~(u64)__double_as_longlong(m.largest));
    }
#pragma unroll
    for (int k = 0; k < COUNTS; k++) {
        u32 count = group_sum(counts[k], 32);
        if (warp_lane() == 0 && count) atomicAdd(of_block + k, (u64)count);
    }
#pragma unroll
    for (int k = 0; k < 3; k++) {
        u64 most = group_max(maxima[k], 32);
        if (warp_lane() == 0) atomicMax(of_block + COUNTS + k, most);
    }
    __syncthreads();
    if (threadIdx.x < COUNTS) atomicAdd(fields + threadIdx.x, of_block[threadIdx.x]);
    else if (threadIdx.x < COUNTS + 3) atomicMax(fields + threadIdx.x, of_block[threadIdx.x]);
}

KERNEL scale(const T* left, Csr a, const T* right, T* values) {
    Row row(a);
    FOR_ENTRIES(e, row) values[e] = (left ? left[row.index] : T(1)) * a.values[e] * (right ? right[a.columns[e]] : T(1));
}

KERNEL diagonal_roots(Csr a, double* roots) {
    Row row(a);
    double root = sqrt(modulus(diagonal_entry(a, row)));
    if (row.leads) roots[row.index] = root;
}

KERNEL links_against_diagonal(Csr a, double threshold, const double* roots, u8* links) {
    Row row(a);
    double bar = threshold * roots[row.index];
    FOR_ENTRIES(e, row) {
        u32 column = a.columns[e];
        links[e] = column != row.index && modulus(a.values[e]) > bar * roots[column] ? DEPENDS | MUTUAL : 0;
    }
}

// How hard an entry pulls, in a row whose diagonal has the sign of `sign`.
INLINE double pull(T value, double sign) { return IS_COMPLEX ? modulus(value) : -re(value) * copysign(1.0, sign); }

// The pull that each row calls strong, with the diagonal's sign; infinite without links.
KERNEL row_bars(Csr a, double threshold, double* bars) {
    Row row(a);
    Measures m(a, row);
    double strongest = 0, size = modulus(m.diagonal);
    FOR_ENTRIES(e, row) if (a.columns[e] != row.index) strongest = max(strongest, pull(a.values[e], re(m.diagonal)));
    strongest = row.most(strongest);
    bool linked = strongest > 0 && size > 0 && size <= 10 * m.others;
    if (row.leads) bars[row.index] = linked ? copysign(max(threshold * strongest, 2.3e-308), re(m.diagonal)) : INFINITE;
}

KERNEL links_against_row(Csr a, const double* __restrict__ bars, u8* __restrict__ links) {
    Row row(a);
    double bar = bars[row.index];
    // The loads of a batch are in flight together.
    for (i64 first = row.begin + row.lane; first < row.end; first += HELD * row.lanes) {
        u32 columns[HELD];
        double pulls[HELD], others[HELD];
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            const i64 e = first + k * row.lanes < row.end ? first + k * row.lanes : first;
            columns[k] = a.columns[e], pulls[k] = pull(a.values[e], bar);
        }
#pragma unroll
        for (int k = 0; k < HELD; k++) others[k] = columns[k] != row.index && pulls[k] >= fabs(bar) ? fabs(bars[columns[k]]) : INFINITE;
#pragma unroll
        for (int k = 0; k < HELD; k++)
            if (first + k * row.lanes < row.end) links[first + k * row.lanes] = others[k] < INFINITE ? DEPENDS | (pulls[k] >= others[k] ? MUTUAL : 0) : 0;
    }
}

// What sparsification makes of a row: entries below `bar` go, and the others are multiplied by `stretch`.
struct Sparsification {
    double bar;
    T stretch;

    INLINE Sparsification(const Csr& a, const Row& row, double share) : bar(0), stretch(1) {
        FOR_ENTRIES(e, row) if (a.columns[e] != row.index) bar = max(bar, modulus(a.values[e]));
        bar = share * row.most(bar);
        T kept = 0, dropped = 0;
        FOR_ENTRIES(e, row) if (a.columns[e] != row.index) (modulus(a.values[e]) >= bar ? kept : dropped) += a.values[e];
        kept = row.sum(kept), dropped = row.sum(dropped);
        if (modulus(kept) > 2 * modulus(dropped)) stretch = over(kept + dropped, kept); else bar = 0;
    }
    INLINE bool keeps(const Csr& a, const Row& row, i64 e) const {
        return e < row.end && (a.columns[e] == row.index || modulus(a.values[e]) >= bar);
    }
};

KERNEL count_sparsified(Csr a, double share, u32* lengths) {
    Row row(a);
    Sparsification sparsification(a, row, share);
    u32 count = 0;
    FOR_ENTRIES(e, row) count += sparsification.keeps(a, row, e);
    count = row.sum(count);
    if (row.leads) lengths[row.index] = count;
}

KERNEL fill_sparsified(Csr a, double share, Csr result) {
    Row row(a);
    Sparsification sparsification(a, row, share);
    i64 next = result.offsets[row.index];
    for (i64 e = row.begin + row.lane; __any_sync(WARP, e < row.end); e += row.lanes) {
        bool keeps = sparsification.keeps(a, row, e);
        i64 place = row.append(keeps, next);
        if (!keeps) continue;
        result.columns[place] = a.columns[e];
        result.values[place] = a.columns[e] == row.index ? a.values[e] : a.values[e] * sparsification.stretch;
    }
}

// Takes the entries that the pattern of `result` has.
KERNEL sparsify_like(Csr a, Csr result) {
    result.lane_bits = a.lane_bits;
    Row row(a), own(result);
    T total = 0, kept = 0;
    FOR_ENTRIES(e, row) if (a.columns[e] != row.index) total += a.values[e];
    FOR_ENTRIES(e, own) {
        i64 from = row.begin + (e - own.begin);
        u32 column = result.columns[e];
        while (from < row.end && a.columns[from] != column) from++;
        T value = from < row.end ? a.values[from] : T(0);
        result.values[e] = value;
        if (column != row.index) kept += value;
    }
    total = row.sum(total), kept = row.sum(kept);
    if (modulus(kept) <= 2 * modulus(total - kept)) return;
    T stretch = over(total, kept);
    FOR_ENTRIES(e, own) if (result.columns[e] != row.index) result.values[e] = result.values[e] * stretch;
}

// The row of `a` that a row of `pick` names, for the group of threads that has that row.
INLINE Row picked_row(const Csr& pick, const Csr& a, const Row& own) {
    i64 source = own.begin < own.end ? pick.columns[own.begin] : a.rows;
    return Row(a, (source << a.lane_bits) + own.lane);
}

INLINE bool is_placed(const Csr& place, u32 column) { return place.offsets[column] < place.offsets[column + 1]; }

KERNEL count_submatrix(Csr pick, Csr a, Csr place, u32* lengths) {
    pick.lane_bits = a.lane_bits;
    Row own(pick), row = picked_row(pick, a, own);
    u32 count = 0;
    FOR_ENTRIES(e, row) count += is_placed(place, a.columns[e]);
    count = row.sum(count);
    if (own.leads) lengths[own.index] = count;
}

KERNEL fill_submatrix(Csr pick, Csr a, Csr place, Csr part) {
    pick.lane_bits = a.lane_bits;
    Row own(pick), row = picked_row(pick, a, own);
    i64 next = part.offsets[own.index];
    for (i64 e = row.begin + row.lane; __any_sync(WARP, e < row.end); e += row.lanes) {
        bool stays = e < row.end && is_placed(place, a.columns[e]);
        i64 to = row.append(stays, next);
        if (stays) part.columns[to] = place.columns[place.offsets[a.columns[e]]], part.values[to] = a.values[e];
    }
}
