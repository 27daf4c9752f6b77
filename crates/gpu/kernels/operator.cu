// Matrix-vector products in the solve formats, each fused with what follows it.
//
// Sliced ELLPACK gives a thread to each row of a 32-row slice. A slice whose entries lie on few
// diagonals stores one index a step instead of 32. Compressed rows give a group of lanes to each
// row, for matrices that are small or irregular.

struct Slices {
    // Where each slice starts among the steps of 32 values, and among the index words.
    const i64* steps;
    const i64* starts;
    u32* words;
    i64 rows, cols;
};

enum { SET, ADD, RESIDUAL, DOT, RELAX };

struct Epilogue {
    i64 kind;
    const T* b;
    const T* weights;
    double keep, recall, gain;
    Total total;
};

// What a row needs beside its product. It is loaded first, so that its latency overlaps.
struct Ending {
    T b, weight, rest;

    INLINE Ending(const Epilogue& epilogue, bool live, i64 row, const T* x, const T* y) {
        b = live && epilogue.b ? epilogue.b[row] : T(0);
        weight = rest = 0;
        if (live && epilogue.kind == ADD) rest = y[row];
        if (live && epilogue.kind == RELAX) {
            weight = scaled(epilogue.weights[row], epilogue.gain);
            rest = scaled(x[row], epilogue.keep);
            if (epilogue.recall != 0) rest += scaled(y[row], epilogue.recall);
        }
    }

