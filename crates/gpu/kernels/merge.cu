// The sparse product where the right rows are sorted, by merging them (Gremse et al., "GPU-accelerated sparse
// matrix-matrix multiplication by iterative row merging", 2015).
//
// A lane keeps its place in several right rows. At each step the group takes the least column that any of them
// has next, and sums its terms in a fixed order. That needs no table, and the result is sorted too.

#define ENDED 0xffffffffu
// Each step searches the right rows that no lane has room for, so their number is limited.
#define LONGEST_LEFT_ROW 2048

struct Factors {
    Csr a, b;
    // When given, the left factor is this diagonal plus the entries of `a` that are not zero.
    const T* diagonal;
};

// Loads an entry under a condition, which the compiler would turn into a branch or twice the instructions.
template <bool FILL> INLINE void load_if(bool condition, const u32* from_column, const T* from_value, u32& column, T& value) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.u32 %0, [%1]; }" : "+r"(column) : "l"(from_column), "r"((u32)condition));
    for (int part = 0; FILL && part <= IS_COMPLEX; part++)
        asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.f64 %0, [%1]; }" : "+d"(((double*)&value)[part]) : "l"((const double*)from_value + part), "r"((u32)condition));
}

// What is left of a right row, and its factor. The right matrix has fewer than 2^32 entries.
struct Cursor {
    u32 place, end;
    T factor;

    // For entry `e` of a left row, where -1 stands for the diagonal. It is empty unless `e` is below `len`.
    template <bool FILL> INLINE void start(const Factors& f, const Row& row, int e, int len) {
        const u32* columns = computed_once(f.a.columns + row.begin);
        const T* values = computed_once(f.a.values + row.begin);
        u32 middle = row.index;
        factor = 0, place = end = 0;
        if ((u32)e < (u32)max(len, 0)) middle = __ldg(columns + e);
        if ((FILL || f.diagonal) && e < len) factor = *(e < 0 ? f.diagonal + row.index : values + e);
        const i64* offsets = computed_once(f.b.offsets + middle);
        if ((e < len) & !(f.diagonal != nullptr & is_zero(factor))) place = low_word(offsets), end = low_word(offsets + 1);
    }
};

// Where a row's entries go, how far apart, and the place from which they are only counted.
struct Output {
    u32* columns;
    T* values;
    u32 stride, end;
};

// A lane holds `COUNT` right rows; with `HAS_MORE` it searches the others at every step. Returns the number of
// entries, or `ENDED` if they were out of order.
template <bool FILL, int LANES_OF_ROW, int COUNT, bool HAS_MORE = false> INLINE u32 merge(const Factors& f, const Row& row, Output out) {
    const int first = row.lane - (f.diagonal != nullptr), len = row.is_live ? row.end - row.begin : -1;
    const u32* columns = computed_once(f.b.columns);
    const T* values = computed_once(f.b.values);
    Cursor cursors[COUNT] = {};
    // The next entry of each.
    u32 heads[COUNT], least = ENDED, count = 0;
    T terms[COUNT];
    auto load = [&](int k, bool is_due) {
        if (is_due) heads[k] = ENDED;
        load_if<FILL>(is_due & (cursors[k].place < cursors[k].end), columns + cursors[k].place, values + cursors[k].place, heads[k], terms[k]);
    };
#pragma unroll
    for (int k = 0; k < COUNT; k++) cursors[k].template start<FILL>(f, row, first + k * LANES_OF_ROW, len);
#pragma unroll
    for (int k = 0; k < COUNT; k++) terms[k] = 0, load(k, true);
#pragma unroll
    for (int k = 0; k < COUNT; k++) least = min(least, heads[k]);

    bool is_sorted = true;
    // Adds the other right rows' terms in a column, and finds the least column after it.
    auto search = [&](i64 column, T& sum) {
        for (int e = first + COUNT * LANES_OF_ROW; HAS_MORE && e < len; e += LANES_OF_ROW) {
            Cursor cursor = {};
            cursor.start<FILL>(f, row, e, len);
            for (u32 k = cursor.place + 1; column < 0 && k < cursor.end; k++) is_sorted &= columns[k - 1] < columns[k];
            for (u32 above = cursor.end; cursor.place < above;) {
                u32 middle = cursor.place + (above - cursor.place) / 2;
                if (columns[middle] <= column) cursor.place = middle + 1; else above = middle;
                if (FILL && columns[middle] == column) sum += cursor.factor * values[middle];
            }
            if (cursor.place < cursor.end) least = min(least, columns[cursor.place]);
        }
    };
    T unused = 0;
    search(-1, unused);
    for (u32 column = group_min(least, LANES_OF_ROW); __any_sync(WARP, column != ENDED);) {
        // No head is this, so a group that has ended stays where it is.
        const u32 wanted = min(column, ENDED - 1);
        T sum = 0;
        least = ENDED;
#pragma unroll
        for (int k = 0; k < COUNT; k++) {
            const bool is_next = heads[k] == wanted;
            if (FILL && is_next) sum += cursors[k].factor * terms[k];
            cursors[k].place += is_next;
            load(k, is_next);
        }
        search(column, sum);
        if (FILL) sum = group_sum(sum, LANES_OF_ROW);
        const u32 place = count * out.stride;
        const bool writes = FILL & row.leads & (column != ENDED) & (place < out.end);
        if (writes) out.values[place] = sum;
        if (writes & (out.columns != nullptr)) out.columns[place] = column;
        count += column != ENDED;
#pragma unroll
        for (int k = 0; k < COUNT; k++) least = min(least, heads[k]);
        column = group_min(least, LANES_OF_ROW);
        is_sorted &= column > wanted;
    }
    return HAS_MORE && __any_sync(WARP, !is_sorted) || !is_sorted ? ENDED : count;
}

