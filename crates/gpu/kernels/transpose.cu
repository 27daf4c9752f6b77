// The transpose. Entries reach their rows in any order and are then sorted, so the result repeats.

// Rows up to this length are sorted by counting the smaller columns.
#define SHORT_ROW 2048

KERNEL count_columns(i64 entries, const u32* __restrict__ columns, u32* counts) {
    FOR_INDICES(e, entries) atomicAdd(counts + columns[e], 1);
}

KERNEL scatter_entries(Csr a, i64 conjugated, u32* counts, Csr t) {
    Row row(a);
    FOR_ENTRIES(e, row) {
        u32 column = a.columns[e];
        i64 place = t.offsets[column + 1] - atomicSub(counts + column, 1);
        t.columns[place] = row.index;
        t.values[place] = conjugated ? conjugate(a.values[e]) : a.values[e];
    }
}

// Long rows are copied as they are and listed in `long_rows`, behind their count.
KERNEL sort_short_rows(Csr from, Csr to, u32* long_rows) {
    Row row(from);
    bool is_long = row.end - row.begin > SHORT_ROW;
    if (is_long && row.leads) long_rows[1 + atomicAdd(long_rows, 1)] = row.index;
    const u32* __restrict__ columns = from.columns + row.begin;
    int len = is_long ? 0 : row.end - row.begin;
    FOR_ENTRIES(e, row) {
        u32 column = from.columns[e];
        int smaller = 0;
        for (int k = 0; k < len; k++) smaller += __ldg(columns + k) < column;
        i64 place = is_long ? e : row.begin + smaller;
        to.columns[place] = column;
        to.values[place] = from.values[e];
    }
}

// A bitonic network in which every comparison points one way, so that it needs no padding.
KERNEL sort_long_rows(Csr t, const u32* long_rows) {
    for (u32 item = blockIdx.x; item < long_rows[0]; item += gridDim.x) {
        i64 begin = t.offsets[long_rows[1 + item]], len = t.offsets[long_rows[1 + item] + 1] - begin;
        u32* columns = t.columns + begin;
        T* values = t.values + begin;
        for (i64 run = 1; run < len; run *= 2) {
            for (i64 gap = run; gap; gap /= 2) {
                for (i64 i = threadIdx.x; i < len; i += blockDim.x) {
                    i64 j = i ^ (gap == run ? 2 * run - 1 : gap);
                    if (i < j && j < len && columns[j] < columns[i]) {
                        u32 column = columns[i];
                        T value = values[i];
                        columns[i] = columns[j], values[i] = values[j];
                        columns[j] = column, values[j] = value;
                    }
                }
                __syncthreads();
            }
        }
    }
}
