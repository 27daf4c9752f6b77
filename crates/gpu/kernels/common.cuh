// Scalars, matrices and reductions for every kernel file. No toolkit header is needed.
//
// The host defines T (the scalar) and the constants that it shares with the kernels. Every
// integer parameter and field is 64 bits wide, so that the host cannot get a width wrong.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
typedef unsigned char u8;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define WARP 0xffffffffu
#define INFINITE __longlong_as_double(0x7ff0000000000000ll)

struct __align__(16) Complex {
    double re, im;
    Complex() = default;
    INLINE Complex(double re, double im = 0) : re(re), im(im) {}
};

INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator-(Complex a) { return {-a.re, -a.im}; }
INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
INLINE void operator+=(Complex& a, Complex b) { a = a + b; }
INLINE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }

template <class R> INLINE double re(R a) { return a; }
template <class R> INLINE R conjugate(R a) { return a; }
template <class R> INLINE double modulus(R a) { return fabs((double)a); }
template <class R> INLINE double squared(R a) { return (double)a * a; }
template <class R> INLINE R scaled(R a, double factor) { return a * (R)factor; }
template <class R> INLINE R over(R a, R b) { return a / b; }
INLINE double re(Complex a) { return a.re; }
INLINE Complex conjugate(Complex a) { return {a.re, -a.im}; }
INLINE double modulus(Complex a) { return hypot(a.re, a.im); }
INLINE double squared(Complex a) { return a.re * a.re + a.im * a.im; }
INLINE Complex scaled(Complex a, double factor) { return {a.re * factor, a.im * factor}; }
INLINE Complex over(Complex a, Complex b) {
    double shrink = 1 / modulus(b);
    return scaled(a, shrink) * scaled(conjugate(b), shrink);
}
template <class S> INLINE bool is_zero(S a) { return a == S(0); }
template <class S> INLINE S inverse_or_zero(S a) { return is_zero(a) ? S(0) : over(S(1), a); }

template <class S> INLINE S shuffle(S a, int lane) { return __shfl_sync(WARP, a, lane); }
INLINE Complex shuffle(Complex a, int lane) { return {shuffle(a.re, lane), shuffle(a.im, lane)}; }

INLINE int warp_lane() { return threadIdx.x & 31; }
INLINE i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE i64 thread_count() { return (i64)gridDim.x * blockDim.x; }

// Sums and maxima over aligned groups of lanes, in a fixed order. The whole warp must call them.
template <class S> INLINE S group_sum(S a, int lanes) {
    for (int step = lanes / 2; step; step /= 2) a += shuffle(a, warp_lane() ^ step);
    return a;
}
template <class S> INLINE S group_max(S a, int lanes) {
    for (int step = lanes / 2; step; step /= 2) a = max(a, shuffle(a, warp_lane() ^ step));
    return a;
}

// The same function as on the host, so that both coarsen alike.
INLINE u32 priority(u32 row) {
    const u32 mask = 0x7fffffffu;
    u32 x = (row + 0x3c6ef372u) * 0x85ebca6bu & mask;
    x = (x ^ x >> 15) * 0xc2b2ae35u & mask;
    x = (x ^ x >> 13) * 0x27d4eb2fu & mask;
    return (x ^ x >> 16) + 1;
}

INLINE double random_unit(u32 index, u32 seed) { return (priority(priority(index) ^ seed * 0x9e3779b9u) - 1) / 1073741824.0 - 1; }

// Orders sizes by their top bits, and nearly equal ones by a tie-breaker.
INLINE u64 rank_of(double size, u32 tie) { return (u64)__double_as_longlong(size) >> 44 << 32 | tie; }

template <class S> struct CsrOf {
    i64* offsets;
    u32* columns;
    S* values;
    i64 rows;
    // Each row is worked on by 2^lane_bits threads.
    i64 lane_bits;
};
typedef CsrOf<T> Csr;

// The row that this thread shares with its group. Past the last row it is empty.
struct Row {
    i64 index, begin, end;
    int lane, lanes;
    bool leads;

    template <class S> INLINE Row(const CsrOf<S>& a, i64 thread = thread_index()) {
        index = thread >> a.lane_bits;
        lanes = 1 << a.lane_bits;
        lane = thread & (lanes - 1);
        bool live = index < a.rows;
        leads = live && lane == 0;
        // A valid index spares every caller a bounds check on reads.
        if (!live) index = 0;
        begin = live ? a.offsets[index] : 0;
        end = live ? a.offsets[index + 1] : 0;
    }
    INLINE void skip() { end = begin; }
    template <class S> INLINE S sum(S a) const { return group_sum(a, lanes); }
    template <class S> INLINE S most(S a) const { return group_max(a, lanes); }
    // Consecutive places from `next` on for the lanes that want one.
    INLINE i64 append(bool wants, i64& next) const {
        u32 takers = __ballot_sync(WARP, wants) & WARP >> (32 - lanes) << (warp_lane() - lane);
        i64 place = next + __popc(takers & ((1u << warp_lane()) - 1));
        next += __popc(takers);
        return place;
    }
};

#define FOR_ENTRIES(e, row) for (i64 e = row.begin + row.lane; e < row.end; e += row.lanes)
#define FOR_INDICES(i, n) _Pragma("unroll 4") for (i64 i = thread_index(); i < n; i += thread_count())

INLINE T diagonal_entry(const Csr& a, const Row& row) {
    T diagonal = 0;
    FOR_ENTRIES(e, row) if (a.columns[e] == row.index) diagonal = a.values[e];
    return row.sum(diagonal);
}

// Where a sum over the whole grid goes.
struct Total {
    T* result;
    T* partials;
    u32* arrivals;
};

INLINE T block_sum(T term) {
    __shared__ T of_warp[32];
    term = group_sum(term, 32);
    __syncthreads();
    if (warp_lane() == 0) of_warp[threadIdx.x / 32] = term;
    __syncthreads();
    return group_sum(warp_lane() < blockDim.x / 32 ? of_warp[warp_lane()] : T(0), 32);
}

template <class S> INLINE S load_fresh(const S* place) { return *(const volatile S*)place; }
INLINE Complex load_fresh(const Complex* place) { return {load_fresh(&place->re), load_fresh(&place->im)}; }

// Adds up every thread's term. The block that arrives last adds the blocks' sums in their own
// order, so the result does not depend on timing.
INLINE void grid_sum(T term, Total total) {
    __shared__ bool is_last;
    term = block_sum(term);
    if (threadIdx.x == 0) {
        total.partials[blockIdx.x] = term;
        __threadfence();
        is_last = atomicInc(total.arrivals, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    term = 0;
    for (u32 block = threadIdx.x; block < gridDim.x; block += blockDim.x) term += load_fresh(total.partials + block);
    term = block_sum(term);
    if (threadIdx.x == 0) *total.result = term;
}
