// Dense inverses of diagonal blocks, by Gauss-Jordan exchange steps with complete pivoting.
// One thread block inverts one matrix block.

#define FREE -1
#define BATCH (IS_COMPLEX ? 4 : 8)

// The candidate for a pivot at `place`: larger entries first, then earlier ones.
INLINE u64 pivot_key(T value, u32 place) { return (u64)__float_as_uint((float)modulus(value)) << 32 | ~place; }

KERNEL __launch_bounds__(1024) invert_blocks(Csr a, i64 block, const T* scales, T* work, Csr inverse) {
    extern __shared__ __align__(16) u8 memory[];
    __shared__ u64 best;
    const int size = block, area = size * size;
    const i64 first = (i64)blockIdx.x * size;
    T *pivot_row = (T*)memory, *pivot_column = pivot_row + size, *m = work + first * size;
    int *column_of_row = (int*)(pivot_column + size), *row_of_column = column_of_row + size;
    scales += first;

    for (int place = threadIdx.x; place < area; place += blockDim.x) m[place] = 0;
    for (int i = threadIdx.x; i < size; i += blockDim.x) column_of_row[i] = row_of_column[i] = FREE;
    if (threadIdx.x == 0) best = 0;
    __syncthreads();
    u64 key = 0;
    for (int i = threadIdx.x / 32; i < size; i += blockDim.x / 32) {
        for (i64 e = a.offsets[first + i] + warp_lane(); e < a.offsets[first + i + 1]; e += 32) {
            i64 j = a.columns[e] - first;
            if (j < 0 || j >= size) continue;
            T value = m[i * size + j] = scales[i] * a.values[e] * scales[j];
            key = max(key, pivot_key(value, i * size + j));
        }
    }

    // A thread keeps to one column.
    const int j = threadIdx.x % size, first_i = threadIdx.x / size, stride = blockDim.x / size;
    while (true) {
        key = group_max(key, 32);
        if (warp_lane() == 0) atomicMax(&best, key);
        __syncthreads();
        double largest = __uint_as_float(best >> 32);
        if (!(largest > SMALLEST_PIVOT)) break;
        int p = ~(u32)best / size, q = ~(u32)best % size;
        // Pivots on the diagonal keep the inverse of a singular symmetric block symmetric.
        if (row_of_column[p] == FREE && modulus(m[p * size + p]) >= 0.5 * largest) q = p;
        T reciprocal = over(T(1), m[p * size + q]);
        for (int k = threadIdx.x; k < size; k += blockDim.x) {
            pivot_row[k] = k == q ? reciprocal : -m[p * size + k] * reciprocal;
            pivot_column[k] = m[k * size + q];
        }
        __syncthreads();
        if (threadIdx.x == 0) column_of_row[p] = q, row_of_column[q] = p, best = 0;
        __syncthreads();
        key = 0;
        if (first_i >= stride) continue;
        const T factor = pivot_row[j];
        const bool is_free = row_of_column[j] == FREE;
        // The loads of a batch are in flight together.
        for (int top = first_i; top < size; top += BATCH * stride) {
            T old[BATCH];
#pragma unroll
            for (int k = 0, i = top; k < BATCH; k++, i += stride) old[k] = i < size && j != q ? m[i * size + j] : T(0);
#pragma unroll
            for (int k = 0, i = top; k < BATCH && i < size; k++, i += stride) {
                const T value = m[i * size + j] = i == p ? factor : old[k] + pivot_column[i] * factor;
                if (is_free && column_of_row[i] == FREE) key = max(key, pivot_key(value, i * size + j));
            }
        }
    }

    for (int place = threadIdx.x; place < area; place += blockDim.x) {
        int i = place / size, j = place % size, row = row_of_column[i], column = column_of_row[j];
        i64 entry = first * size + place;
        if (j == 0) inverse.offsets[first + i + 1] = entry + size;
        if (entry == 0) inverse.offsets[0] = 0;
        inverse.columns[entry] = first + j;
        inverse.values[entry] = row == FREE || column == FREE ? T(0) : scales[i] * m[row * size + column] * scales[j];
    }
}

#if !IS_COMPLEX
#define MOST_HELD 128
#define WARPS 8
// A pivot's key has its exponent and six more bits, and then its place, counted backwards.
#define PLACES (MOST_HELD * MOST_HELD)

