// What one of several ranks does to the elements and rows along its borders.

#define DROPPED 0xffffffffu

// Without places, it copies the first elements. Either array may lie in the host's pinned memory.
KERNEL gather(i64 n, const u32* __restrict__ places, const T* __restrict__ from, T* __restrict__ to) {
    FOR_INDICES(k, n) to[k] = from[places ? places[k] : k];
}

KERNEL add_at(i64 n, const u32* __restrict__ places, double factor, const T* weights, const T* __restrict__ terms, T* y) {
    FOR_INDICES(k, n) y[places[k]] += scaled(weights ? weights[places[k]] * terms[k] : terms[k], factor);
}

KERNEL dot_at(i64 n, const u32* __restrict__ places, const T* __restrict__ x, const T* __restrict__ terms, Total total) {
    T sum = 0;
    FOR_INDICES(k, n) sum += conjugate(x[places[k]]) * terms[k];
    grid_sum(sum, total);
}

KERNEL randomize_from(i64 n, i64 first, i64 seed, T* x) {
    FOR_INDICES(i, n) x[i] = random_unit(first + i, seed);
}

#if !IS_SINGLE

KERNEL count_beyond(Csr a, i64 own, u32* lengths) {
    Row row(a);
    u32 count = 0;
    FOR_ENTRIES(e, row) count += a.columns[e] >= own;
    count = row.sum(count);
    if (row.leads) lengths[row.index] = count;
}

// An entry is its row and its column in one word, and then its value.
KERNEL list_beyond(Csr a, i64 own, const i64* __restrict__ starts, u64* __restrict__ words) {
    Row row(a);
    i64 next = starts[row.index];
    if (starts[row.index + 1] == next) row.skip();
    for (i64 e = row.begin + row.lane; __any_sync(WARP, e < row.end); e += row.lanes) {
        const bool is_beyond = e < row.end && a.columns[e] >= own;
        u64* to = words + (2 + IS_COMPLEX) * row.append(is_beyond, next);
        if (!is_beyond) continue;
        to[0] = (u64)(a.columns[e] - own) << 32 | row.index;
        to[1] = __double_as_longlong(re(a.values[e]));
        if (IS_COMPLEX) to[2] = __double_as_longlong(im(a.values[e]));
    }
}

// The offsets of the first `kept` rows, followed by empty ones.
KERNEL pad_offsets(const i64* __restrict__ from, i64 kept, i64 rows, i64* __restrict__ to) {
    FOR_INDICES(i, rows + 1) to[i] = from[min(i, kept)];
}

// New numbers for the columns, or the labels, from `first` on.
struct Renaming {
    i64 first;
    const u32* numbers;

    INLINE u32 of(u32 old) const { return old < first || old == NO_LABEL ? old : numbers[old - first]; }
};

KERNEL count_kept(Csr a, Renaming renaming, u32* lengths) {
    Row row(a);
    u32 count = 0;
    FOR_ENTRIES(e, row) count += renaming.of(a.columns[e]) != DROPPED;
    count = row.sum(count);
    if (row.leads) lengths[row.index] = count;
}

KERNEL count_gains(Csr gains, const u32* __restrict__ grown, u32* lengths) {
    FOR_INDICES(k, gains.rows) lengths[grown[k]] += gains.offsets[k + 1] - gains.offsets[k];
}

KERNEL fill_kept(Csr a, Renaming renaming, Csr to) {
    Row row(a);
    i64 next = to.offsets[row.index];
    for (i64 e = row.begin + row.lane; __any_sync(WARP, e < row.end); e += row.lanes) {
        const u32 column = e < row.end ? renaming.of(a.columns[e]) : DROPPED;
        const i64 place = row.append(column != DROPPED, next);
        if (column != DROPPED) to.columns[place] = column, to.values[place] = a.values[e];
    }
}

KERNEL fill_gains(Csr gains, const u32* __restrict__ grown, Csr to) {
    Row row(gains);
    const i64 shift = to.offsets[grown[row.index] + 1] - row.end;
    FOR_ENTRIES(e, row) to.columns[e + shift] = gains.columns[e], to.values[e + shift] = gains.values[e];
}

// Without places, it takes the first labels.
KERNEL rename_labels(i64 n, const u32* __restrict__ places, const u32* __restrict__ from, Renaming renaming, u32* __restrict__ to) {
    FOR_INDICES(k, n) to[k] = renaming.of(from[places ? places[k] : k]);
}

KERNEL subtract_by_label(i64 n, const u32* __restrict__ labels, const T* __restrict__ values, T* x) {
    FOR_INDICES(i, n) if (labels[i] != NO_LABEL) x[i] = x[i] - values[labels[i]];
}

#endif
