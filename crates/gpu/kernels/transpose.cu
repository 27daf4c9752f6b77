// The transpose. Entries reach their rows in any order and are then sorted, so the result repeats.

// Rows up to this length are sorted by one warp.
#define SHORT_ROW 2048

// Neighbouring rows share most of their columns, so the lanes that have one make a single atomic addition.
INLINE u32 same_column(u32 column) { return __match_any_sync(WARP, column); }

KERNEL count_columns(i64 entries, const u32* __restrict__ columns, u32* counts) {
    for (i64 e = thread_index(); e - warp_lane() < entries; e += thread_count()) {
        const u32 column = e < entries ? columns[e] : NO_LABEL, peers = same_column(column);
        if (column != NO_LABEL && __ffs(peers) - 1 == warp_lane()) atomicAdd(counts + column, __popc(peers));
    }
}

// A warp takes the entries of its rows in their order.
KERNEL scatter_entries(Csr a, i64 conjugated, u32* counts, Csr t) {
    const i64 rows = 32 >> a.lane_bits, first = min(thread_index() / 32 * rows, a.rows);
    const i64 own_end = a.offsets[min(first + min((i64)warp_lane() + 1, rows), a.rows)], end = shuffle(own_end, 31);
    for (i64 e = a.offsets[first] + warp_lane(); e - warp_lane() < end; e += 32) {
        const u32 column = e < end ? a.columns[e] : NO_LABEL, peers = same_column(column);
        const T value = e < end ? a.values[e] : T(0);
        const i64 row_end = e < end ? t.offsets[column + 1] : 0;
        const int leader = __ffs(peers) - 1, reach = min(max(own_end - (e - warp_lane()), 0ll), 32ll);
        const u32 left = shuffle(e < end && leader == warp_lane() ? atomicSub(counts + column, __popc(peers)) : 0, leader);
        int row = 0;
        for (int step = rows / 2; step; step /= 2) row += shuffle(reach, row + step - 1) <= warp_lane() ? step : 0;
        if (e >= end) continue;
        const i64 place = row_end - left + __popc(peers & ((1u << warp_lane()) - 1));
        t.columns[place] = first + row, t.values[place] = conjugated ? conjugate(value) : value;
    }
}

// A bitonic network in the registers of a group. Key `k` of a lane is number `k LANES_OF_ROW + lane`.
template <int LANES_OF_ROW> INLINE void sort_keys(u32 (&keys)[HELD], int lane) {
#pragma unroll
    for (int run = 2; run <= HELD * LANES_OF_ROW; run *= 2) {
#pragma unroll
        for (int gap = run / 2; gap; gap /= 2) {
            u32 others[HELD];
#pragma unroll
            for (int k = 0; k < HELD; k++) others[k] = gap < LANES_OF_ROW ? across(keys[k], gap) : keys[k ^ gap / LANES_OF_ROW];
#pragma unroll
            for (int k = 0; k < HELD; k++) {
                const int number = k * LANES_OF_ROW | lane & (LANES_OF_ROW - 1);
                keys[k] = !(number & run) == !(number & gap) ? min(keys[k], others[k]) : max(keys[k], others[k]);
            }
        }
    }
}

// Sorts keys that hold a column and its place. That fails where the columns lie too far apart for it.
INLINE bool sort_held(const Csr& from, const Csr& to, const Row& row) {
    const int len = row.end - row.begin;
    u32 keys[HELD], least = NO_LABEL, greatest = 0;
#pragma unroll
    for (int k = 0, place = row.lane; k < HELD; k++, place += row.lanes)
        if (place < len) keys[k] = from.columns[row.begin + place], least = min(least, keys[k]), greatest = max(greatest, keys[k]);
    least = row.least(least);
    if (__any_sync(WARP, row.lane < len && greatest - least >= 0xffffff)) return false;
#pragma unroll
    for (int k = 0, place = row.lane; k < HELD; k++, place += row.lanes) keys[k] = place < len ? (keys[k] - least) << 8 | place : NO_LABEL;
    WITH_LANES(__ffs(row.lanes) - 1, sort_keys, (keys, row.lane));
    T values[HELD];
#pragma unroll
    for (int k = 0; k < HELD; k++) if (keys[k] != NO_LABEL) values[k] = from.values[row.begin + (keys[k] & 255)];
#pragma unroll
    for (int k = 0, place = row.lane; k < HELD; k++, place += row.lanes)
        if (place < len) to.columns[row.begin + place] = least + (keys[k] >> 8), to.values[row.begin + place] = values[k];
    return true;
}

// Long rows are copied as they are and listed in `long_rows`, behind their count.
KERNEL __launch_bounds__(128) sort_short_rows(Csr from, i64 rows_of_warp, Csr to, u32* long_rows) {
    for_held_rows(from, rows_of_warp, 0, [&](const Row& row, int held) {
        if (held <= HELD && sort_held(from, to, row)) return;
        const bool is_long = row.end - row.begin > SHORT_ROW;
        if (is_long && row.leads) long_rows[1 + atomicAdd(long_rows, 1)] = row.index;
        const u32* __restrict__ columns = from.columns + row.begin;
        const int len = is_long ? 0 : row.end - row.begin;
        FOR_ENTRIES(e, row) {
            u32 column = from.columns[e];
            int smaller = 0;
            for (int k = 0; k < len; k++) smaller += __ldg(columns + k) < column;
            i64 place = is_long ? e : row.begin + smaller;
            to.columns[place] = column;
            to.values[place] = from.values[e];
        }
    });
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
