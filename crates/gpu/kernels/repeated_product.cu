// A sparse product of known patterns, repeated for new values. Each term is recorded with the
// place of its sum in its row, so the repeat needs no hash table.

typedef unsigned short u16;

KERNEL count_terms(Csr a, Csr b, u32* terms) {
    Row row(a);
    u32 count = 0;
    FOR_ENTRIES(e, row) count += b.offsets[a.columns[e] + 1] - b.offsets[a.columns[e]];
    count = row.sum(count);
    if (row.leads) terms[row.index] = count;
}

// Calls `visit(left entry, right entry, term)` for the terms of a row. Its group takes the left
// entries one after another and spreads over the right row, whose columns differ.
template <class Visit> INLINE void for_terms(const Csr& a, const Csr& b, const Row& row, i64 term, Visit visit) {
    for (i64 first = row.begin; __any_sync(WARP, first < row.end); first += row.lanes) {
        i64 e = first + row.lane, start = 0;
        int count = 0;
        T factor = 0;
        if (e < row.end) factor = a.values[e], start = b.offsets[a.columns[e]], count = b.offsets[a.columns[e] + 1] - start;
        for (int k = 0, source = warp_lane() - row.lane; k < row.lanes; k++, source++) {
            int width = shuffle(count, source);
            i64 from = shuffle(start, source);
            T weight = shuffle(factor, source);
            for (int j = row.lane; j < width; j += row.lanes) visit(weight, from + j, term + j);
            term += width;
            __syncwarp();
        }
    }
}

KERNEL record_places(Csr a, Csr b, Csr c, i64 lane_bits, const i64* first_terms, u16* places) {
    a.lane_bits = lane_bits;
    Row row(a);
    const u32* columns = c.columns + c.offsets[row.index];
    for_terms(a, b, row, first_terms[row.index], [&](T, i64 entry, i64 term) {
        u32 place = 0;
        while (columns[place] != b.columns[entry]) place++;
        places[term] = place;
    });
}

// A row is summed in shared memory if it has at most `room` entries, and else where it lies.
KERNEL repeat_product(Csr a, Csr b, Csr c, i64 lane_bits, i64 room, const i64* __restrict__ first_terms, const u16* __restrict__ places) {
    extern __shared__ __align__(16) u8 memory[];
    a.lane_bits = c.lane_bits = lane_bits;
    Row row(a), result(c);
    bool fits = result.end - result.begin <= room;
    T* sums = fits ? (T*)memory + (threadIdx.x >> lane_bits) * room : c.values + result.begin;
    FOR_ENTRIES(e, result) sums[e - result.begin] = 0;
    __syncwarp();
    for_terms(a, b, row, first_terms[row.index], [&](T weight, i64 entry, i64 term) { sums[places[term]] += weight * b.values[entry]; });
    if (fits) FOR_ENTRIES(e, result) c.values[e] = sums[e - result.begin];
}

// Both matrices have the same numbers of rows and entries.
KERNEL compare_patterns(Csr a, Csr b, i64 entries, u32* differs) {
    FOR_INDICES(i, a.rows) if (a.offsets[i] != b.offsets[i]) *differs = 1;
    FOR_INDICES(e, entries) if (a.columns[e] != b.columns[e]) *differs = 1;
}
