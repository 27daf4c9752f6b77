// The indices of a matrix that the caller has on the device: other widths and layouts, and their check.
// A negative index reads as a huge one.

KERNEL widen(i64 n, const u32* __restrict__ from, u64* __restrict__ to) {
    for (i64 i = thread_index(); i < n; i += thread_count()) to[i] = from[i];
}

KERNEL narrow(i64 n, const u64* __restrict__ from, u32* __restrict__ to) {
    for (i64 i = thread_index(); i < n; i += thread_count()) to[i] = min(from[i], 0xffffffffull);
}

KERNEL lower_narrow(i64 n, i64 base, u32* indices) {
    for (i64 i = thread_index(); i < n; i += thread_count()) indices[i] -= base;
}

KERNEL lower_wide(i64 n, i64 base, u64* indices) {
    for (i64 i = thread_index(); i < n; i += thread_count()) indices[i] -= base;
}

// The offsets have been checked.
KERNEL check_order(i64 rows, const u64* offsets, const u32* columns, u32* is_faulty) {
    bool faulty = false;
    for (i64 i = thread_index(); i < rows; i += thread_count())
        for (u64 k = offsets[i] + 1; k < offsets[i + 1]; k++) faulty |= columns[k - 1] >= columns[k];
    if (faulty) *is_faulty = 1;
}

KERNEL check_indices(i64 rows, i64 cols, i64 entries, const u64* offsets, const u32* columns, u32* is_faulty) {
    bool faulty = offsets[0] != 0 || offsets[rows] != entries;
    for (i64 i = thread_index(); i < rows; i += thread_count()) faulty |= offsets[i] > offsets[i + 1];
    for (i64 i = thread_index(); i < entries; i += thread_count()) faulty |= columns[i] >= cols;
    if (faulty) *is_faulty = 1;
}

KERNEL count_up(i64 n, u64* numbers) { FOR_INDICES(i, n) numbers[i] = i; }

KERNEL number_rows(Csr a, u32* rows) {
    Row row(a);
    FOR_ENTRIES(e, row) rows[e] = row.index;
}

// Flags whether an entry lies outside the matrix, below its diagonal, and above it.
KERNEL place_triplets(i64 n, const u32* rows, const u32* columns, i64 height, i64 width, u32* flags) {
    bool found[3] = {};
    FOR_INDICES(e, n) {
        u32 i = rows[e], j = columns[e];
        found[0] |= i >= height || j >= width, found[1] |= i > j, found[2] |= i < j;
    }
    for (int k = 0; k < 3; k++) if (found[k]) flags[k] = 1;
}

// Appends the mirror images of `n` values, each of `parts` doubles. One on the diagonal has none.
KERNEL mirror_values(i64 n, i64 parts, i64 conjugates, const u32* rows, const u32* columns, double* values) {
    FOR_INDICES(at, n * parts) {
        double value = conjugates && at % parts ? -values[at] : values[at];
        values[n * parts + at] = rows[at / parts] == columns[at / parts] ? 0 : value;
    }
}
