// What dense LU needs beside cuSOLVER and cuBLAS. The user's matrix is stored row by row and its
// factors column by column. A single-precision entry is PARTS floats.

#define PARTS (IS_COMPLEX + 1)
#define FOR_ROW(j, n) for (i64 j = threadIdx.x; j < n; j += blockDim.x)

struct __align__(4 * PARTS) Low {
    float part[PARTS];
};

INLINE void put(T* place, T value) { *place = value; }
#if IS_COMPLEX
INLINE void put(Low* place, T value) { *place = {{(float)value.re, (float)value.im}}; }
INLINE double modulus(Low a) { return hypot((double)a.part[0], (double)a.part[1]); }
#else
INLINE void put(Low* place, T value) { *place = {{(float)value}}; }
INLINE double modulus(Low a) { return fabs(a.part[0]); }
#endif

// A block to a row: its largest modulus, and its sum of squares relative to that.
KERNEL size_rows(i64 n, const T* a, double* sizes) {
    __shared__ u64 bits;
    if (threadIdx.x == 0) bits = 0;
    __syncthreads();
    const T* row = a + blockIdx.x * n;
    double most = 0;
    FOR_ROW(j, n) {
        double size = modulus(row[j]);
        most = size < INFINITE ? max(most, size) : INFINITE;
    }
    atomicMax(&bits, (u64)__double_as_longlong(most));
    __syncthreads();
    most = __longlong_as_double(bits);
    double shrink = 1 / max(most, 1e-307), sum = 0;
    FOR_ROW(j, n) sum += squared(scaled(row[j], shrink));
    sum = re(block_sum(sum));
    if (threadIdx.x == 0) sizes[2 * blockIdx.x] = most, sizes[2 * blockIdx.x + 1] = sum;
}

// A block to a tile of 32 by 32, which it turns in shared memory.
template <class S> INLINE void arrange(i64 n, const T* a, const double* weights, S* to, i64 stride) {
    __shared__ T tile[32][33];
    i64 tiles = (n + 31) / 32, top = blockIdx.x / tiles * 32, left = blockIdx.x % tiles * 32;
    int lane = warp_lane();
    for (int k = threadIdx.x / 32; k < 32; k += BLOCK / 32)
        if (top + k < n && left + lane < n) tile[k][lane] = scaled(a[(top + k) * n + left + lane], weights[top + k]);
    __syncthreads();
    for (int k = threadIdx.x / 32; k < 32; k += BLOCK / 32)
        if (left + k < n && top + lane < n) put(to + (left + k) * stride + top + lane, tile[lane][k]);
}

KERNEL arrange_double(i64 n, const T* a, const double* weights, T* to, i64 stride) { arrange(n, a, weights, to, stride); }
KERNEL arrange_single(i64 n, const T* a, const double* weights, Low* to, i64 stride) { arrange(n, a, weights, to, stride); }

KERNEL pivots_double(i64 n, const T* lu, i64 stride, double* sizes) { FOR_INDICES(i, n) sizes[i] = modulus(lu[i * (stride + 1)]); }
KERNEL pivots_single(i64 n, const Low* lu, i64 stride, double* sizes) { FOR_INDICES(i, n) sizes[i] = modulus(lu[i * (stride + 1)]); }

// Turns a panel's swaps, which count from 1 and must be made in order, into twice as many moves
// that can be made at once. Each thread follows one row that may change back to its source.
KERNEL plan_moves(i64 width, const i64* swaps, int2* moves) {
    int move = thread_index();
    if (move >= 2 * width) return;
    int to = move < width ? move : swaps[move - width] - 1, from = to;
    for (int k = width - 1; k >= 0; k--) {
        int other = swaps[k] - 1;
        from = from == k ? other : from == other ? k : from;
    }
    // The panel's own rows are covered by the first half.
    moves[move] = make_int2(move >= width && to < width ? to : from, to);
}

// A block to each column outside the panel that starts at `first`, and a thread to each move.
KERNEL move_rows(Low* lu, i64 stride, i64 first, i64 width, const int2* moves) {
    Low* column = lu + (blockIdx.x < first ? blockIdx.x : blockIdx.x + width) * stride + first;
    int2 move = moves[threadIdx.x];
    Low value = column[move.x];
    __syncthreads();
    if (move.x != move.y) column[move.y] = value;
}

typedef unsigned short Half;

// A float as the sum of two halves, which keeps 22 of its 24 bits.
struct Split {
    Half high, low;

    INLINE Split(float value) {
        float rounded;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(high) : "f"(value));
        asm("cvt.f32.f16 %0, %1;" : "=f"(rounded) : "h"(high));
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(low) : "f"(value - rounded));
    }
};

// L U becomes the one real product [low high high] [high; low; high], small terms first. A complex
// column l of L becomes the two real columns l and i l, which meet the two parts of an entry of U.
// A block takes one column.
KERNEL split_left(i64 rows, const Low* l, i64 stride, double gain, Half* to, i64 to_stride) {
    const float* column = l[blockIdx.x * stride].part;
    i64 section = gridDim.x * PARTS * to_stride;
    FOR_ROW(i, rows * PARTS) {
        for (int turn = 0; turn < PARTS; turn++) {
            Split split(column[i ^ turn] * (float)(turn && i % 2 == 0 ? -gain : gain));
            Half* place = to + (blockIdx.x * PARTS + turn) * to_stride + i;
            place[0] = split.low;
            place[section] = place[2 * section] = split.high;
        }
    }
}

KERNEL split_right(i64 rows, const Low* u, i64 stride, Half* to) {
    const float* column = u[blockIdx.x * stride].part;
    i64 section = rows * PARTS;
    to += blockIdx.x * 3 * section;
    FOR_ROW(i, section) {
        Split split(column[i]);
        to[i] = to[2 * section + i] = split.high;
        to[section + i] = split.low;
    }
}