    INLINE T value(const Epilogue& epilogue, T product) const {
        if (epilogue.kind == RESIDUAL) return b - product;
        return epilogue.kind == RELAX ? rest + weight * (b - product) : rest + product;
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
// Steps whose loads are in flight together.
#define BATCH (IS_COMPLEX ? 2 : 4)

template <class Column>
INLINE T strided_product(int count, const T* values, int stride, const T* __restrict__ x, Column column) {
    T sum = 0;
    for (int first = 0; first < count; first += BATCH) {
        T value[BATCH], factor[BATCH];
        u32 place[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            bool inside = first + k < count;
            value[k] = inside ? stream(values + (i64)(first + k) * stride) : T(0);
            place[k] = inside ? column(first + k) : 0;
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) factor[k] = first + k < count ? x[place[k]] : T(0);
#pragma unroll
        for (int k = 0; k < BATCH; k++) sum += value[k] * factor[k];
    }
    return sum;
}

KERNEL __launch_bounds__(BLOCK, RESIDENT_BLOCKS)
multiply_slices(Slices a, const T* values, const T* __restrict__ x, T* __restrict__ y, Epilogue epilogue) {
    T dot = 0;
    for (i64 row = thread_index(); row - warp_lane() < a.rows; row += thread_count()) {
        i64 slice = row / 32, step = a.steps[slice], start = a.starts[slice];
        int width = a.steps[slice + 1] - step;
        Ending ending(epilogue, row < a.rows, row, x, y);
        const T* own = values + 32 * step + warp_lane();
        const u32* words = a.words + start;
        T product;
        if (a.starts[slice + 1] - start == width) {
            // Padding may point outside the matrix; its value is zero, so any column will do.
            u32 base = row, last = a.cols - 1;
            product = strided_product(width, own, 32, x, [&](int k) { return min(base + __ldg(words + k), last); });
        } else {
            product = strided_product(width, own, 32, x, [&](int k) { return stream(words + 32 * k + warp_lane()); });
        }
        if (row < a.rows) y[row] = ending.value(epilogue, product);
        dot += conjugate(ending.b) * product;
    }
    if (epilogue.kind == DOT) grid_sum(dot, epilogue.total);
}

// The epilogue's `x` is the operand too, unless the matrix adds up pieces of rows.
KERNEL __launch_bounds__(BLOCK, RESIDENT_BLOCKS)
multiply_rows(Csr a, const T* __restrict__ operand, const T* __restrict__ x, T* __restrict__ y, Epilogue epilogue) {
    T dot = 0;
    for (i64 thread = thread_index(); thread - warp_lane() < a.rows << a.lane_bits; thread += thread_count()) {
        Row row(a, thread);
        Ending ending(epilogue, row.leads, row.index, x, y);
        i64 first = row.begin + row.lane;
        int count = (row.end - first + row.lanes - 1) >> a.lane_bits;
        auto column = [&](int k) { return __ldg(a.columns + first + ((i64)k << a.lane_bits)); };
        T product = row.sum(strided_product(count, a.values + first, row.lanes, operand, column));
        if (row.leads) y[row.index] = ending.value(epilogue, product);
        dot += conjugate(ending.b) * product;
    }
    if (epilogue.kind == DOT) grid_sum(dot, epilogue.total);
}

// For a matrix whose rows come in threes that store the same columns. A group of at least four lanes
// takes a node, and reads each index and each element of x once for its three rows.
KERNEL __launch_bounds__(BLOCK, 4)
multiply_nodes(Csr a, const T* __restrict__ x, T* __restrict__ y, Epilogue epilogue) {
    T dot = 0;
    int lanes = 1 << a.lane_bits, lane = threadIdx.x & (lanes - 1);
    for (i64 thread = thread_index(); thread - warp_lane() < a.rows / 3 << a.lane_bits; thread += thread_count()) {
        i64 row = 3 * (thread >> a.lane_bits);
        bool live = row < a.rows, writes = live && lane < 3;
        Ending ending(epilogue, writes, row + lane, x, y);
        i64 begin = live ? a.offsets[row] : 0;
        int len = live ? a.offsets[row + 1] - begin : 0;
        const T* values = a.values + begin;
        T sums[3] = {0, 0, 0};
        for (int first = lane; first < len; first += BATCH * lanes) {
            T value[BATCH][3], factor[BATCH];
            u32 place[BATCH];
#pragma unroll
            for (int k = 0, e = first; k < BATCH; k++, e += lanes) {
                place[k] = e < len ? stream(a.columns + begin + e) : 0;
#pragma unroll
                for (int i = 0; i < 3; i++) value[k][i] = e < len ? stream(values + (i64)i * len + e) : T(0);
            }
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
        if (writes) y[row + lane] = ending.value(epilogue, product);
        dot += conjugate(ending.b) * product;
    }
    if (epilogue.kind == DOT) grid_sum(dot, epilogue.total);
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
        int least = -group_max(-own, 32);
        entry = own == least && own != NONE ? next++ : -1;
        return least;
    }
};

#define LONGEST_SLICED_ROW 1024

KERNEL measure_slices(CsrOf<Wide> a, u32* steps, u32* words) {
    if (thread_index() - warp_lane() >= a.rows) return;
    DiagonalWalk walk(a);
    i64 longest = group_max(walk.end - walk.next, 32), diagonals = 0, entry;
    i64 most = longest > 256 ? 0 : longest + longest / 3;
    while (diagonals <= most && walk.step(a, entry) != DiagonalWalk::NONE) diagonals++;
    if (warp_lane() == 0) {
        steps[thread_index() / 32] = diagonals <= most ? diagonals : longest;
        words[thread_index() / 32] = diagonals <= most ? diagonals : 32 * longest;
        // One thread must not walk a very long row alone. This count makes the host give up.
        if (longest > LONGEST_SLICED_ROW) steps[thread_index() / 32] = words[thread_index() / 32] = 0xffffffffu;
    }
}

KERNEL fill_slices(CsrOf<Wide> a, double factor, Slices to, i64 with_words, T* values) {
    if (thread_index() - warp_lane() >= a.rows) return;
    i64 slice = thread_index() / 32, width = to.steps[slice + 1] - to.steps[slice];
    bool on_diagonals = to.starts[slice + 1] - to.starts[slice] == width;
    u32* words = to.words + to.starts[slice];
    values += 32 * to.steps[slice] + warp_lane();
    DiagonalWalk walk(a);
    u32 column = 0;
    for (i64 k = 0; k < width; k++) {
        i64 entry;
        if (on_diagonals) {
            int diagonal = walk.step(a, entry);
            if (with_words && warp_lane() == 0) words[k] = diagonal;
        } else {
            entry = walk.next < walk.end ? walk.next++ : -1;
            // Padding repeats a column that is in the cache anyway.
            if (with_words && entry >= 0) column = a.columns[entry];
            if (with_words) words[32 * k + warp_lane()] = column;
        }
        values[32 * k] = entry >= 0 ? T(scaled(a.values[entry], factor)) : T(0);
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
