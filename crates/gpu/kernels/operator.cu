// Matrix-vector products in the solve formats, each fused with what follows it.
//
// Instructions limit these kernels as much as memory does, so rows are numbered in 32 bits.
//
// Sliced ELLPACK gives a thread to each row of a 32-row slice. A slice whose entries lie on few
// diagonals stores one index a step instead of 32, and one whose columns lie close together stores two in a word.
// Compressed rows give a group of lanes to each row, for matrices that are small or irregular.

struct Slices {
    // Where each slice starts among the steps of 32 values, and among the index words.
    const i64* steps;
    const i64* starts;
    // The column from which each slice's 16-bit indices count, or `NO_LABEL`.
    const u32* bases;
    u32* words;
    i64 rows, cols;
};

enum Indices { DIAGONALS, HALF_WORDS, WORDS };

enum { SET, ADD, RESIDUAL, DOT, RELAX };

struct Epilogue {
    i64 kind;
    const T* b;
    const T* weights;
    double keep, recall, gain;
    Total total;
};

// What a row needs beside its product. It is loaded with the first elements of x, so that its latency overlaps.
struct Ending {
    T b, weight, now, before;

    // Any row will do for a thread that has none.
    INLINE void load(const Epilogue& epilogue, u32 row, const T* x, const T* y) {
        const int kind = epilogue.kind;
        await_earlier();
        b = weight = now = before = 0;
        if (kind >= RESIDUAL) b = epilogue.b[row];
        if (kind == RELAX) weight = epilogue.weights[row], now = x[row];
        if (kind == ADD || (kind == RELAX && __double_as_longlong(epilogue.recall) << 1)) before = y[row];
    }

    INLINE T value(const Epilogue& epilogue, T product) const {
        const int kind = epilogue.kind;
        if (kind == RELAX) return scaled(now, epilogue.keep) + scaled(before, epilogue.recall) + scaled(weight, epilogue.gain) * (b - product);
        return kind == RESIDUAL ? b - product : before + product;
    }

    // Stores the result, and returns the row's term of the dot product.
    INLINE T finish(const Epilogue& epilogue, T product, T* y) const {
        const T result = *y = value(epilogue, product);
        return conjugate(b) * result;
    }
};

// Matrix entries are read once, so they should not push the vector out of the cache.
template <class S> INLINE S stream(const S* place) { return __ldcs(place); }
INLINE Complex stream(const Complex* place) {
    double2 parts = __ldcs((const double2*)place);
    return {parts.x, parts.y};
}

// Single precision leaves registers for more threads, on every card but Turing.
#define RESIDENT_BLOCKS (sizeof(T) == 4 && __CUDA_ARCH__ != 750 ? 6 : 4)
// The entries of a compressed row whose loads are in flight together, and the steps of a slice.
#define BATCH (IS_COMPLEX ? 2 : 4)
#define STEPS_AT_ONCE (IS_COMPLEX ? 2 : 8)

// So many steps of a slice, with no condition on any load: those would double the instructions.
template <int COUNT, Indices KIND> INLINE T add_steps(T sum, const T* values, const u32* words, const T* x, u32 origin, u32 last) {
    T value[COUNT];
    u32 word[COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; k++) {
        if (KIND == HALF_WORDS) word[k] = k % 2 ? word[k & ~1] : stream(words + 16 * k);
        else word[k] = KIND == DIAGONALS ? __ldg(words + k) : stream(words + 32 * k);
        value[k] = stream(values + 32 * k);
    }
#pragma unroll
    for (int k = 0; k < COUNT; k++) {
        // Padding may point outside the matrix; its value is zero, so any column will do.
        const u32 column = KIND == DIAGONALS ? min(origin + word[k], last) : KIND == WORDS ? word[k] : origin + (k % 2 ? word[k] >> 16 : word[k] & 0xffff);
        sum += value[k] * x[column];
    }
    return sum;
}

