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
