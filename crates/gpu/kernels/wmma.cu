// C = alpha A B + beta C on tensor cores, in half precision with single-precision sums.
//
// A and C are stored row by row and B column by column; their side is a multiple of 256. A block
// of eight warps computes 128 by 256 entries, 64 by 64 to a warp, while the next slabs of A and B
// are on their way to shared memory. The host computes the size of that from DEPTH and STAGES.

typedef unsigned short Half;

#if __CUDA_ARCH__ == 900
constexpr int DEPTH = 64, STAGES = 4;
#else
constexpr int DEPTH = 32, STAGES = 2;
#endif
constexpr int ROWS = 128, COLUMNS = 256;
// The padding spreads the eight lines of a fragment over all banks.
constexpr int PITCH = DEPTH + 8, STAGE_BYTES = 2 * (ROWS + COLUMNS) * PITCH;
// Blocks that run together share this many block rows, so that their slabs stay in the cache.
constexpr int BAND = 16;

#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < n; i++)
#define EIGHT(kind, x) kind(x[0]), kind(x[1]), kind(x[2]), kind(x[3]), kind(x[4]), kind(x[5]), kind(x[6]), kind(x[7])
#define FIRST_EIGHT "{%0, %1, %2, %3, %4, %5, %6, %7}"

INLINE void copy_16_bytes(u32 to, const Half* from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
#else
    uint4 v = *(const uint4*)from;
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
#endif
}

template <int LINES> INLINE void fetch_slab(u32 to, const Half* from, i64 n) {
    constexpr int PIECES = DEPTH / 8, AT_ONCE = BLOCK / PIECES;
    int line = threadIdx.x / PIECES, k = threadIdx.x % PIECES * 8;
    UNROLLED(pass, LINES / AT_ONCE)
        copy_16_bytes(to + 2 * ((line + pass * AT_ONCE) * PITCH + k), from + (line + pass * AT_ONCE) * n + k);
}

struct Fragments {
    u32 a[4][8], b[4][8];

    INLINE void load(u32 a_place, u32 b_place) {
        UNROLLED(i, 4) {
            asm volatile("wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 " FIRST_EIGHT ", [%8], %9;"
                         : EIGHT("=r", a[i]) : "r"(a_place + i * 32 * PITCH), "r"(PITCH) : "memory");
            asm volatile("wmma.load.b.sync.aligned.col.m16n16k16.shared.f16 " FIRST_EIGHT ", [%8], %9;"
                         : EIGHT("=r", b[i]) : "r"(b_place + i * 32 * PITCH), "r"(PITCH) : "memory");
        }
    }

    INLINE void multiply_into(float (&sums)[4][4][8]) const {
        UNROLLED(i, 4) UNROLLED(j, 4)
            asm volatile("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 " FIRST_EIGHT
                         ", {%8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19, %20, %21, %22, %23}, " FIRST_EIGHT ";"
                         : EIGHT("+f", sums[i][j]) : EIGHT("r", a[i]), EIGHT("r", b[j]));
    }
};

KERNEL __launch_bounds__(BLOCK, 1) multiply_tiles(i64 n, double alpha, const Half* a, const Half* b, double beta, float* c) {
    extern __shared__ __align__(128) u8 slabs[];
    u32 shared = __cvta_generic_to_shared(slabs);
    int in_band = BAND * (n / COLUMNS), band_top = blockIdx.x / in_band * BAND, place = blockIdx.x % in_band;
    int height = min(BAND, (int)(n / ROWS) - band_top), steps = n / DEPTH;
    i64 top = (band_top + place % height) * ROWS, left = place / height * COLUMNS;
    int warp_top = threadIdx.x / 128 * 64, warp_left = threadIdx.x / 32 % 4 * 64;

    auto fetch = [&](int step) {
        if (step < steps) {
            u32 stage = shared + step % STAGES * STAGE_BYTES;
            fetch_slab<ROWS>(stage, a + top * n + step * DEPTH, n);
            fetch_slab<COLUMNS>(stage + 2 * ROWS * PITCH, b + left * n + step * DEPTH, n);
        }
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.commit_group;" ::: "memory");
#endif
    };
    auto await_oldest_slab = [] {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
#endif
        __syncthreads();
    };
    Fragments fragments[2];
    auto load = [&](int step, int k) {
        u32 stage = shared + step % STAGES * STAGE_BYTES + 32 * k;
        fragments[k % 2].load(stage + 2 * warp_top * PITCH, stage + 2 * (ROWS + warp_left) * PITCH);
    };

    float sums[4][4][8] = {};
    UNROLLED(step, STAGES - 1) fetch(step);
    await_oldest_slab();
    load(0, 0);
    for (int step = 0; step < steps; step++) {
        UNROLLED(k, DEPTH / 16) {
            // The stage that is refilled was last read before the previous barrier.
            if (k == 0) fetch(step + STAGES - 1);
            if (k + 1 < DEPTH / 16) {
                load(step, k + 1);
            } else {
                await_oldest_slab();
                load(step + 1, 0);
            }
            fragments[k % 2].multiply_into(sums);
        }
    }

    UNROLLED(i, 4) UNROLLED(j, 4) {
        float *tile = c + (top + warp_top + 16 * i) * n + left + warp_left + 16 * j, old[8];
        asm volatile("wmma.load.c.sync.aligned.row.m16n16k16.f32 " FIRST_EIGHT ", [%8], %9;"
                     : EIGHT("=f", old) : "l"(tile), "r"((int)n) : "memory");
        UNROLLED(e, 8) old[e] = (float)alpha * sums[i][j][e] + (float)beta * old[e];
        asm volatile("wmma.store.d.sync.aligned.row.m16n16k16.f32 [%8], " FIRST_EIGHT ", %9;"
                     :: EIGHT("f", old), "l"(tile), "r"((int)n) : "memory");
    }
}