template <Indices KIND> INLINE T slice_product(u32 width, const T* values, const u32* words, const T* x, u32 origin, u32 last) {
    const int words_of_step = KIND == DIAGONALS ? 1 : KIND == WORDS ? 32 : 16;
    T sum = 0;
#pragma unroll 1
    for (; width > STEPS_AT_ONCE; width -= STEPS_AT_ONCE, values += 32 * STEPS_AT_ONCE, words += words_of_step * STEPS_AT_ONCE)
        sum = add_steps<STEPS_AT_ONCE, KIND>(sum, values, words, x, origin, last);
#define STEPS(count) case count: return count <= STEPS_AT_ONCE ? add_steps<count, KIND>(sum, values, words, x, origin, last) : sum;
    switch (width) { STEPS(1) STEPS(2) STEPS(3) STEPS(4) STEPS(5) STEPS(6) STEPS(7) STEPS(8) }
    return sum;
}

// A lane's share of a compressed row: `count` entries that lie `STRIDE` apart. `begin` is called once, before x is read.
template <int STRIDE, class Begin> INLINE T strided_product(int count, const T* values, const u32* columns, const T* x, Begin begin) {
    T sum = 0;
    auto add = [&](bool is_first) {
        T value[BATCH];
        u32 column[BATCH];
        values = computed_once(values), columns = computed_once(columns);
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            value[k] = 0, column[k] = 0;
            if (k < count) value[k] = stream(values + k * STRIDE), column[k] = __ldg(columns + k * STRIDE);
        }
        if (is_first) begin();
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            T factor = x[column[k]];
            if (k < count) sum += value[k] * factor;
        }
        values += BATCH * STRIDE, columns += BATCH * STRIDE, count -= BATCH;
    };
    add(true);
#pragma unroll 1
    while (count > 0) add(false);
    return sum;
}

// A block takes `turns` times its threads of consecutive rows.
INLINE void slice_products(const Slices& a, u32 turns, const T* values, const T* x, T* y, const Epilogue& epilogue) {
    admit_next();
    const u32 rows = a.rows, last = a.cols - 1, chunk = turns * blockDim.x;
    T dot = 0;
    for (u32 top = blockIdx.x * chunk; top < rows; top += gridDim.x * chunk) {
        const u32 end = min(rows + 31 & ~31, top + chunk);
        for (u32 row = top + threadIdx.x; row < end; row += blockDim.x) {
            const i64 start = __ldg(a.starts + row / 32);
            const u32 step = low_word(a.steps + row / 32), width = low_word(a.steps + row / 32 + 1) - step;
            const u32 base = __ldg(a.bases + row / 32);
            const T* own = values + 32 * (i64)step + warp_lane();
            Ending ending;
            ending.load(epilogue, min(row, rows - 1), x, y);
            T product = low_word(a.starts + row / 32 + 1) - (u32)start == width
                ? slice_product<DIAGONALS>(width, own, a.words + start, x, row, last)
                : base == NO_LABEL ? slice_product<WORDS>(width, own, a.words + start + warp_lane(), x, 0, last)
                                   : slice_product<HALF_WORDS>(width, own, a.words + start + warp_lane(), x, base, last);
            if (row < rows) dot += ending.finish(epilogue, product, y + row);
        }
    }
    if (epilogue.total.result) await_earlier(), grid_sum(dot, epilogue.total);
}

KERNEL __launch_bounds__(BLOCK, RESIDENT_BLOCKS) multiply_slices(Slices a, i64 turns, const T* values, const T* x, T* y, Epilogue epilogue) {
    slice_products(a, turns, values, x, y, epilogue);
}

// One block to a multiprocessor, whose cache then holds the part of x that its rows share.
KERNEL __launch_bounds__(1024, 1) multiply_scattered_slices(Slices a, i64 turns, const T* values, const T* x, T* y, Epilogue epilogue) {
    slice_products(a, turns, values, x, y, epilogue);
}

// The epilogue's `x` is the operand too, unless the matrix adds up pieces of rows.
template <int LANES_OF_ROW> INLINE T row_products(const Csr& a, const T* operand, const T* x, T* y, const Epilogue& epilogue) {
    const u32 rows = a.rows, lane = threadIdx.x % LANES_OF_ROW, groups = blockDim.x / LANES_OF_ROW;
    T dot = 0;
    for (u32 top = blockIdx.x * groups; top < rows; top += gridDim.x * groups) {
        const u32 wanted = top + threadIdx.x / LANES_OF_ROW, row = min(wanted, rows - 1);
        const i64 first = __ldg(a.offsets + row) + lane;
        const int count = (int)(low_word(a.offsets + row + 1) - (u32)first + LANES_OF_ROW - 1) / LANES_OF_ROW;
        Ending ending;
        auto begin = [&] { ending.load(epilogue, row, x, y); };
        T product = strided_product<LANES_OF_ROW>(count, a.values + first, a.columns + first, operand, begin);
        product = group_sum(product, LANES_OF_ROW);
        if (lane == 0 && wanted < rows) dot += ending.finish(epilogue, product, y + row);
    }
    return dot;
}

