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
template <class R> INLINE double im(R) { return 0; }
template <class R> INLINE R conjugate(R a) { return a; }
template <class R> INLINE double modulus(R a) { return fabs((double)a); }
template <class R> INLINE double squared(R a) { return (double)a * a; }
template <class R> INLINE R scaled(R a, double factor) { return a * (R)factor; }
template <class R> INLINE R over(R a, R b) { return a / b; }
INLINE double re(Complex a) { return a.re; }
INLINE double im(Complex a) { return a.im; }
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

template <class S> INLINE void exchange(S& a, S& b) {
    S first = a;
    a = b, b = first;
}

// Keeps the compiler from computing an address anew for each load that has a condition.
template <class S> INLINE const S* computed_once(const S* place) {
    asm("" : "+l"(place));
    __builtin_assume(__isGlobal(place));
    return place;
}
// Enough of an offset for its difference from a nearby one.
INLINE u32 low_word(const i64* place) { return __ldg((const u32*)place); }

// Calls `function<2^bits> arguments`. A group whose width is known sums without a loop or a branch.
#define WITH_LANES(bits, function, arguments) \
    ((int)(bits) < 3 ? (int)(bits) == 0 ? function<1> arguments : (int)(bits) == 1 ? function<2> arguments : function<4> arguments \
        : (int)(bits) == 3 ? function<8> arguments : (int)(bits) == 4 ? function<16> arguments : function<32> arguments)

INLINE int warp_lane() { return threadIdx.x & 31; }
INLINE i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE i64 thread_count() { return (i64)gridDim.x * blockDim.x; }

// From Hopper on, a kernel of a graph may start while the one before it runs, and fetch what no kernel
// changes. It must await that one before it touches anything else, and no such pointer may be `const __restrict__`,
// whose loads the compiler is free to move. The host lists these kernels.
INLINE void admit_next() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
INLINE void await_earlier() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Sums and maxima over aligned groups of lanes, in a fixed order. The whole warp must call them.
template <class S> INLINE S across(S a, int step) { return __shfl_xor_sync(WARP, a, step); }
INLINE Complex across(Complex a, int step) { return {across(a.re, step), across(a.im, step)}; }
template <class S> INLINE S group_sum(S a, int lanes) {
    for (int step = lanes / 2; step; step /= 2) a += across(a, step);
    return a;
}
template <class S> INLINE S group_max(S a, int lanes) {
    for (int step = lanes / 2; step; step /= 2) a = max(a, across(a, step));
    return a;
}
INLINE u32 group_min(u32 a, int lanes) {
#if __CUDA_ARCH__ >= 800
    if (lanes == 32) return __reduce_min_sync(WARP, a);
#endif
    for (int step = lanes / 2; step; step /= 2) a = min(a, across(a, step));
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
    bool is_live, leads;

    template <class S> INLINE Row(const CsrOf<S>& a, i64 thread = thread_index()) {
        index = thread >> a.lane_bits;
        lanes = 1 << a.lane_bits;
        lane = thread & (lanes - 1);
        is_live = index < a.rows;
        leads = is_live && lane == 0;
        // A valid index spares every caller a bounds check on reads.
        if (!is_live) index = 0;
        begin = is_live ? a.offsets[index] : 0;
        end = is_live ? a.offsets[index + 1] : 0;
    }
    INLINE void skip() { end = begin; }
    template <class S> INLINE S sum(S a) const { return group_sum(a, lanes); }
    template <class S> INLINE S most(S a) const { return group_max(a, lanes); }
    INLINE u32 least(u32 a) const { return group_min(a, lanes); }
    // Consecutive places from `next` on for the lanes that want one.
    INLINE i64 append(bool wants, i64& next) const {
        u32 takers = __ballot_sync(WARP, wants) & WARP >> (32 - lanes) << (warp_lane() - lane);
        i64 place = next + __popc(takers & ((1u << warp_lane()) - 1));
        next += __popc(takers);
        return place;
    }
};

// The entries of a row that a lane can keep in registers.
#define HELD 8

// Gives each warp of a block of four `rows_of_warp` rows, at most 32, and calls `work(row, held)` on them from the
// longest down, with groups just wide enough. A lane then has at most `held` entries, `extra` ones included; that
// exceeds `HELD` only where the group is the whole warp.
template <class Work> INLINE void for_held_rows(Csr a, int rows_of_warp, int extra, Work work) {
    __shared__ u32 of_warps[4][32];
    u32* keys = of_warps[threadIdx.x / 32];
    const i64 first = thread_index() / 32 * rows_of_warp, own = first + warp_lane();
    const int rows = max(min(a.rows - first, (i64)rows_of_warp), 0ll);
    u32 key = warp_lane(), place = warp_lane();
    if (warp_lane() < rows) key |= min(a.offsets[own + 1] - a.offsets[own] + extra, 1ll << 26) << 5;
    if (__any_sync(WARP, key >> 5 > HELD)) {
        place = 0;
        for (int other = 0; other < rows; other++) place += shuffle(key, other) > key;
    } else {
        key = group_max(key, 32) & ~31 | warp_lane();
    }
    if (warp_lane() < rows) keys[place] = key;
    __syncwarp();
    for (int done = 0; done < rows; done += 32 >> a.lane_bits) {
        const u32 longest = keys[done] >> 5;
        a.lane_bits = min(max(32 - __clz((max(longest, 1u) - 1) / HELD), __clz(rows - done - 1) - 27), 5);
        const int turn = done + (warp_lane() >> a.lane_bits), lanes = 1 << a.lane_bits;
        const i64 row = turn < rows ? first + (keys[turn] & 31) : a.rows;
        work(Row(a, (row << a.lane_bits) + (warp_lane() & (lanes - 1))), (longest + lanes - 1) >> a.lane_bits);
    }
}

#define FOR_ENTRIES(e, row) for (i64 e = row.begin + row.lane; e < row.end; e += row.lanes)
#define FOR_INDICES(i, n) _Pragma("unroll 4") for (i64 i = thread_index(); i < n; i += thread_count())

INLINE T diagonal_entry(const Csr& a, const Row& row) {
    T diagonal = 0;
    FOR_ENTRIES(e, row) if (a.columns[e] == row.index) diagonal = a.values[e];
    return row.sum(diagonal);
}

// The entry of a sorted row in a column, or zero.
INLINE T entry_at(const Csr& a, i64 row, u32 column) {
    i64 low = a.offsets[row], end = a.offsets[row + 1], high = end;
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (a.columns[middle] < column) low = middle + 1; else high = middle;
    }
    return low < end && a.columns[low] == column ? a.values[low] : T(0);
}

// Whether a sorted row stores all the columns of another, and more.
INLINE bool covers(const Csr& a, i64 whole, const Row& part) {
    i64 f = a.offsets[whole], end = a.offsets[whole + 1];
    if (end - f <= part.end - part.begin) return false;
    for (i64 e = part.begin; e < part.end; e++, f++) {
        u32 column = a.columns[e];
        while (f < end && a.columns[f] < column) f++;
        if (f == end || a.columns[f] != column) return false;
    }
    return true;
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