// Overwrites a dense block with its inverse. A thread holds `WIDTH` columns, 32 apart, of every eighth row.
template <int WIDTH> INLINE void invert_held(int size, const T* scales, T* dense) {
    const int HEIGHT = 32 * WIDTH / WARPS, x = warp_lane(), y = threadIdx.x / 32;
    __shared__ T pivot_row[32 * WIDTH], pivot_column[32 * WIDTH];
    __shared__ int column_of_row[32 * WIDTH], row_of_column[32 * WIDTH];
    // For two steps in turn.
    __shared__ u32 best[2];
#define FOR_ROWS _Pragma("unroll") for (int r = 0, i = y; r < HEIGHT; r++, i += WARPS)
#define FOR_COLUMNS _Pragma("unroll") for (int c = 0, j = x; c < WIDTH; c++, j += 32)
    if (threadIdx.x < 32 * WIDTH) column_of_row[threadIdx.x] = row_of_column[threadIdx.x] = FREE, best[threadIdx.x % 2] = 0;
    __syncthreads();
    T m[HEIGHT][WIDTH];
    FOR_ROWS FOR_COLUMNS m[r][c] = i < size && j < size ? dense[i * size + j] : 0;
    // The bits of a key that count in each column, and a bit for each row that has had no pivot.
    u32 sizes[WIDTH], free_rows = ~0u;
    FOR_COLUMNS sizes[c] = 0x80000000u - PLACES;
    for (int step = 0;; step++) {
        u32 key = 0;
        FOR_ROWS {
            u32 of_row = 0;
            FOR_COLUMNS of_row = max(of_row, __double2hiint(m[r][c]) & sizes[c] | MOST_HELD - 1 - j);
            if (free_rows >> r & 1) key = max(key, of_row + (MOST_HELD - 1 - i) * MOST_HELD);
        }
        key = ~group_min(~key, 32);
        if (x == 0) atomicMax(best + step % 2, key);
        __syncthreads();
        key = best[step % 2];
        const double largest = __hiloint2double(key - key % PLACES, 0);
        if (!(largest > SMALLEST_PIVOT && largest < INFINITE)) break;
        const int p = ~key % PLACES / MOST_HELD;
        if (p % WARPS == y) FOR_ROWS if (i == p) FOR_COLUMNS pivot_row[j] = m[r][c], m[r][c] = 0;
        __syncthreads();
        const int q = row_of_column[p] == FREE && fabs(pivot_row[p]) >= 0.5 * largest ? p : ~key % MOST_HELD;
        const T reciprocal = 1 / pivot_row[q];
        T factors[WIDTH];
        FOR_COLUMNS {
            factors[c] = j == q ? reciprocal : -pivot_row[j] * reciprocal;
            if (j == q) { sizes[c] = 0; FOR_ROWS pivot_column[i] = m[r][c], m[r][c] = 0; }
        }
        if (p % WARPS == y && q % 32 == x) pivot_column[p] = 1, best[(step + 1) % 2] = 0;
        __syncthreads();
        if (threadIdx.x == 0) column_of_row[p] = q, row_of_column[q] = p;
        free_rows &= ~((u32)(p % WARPS == y) << p / WARPS);
        FOR_ROWS FOR_COLUMNS m[r][c] += pivot_column[i] * factors[c];
    }
    for (int place = threadIdx.x; place < size * size; place += blockDim.x) dense[place] = 0;
    __syncthreads();
    FOR_ROWS FOR_COLUMNS {
        const int row = column_of_row[i], column = row_of_column[j];
        if (row != FREE && column != FREE) dense[row * size + column] = scales[row] * m[r][c] * scales[column];
    }
}

// The same as `invert_blocks` for up to `MOST_HELD` rows, which stay in registers.
KERNEL __launch_bounds__(32 * WARPS) invert_held_blocks(Csr a, i64 block, const T* scales, Csr inverse) {
    const int size = block;
    const i64 first = (i64)blockIdx.x * size;
    T* const dense = inverse.values + first * size;
    scales += first;
    for (int place = threadIdx.x; place < size * size; place += blockDim.x) dense[place] = 0, inverse.columns[first * size + place] = first + place % size;
    for (int i = threadIdx.x; i <= size; i += blockDim.x) inverse.offsets[first + i] = (first + i) * size;
    __syncthreads();
    for (int i = threadIdx.x / 4; i < size; i += blockDim.x / 4)
        for (i64 e = a.offsets[first + i] + threadIdx.x % 4; e < a.offsets[first + i + 1]; e += 4) {
            const i64 j = a.columns[e] - first;
            if (j >= 0 && j < size) dense[i * size + j] = scales[i] * a.values[e] * scales[j];
        }
    if (size <= 32) invert_held<1>(size, scales, dense);
    else if (size <= 64) invert_held<2>(size, scales, dense);
    else invert_held<4>(size, scales, dense);
}
#endif