KERNEL __launch_bounds__(BLOCK, RESIDENT_BLOCKS) multiply_rows(Csr a, const T* operand, const T* x, T* y, Epilogue epilogue) {
    admit_next();
    T dot = WITH_LANES(a.lane_bits, row_products, (a, operand, x, y, epilogue));
    if (epilogue.total.result) await_earlier(), grid_sum(dot, epilogue.total);
}

// For a matrix whose rows come in threes that store the same columns. A group of at least four lanes
// takes a node, and reads each index and each element of x once for its three rows.
KERNEL __launch_bounds__(BLOCK, 4)
multiply_nodes(Csr a, const T* x, T* y, Epilogue epilogue) {
    admit_next();
    T dot = 0;
    int lanes = 1 << a.lane_bits, lane = threadIdx.x & (lanes - 1);
    for (i64 thread = thread_index(); thread - warp_lane() < a.rows / 3 << a.lane_bits; thread += thread_count()) {
        i64 row = 3 * (thread >> a.lane_bits);
        bool live = row < a.rows, writes = live && lane < 3;
        i64 begin = live ? a.offsets[row] : 0;
        int len = live ? a.offsets[row + 1] - begin : 0;
        const T* values = a.values + begin;
        T sums[3] = {0, 0, 0};
        Ending ending;
        for (int first = lane; first == lane || first < len; first += BATCH * lanes) {
            T value[BATCH][3], factor[BATCH];
            u32 place[BATCH];
#pragma unroll
            for (int k = 0, e = first; k < BATCH; k++, e += lanes) {
                place[k] = e < len ? stream(a.columns + begin + e) : 0;
#pragma unroll
                for (int i = 0; i < 3; i++) value[k][i] = e < len ? stream(values + (i64)i * len + e) : T(0);
            }
            if (first == lane) ending.load(epilogue, writes ? row + lane : 0, x, y);
#pragma unroll
            for (int k = 0; k < BATCH; k++) factor[k] = first + k * lanes < len ? x[place[k]] : T(0);
#pragma unroll
            for (int k = 0; k < BATCH; k++)
#pragma unroll
                for (int i = 0; i < 3; i++) sums[i] += value[k][i] * factor[k];
        }
        T product = 0;
#pragma unroll
        for (int i = 0; i < 3; i++) {
            T sum = group_sum(sums[i], lanes);
            if (lane == i) product = sum;
        }
        if (writes) dot += ending.finish(epilogue, product, y + row + lane);
    }
    if (epilogue.total.result) await_earlier(), grid_sum(dot, epilogue.total);
}

// Walks a slice's rows together. Each step takes the leftmost diagonal that some row has next.
struct DiagonalWalk {
    static const int NONE = 0x7fffffff;
    i64 next, end;
    int row;

    INLINE DiagonalWalk(const CsrOf<Wide>& a) : row(thread_index()) {
        bool live = thread_index() < a.rows;
        next = live ? a.offsets[row] : 0;
        end = live ? a.offsets[row + 1] : 0;
    }

    // Returns the diagonal, and sets `entry` to this row's entry on it, or to -1.
    INLINE int step(const CsrOf<Wide>& a, i64& entry) {
        int own = next < end ? (int)a.columns[next] - row : NONE;
        int least = group_min(own ^ 0x80000000u, 32) ^ 0x80000000u;
        entry = own == least && own != NONE ? next++ : -1;
        return least;
    }
};

#define LONGEST_SLICED_ROW 1024