template <bool FILL> struct Merger {
    template <int LANES_OF_ROW> static INLINE u32 run(const Factors& f, const Row& row, int held, Output out) {
        if constexpr (LANES_OF_ROW == 32) {
            if (held > HELD) return merge<FILL, 32, HELD, true>(f, row, out);
            if (held <= 2) return merge<FILL, 32, 2>(f, row, out);
        }
        if constexpr (LANES_OF_ROW >= 16) if (held <= 4) return merge<FILL, LANES_OF_ROW, 4>(f, row, out);
        if constexpr (LANES_OF_ROW >= 2) if (held <= 6) return merge<FILL, LANES_OF_ROW, 6>(f, row, out);
        return merge<FILL, LANES_OF_ROW, HELD>(f, row, out);
    }
};

// `refusals` is set if a right row is not sorted, or a left one too long.
KERNEL __launch_bounds__(128, 8) count_merged(Factors f, i64 rows_of_warp, u32* lengths, u64* refusals) {
    for_held_rows(f.a, rows_of_warp, f.diagonal != nullptr, [&](Row row, int held) {
        if (row.end - row.begin > LONGEST_LEFT_ROW) *refusals = 1, row.skip();
        u32 len = WITH_LANES(__ffs(row.lanes) - 1, Merger<false>::run, (f, row, held, Output{}));
        if (len == ENDED) *refusals = 1;
        if (row.leads) lengths[row.index] = len;
    });
}

// Rows whose lengths are not known yet, each with room for `width` entries. Those of a warp's rows alternate.
struct Draft {
    i64 width;
    u32* lengths;
    // The refusals as above, the place of the total, and whether a row was longer than its room.
    u64* findings;
};

// Fills `c`, or only its values if it has no columns. A warp whose rows have at most `room` entries gathers them in
// shared memory, to write them side by side. For a draft, `c` has no offsets, and this counts the entries too.
KERNEL __launch_bounds__(128, IS_COMPLEX ? 3 : 5) fill_merged(Factors f, i64 rows_of_warp, i64 room, Draft draft, Csr c) {
    extern __shared__ __align__(16) u8 memory[];
    const i64 first_row = min(thread_index() / 32 * rows_of_warp, c.rows), first = draft.width ? first_row * draft.width : c.offsets[first_row];
    const i64 count = draft.width ? room + 1 : c.offsets[min(first_row + rows_of_warp, c.rows)] - first;
    T* values = (T*)memory + threadIdx.x / 32 * room;
    u32* columns = (u32*)((T*)memory + blockDim.x / 32 * room) + threadIdx.x / 32 * room;
    for_held_rows(f.a, rows_of_warp, f.diagonal != nullptr, [&](Row row, int held) {
        if (row.end - row.begin > LONGEST_LEFT_ROW) *draft.findings = 1, row.skip();
        const i64 next = draft.width ? first + row.index - first_row : c.offsets[row.index];
        const u32 stride = draft.width ? rows_of_warp : 1, end = draft.width ? stride * draft.width : ENDED;
        Output out = count <= room ? Output{columns + (next - first), values + (next - first), 1, ENDED}
                                   : Output{c.columns ? c.columns + next : nullptr, c.values + next, stride, end};
        const u32 len = WITH_LANES(__ffs(row.lanes) - 1, Merger<true>::run, (f, row, held, out));
        if (draft.width && len > draft.width) draft.findings[len == ENDED ? 0 : 2] = 1;
        if (draft.width && row.leads) draft.lengths[row.index] = len;
    });
    __syncwarp();
    for (int k = warp_lane(); k < count && count <= room; k += 32) {
        if (c.columns) c.columns[first + k] = columns[k];
        c.values[first + k] = values[k];
    }
}

// A warp takes the rows that one has drafted, and writes their entries side by side.
KERNEL pack_draft(const u32* __restrict__ columns, const T* __restrict__ values, i64 rows_of_warp, i64 width, Csr c) {
    const i64 first_row = min(thread_index() / 32 * rows_of_warp, c.rows), first = c.offsets[first_row];
    const u32 count = c.offsets[min(first_row + rows_of_warp, c.rows)] - first;
    const u32 start = c.offsets[min(first_row + min((i64)warp_lane(), rows_of_warp), c.rows)] - first;
#pragma unroll 4
    for (u32 top = 0; top < count; top += 32) {
        const u32 k = min(top + warp_lane(), count - 1);
        int own = 0;
        for (int step = rows_of_warp / 2; step; step /= 2) own += shuffle(start, own + step) <= k ? step : 0;
        const i64 from = first_row * width + (k - shuffle(start, own)) * (u32)rows_of_warp + own;
        c.columns[first + k] = columns[from], c.values[first + k] = values[from];
    }
}

// Both matrices have the same numbers of rows and entries.
KERNEL compare_patterns(Csr a, Csr b, i64 entries, u32* differs) {
    FOR_INDICES(i, a.rows) if (a.offsets[i] != b.offsets[i]) *differs = 1;
    FOR_INDICES(e, entries) if (a.columns[e] != b.columns[e]) *differs = 1;
}