KERNEL measure_slices(CsrOf<Wide> a, u32* steps, u32* words, u32* bases) {
    if (thread_index() - warp_lane() >= a.rows) return;
    DiagonalWalk walk(a);
    const i64 slice = thread_index() / 32, begin = shuffle(walk.next, 0), end = group_max(walk.end, 32);
    i64 longest = group_max(walk.end - walk.next, 32), diagonals = 0, entry;
    i64 most = longest > 256 ? 0 : longest + longest / 3;
    while (diagonals <= most && walk.step(a, entry) != DiagonalWalk::NONE) diagonals++;
    u32 least = NO_LABEL, greatest = 0;
    if (diagonals > most && longest <= LONGEST_SLICED_ROW)
        for (i64 e = begin + warp_lane(); e < end; e += 32) least = min(least, a.columns[e]), greatest = max(greatest, a.columns[e]);
    least = group_min(least, 32);
    const bool is_narrow = group_max(greatest, 32) - least <= 0xffff;
    if (warp_lane() == 0) {
        steps[slice] = diagonals <= most ? diagonals : longest;
        words[slice] = diagonals <= most ? diagonals : 32 * (is_narrow ? (longest + 1) / 2 : longest);
        bases[slice] = is_narrow ? least : NO_LABEL;
        // One thread must not walk a very long row alone. This count makes the host give up.
        if (longest > LONGEST_SLICED_ROW) steps[slice] = words[slice] = 0xffffffffu;
    }
}

// Rounds the caller's matrix as the host does: up or down by turns, so that the errors of equal rows do not add up.
INLINE T rounded(Wide value, u32 slice) {
#if IS_SINGLE
    return __longlong_as_double(__double_as_longlong(value) + (slice * 0x9e3779b9u >> 3) >> 29 << 29);
#else
    return value;
#endif
}

KERNEL fill_slices(CsrOf<Wide> a, double factor, Slices to, i64 is_input, i64 with_words, T* values) {
    if (thread_index() - warp_lane() >= a.rows) return;
    i64 slice = thread_index() / 32, width = to.steps[slice + 1] - to.steps[slice];
    bool on_diagonals = to.starts[slice + 1] - to.starts[slice] == width;
    u32* words = to.words + to.starts[slice];
    values += 32 * to.steps[slice] + warp_lane();
    DiagonalWalk walk(a);
    const u32 base = to.bases[slice];
    u32 column = base == NO_LABEL ? 0 : base, word = 0;
    for (i64 k = 0; k < width; k++) {
        i64 entry;
        if (on_diagonals) {
            int diagonal = walk.step(a, entry);
            if (with_words && warp_lane() == 0) words[k] = diagonal;
        } else {
            entry = walk.next < walk.end ? walk.next++ : -1;
            // Padding repeats a column that is in the cache anyway.
            if (with_words && entry >= 0) column = a.columns[entry];
            word = k % 2 ? word | (column - base) << 16 : column - base;
            if (with_words && base == NO_LABEL) words[32 * k + warp_lane()] = column;
            else if (with_words && (k % 2 || k == width - 1)) words[32 * (k / 2) + warp_lane()] = word;
        }
        values[32 * k] = entry >= 0 ? (is_input ? rounded(scaled(a.values[entry], factor), slice) : T(scaled(a.values[entry], factor))) : T(0);
    }
}

// Substitution without a launch for each level (Liu et al., 2016): a warp waits for the rows that
// its own row needs. Rows are listed by level and blocks draw their share in the order in which
// they start, so a warp only ever waits for one that is running or done.
KERNEL substitute(Csr a, const u32* order, const T* inverse_diagonal, const T* b, T* x, u32* ready) {
    __shared__ i64 first;
    if (threadIdx.x == 0) first = (i64)atomicAdd(ready + a.rows, 1) * (blockDim.x / 32);
    __syncthreads();
    if (first + threadIdx.x / 32 >= a.rows) return;
    u32 row = order[first + threadIdx.x / 32];
    i64 begin = a.offsets[row] + warp_lane(), end = a.offsets[row + 1];
    T own = b[row], scale = inverse_diagonal[row], sum = 0;
    for (i64 e = begin; e < end; e += 32) {
        const u32* flag = ready + a.columns[e];
        while (!load_fresh(flag)) {}
    }
    __syncwarp();
    __threadfence();
    for (i64 e = begin; e < end; e += 32) sum += a.values[e] * load_fresh(x + a.columns[e]);
    sum = group_sum(sum, 32);
    if (warp_lane() != 0) return;
    x[row] = (own - sum) * scale;
    __threadfence();
    *(volatile u32*)(ready + row) = 1;
}
