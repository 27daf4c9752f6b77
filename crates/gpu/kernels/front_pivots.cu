// Eliminates one block of each front's columns. Pivots are chosen within the block, and the rows below
// then show whether they pass the threshold (Duff, Hogg and Lopez, "A new sparse LDLᵀ solver using a
// posteriori threshold pivoting", 2020). A front that fails is left to the host.

// The diagonal stays the pivot unless it is smaller than this share of its column in the block.
#define DIAGONAL_PREFERENCE 0.25f
// Bunch and Parlett's bound, below which a 2 x 2 pivot grows less than a single one.
#define PAIR_RATIO 0.64f

// Sums over the pivots of a front.
struct Outcome {
    u32 has_failed, perturbed;
    u64 negative;
    double log_modulus, half_turns;
};

typedef S Block[SIDE][SIDE + 1];

// The lane with the largest size, among those that count.
INLINE int largest_lane(Real size, bool counts) {
    return group_max(counts ? (__float_as_uint((float)size) & ~63u) | 32 | warp_lane() : 0u, 32) & 31;
}

INLINE void exchange(S& first, S& second) {
    S kept = first;
    first = second, second = kept;
}

// Exchanges two rows of a block, which is stored by columns, and maybe those columns too.
INLINE void exchange(Block& a, int i, int j, bool and_columns, int& origin) {
    int lane = warp_lane();
    origin = shuffle(origin, lane == i ? j : lane == j ? i : lane);
    __syncwarp();
    exchange(a[lane][i], a[lane][j]);
    __syncwarp();
    if (and_columns) exchange(a[i][lane], a[j][lane]);
    __syncwarp();
}

// Subtracts `term(j)` from this lane's row in the columns from `first` on. Loads go ahead of stores.
template <class Term> INLINE void subtract(Block& a, int first, int count, Term term) {
    for (int group = first & ~7; group < count; group += 8) {
        S left[8];
#pragma unroll
        for (int j = 0; j < 8; j++) left[j] = group + j < first ? S(0) : a[group + j][warp_lane()] - term(group + j);
#pragma unroll
        for (int j = 0; j < 8; j++) if (group + j >= first) a[group + j][warp_lane()] = left[j];
    }
}

// Brings the largest of the remaining entries to the diagonal or just below it. Tells whether it is below.
INLINE bool search_block(Block& a, int k, int count, int& origin) {
    int lane = warp_lane(), partner = k;
    bool is_left = lane >= k && lane < count;
    Real most = 0, own = square(a[lane][lane]);
    for (int j = k; j < lane; j++) if (square(a[j][lane]) > most) most = square(a[j][lane]), partner = j;
    int single = largest_lane(own, is_left), second = largest_lane(most, is_left), first = shuffle(partner, second);
    Real coupling = shuffle(most, second);
    bool is_pair = shuffle(own, single) < PAIR_RATIO * PAIR_RATIO * coupling && coupling > Real(NULL_PIVOT * NULL_PIVOT);
    exchange(a, k, is_pair ? first : single, true, origin);
    if (is_pair) exchange(a, k + 1, second, true, origin);
    return is_pair;
}

// A warp for each front, and a lane for each row of its block at `first`.
KERNEL __launch_bounds__(32) choose_pivots(Tree tree, Batch batch, i64 first, Outcome* outcomes, i64 first_front) {
    __shared__ Block a;
    u32 item = blockIdx.x, number = batch.locate(item);
    const Front f = tree.fronts[number];
    const int lane = threadIdx.x, count = min((i64)SIDE, f.summed - first);
    S *lower = f.panels[0] + first * f.size + first + lane, *upper = f.panels[1] + first * f.size + first + lane;
    for (int j = 0; j < SIDE; j++) a[j][lane] = S(0);
    __syncwarp();
    for (int group = 0; group < count; group += 16) {
        S below[16], beside[16];
#pragma unroll
        for (int j = 0; j < 16; j++) if (group + j <= lane && lane < count) {
            below[j] = lower[(group + j) * f.size];
            beside[j] = tree.is_symmetric || group + j == lane ? tree.mirror(below[j]) : upper[(group + j) * f.size];
        }
#pragma unroll
        for (int j = 0; j < 16; j++) if (group + j <= lane && lane < count) a[lane][group + j] = beside[j], a[group + j][lane] = below[j];
    }
    __syncwarp();

    // With nothing below the block, a null pivot has nowhere to be delayed to.
    const bool is_last = first + count == f.size;
    const Real floor = tree.is_symmetric || is_last ? NULL_PIVOT * NULL_PIVOT : NULL_LINE * NULL_LINE;
    auto diagonal = [&](int k) { return tree.is_hermitian ? S(real_part(a[k][k])) : a[k][k]; };
    int origin = lane;
    // Those of this lane's pivot, and what it adds to the outcome.
    S pivot = S(1), coupling = S(0), determinant = S(1);
    u32 negative = 0, perturbed = 0, exchanges = 0;
    bool has_failed = false;
    for (int k = 0; k < count; k++) {
        const bool is_below = lane > k && lane < count;
        S d = diagonal(k);
        Real size = is_below ? square(a[k][lane]) : 0;
        bool is_harmless = tree.is_hermitian && size <= Real(HARMLESS_CHANGE) * real_part(d);
        bool is_pair = false;
        if (!__all_sync(WARP, square(d) > floor && (!is_below || is_harmless || DIAGONAL_PREFERENCE * DIAGONAL_PREFERENCE * size <= square(d)))) {
            if (tree.is_symmetric) {
                is_pair = search_block(a, k, count, origin);
            } else {
                int row = largest_lane(square(a[k][lane]), lane == k || is_below);
                exchanges += row != k && lane == k;
                exchange(a, k, row, false, origin);
            }
            d = diagonal(k);
        }
        if (is_pair) {
            S b = a[k][k + 1], c = diagonal(k + 1), product = d * c - b * tree.mirror(b), scale = reciprocal(product);
            S x = a[k][lane], y = a[k + 1][lane];
            S of_first = (x * c - y * b) * scale, of_second = (y * d - x * tree.mirror(b)) * scale;
            __syncwarp();
            bool is_left = is_below && lane > k + 1;
            if (is_left) subtract(a, k + 2, count, [&](int j) { return of_first * tree.mirror(a[k][j]) + of_second * tree.mirror(a[k + 1][j]); });
            __syncwarp();
            if (is_left) a[k][lane] = of_first, a[k + 1][lane] = of_second;
            // The coupling outweighs the diagonal, so a Hermitian pair has an eigenvalue of each sign.
            if (lane == k) pivot = d, coupling = b, determinant = product, negative = 1;
            if (lane == ++k) pivot = c, a[k - 1][k] = S(0);
        } else {
            if (!(square(d) > floor)) {
                bool is_null = is_last && square(d) <= floor && (tree.is_symmetric || k == count - 1);
                has_failed |= !is_null;
                perturbed += lane == k;
                d = S(REPLACEMENT);
            }
            S multiplier = a[k][lane] * reciprocal(d);
            __syncwarp();
            if (is_below && tree.is_symmetric) subtract(a, k + 1, count, [&](int j) { return multiplier * tree.mirror(a[k][j]); });
            if (is_below && !tree.is_symmetric) subtract(a, k + 1, count, [&](int j) { return multiplier * a[j][k]; });
            __syncwarp();
            if (is_below) a[k][lane] = multiplier;
            if (lane == k) pivot = determinant = d, negative = real_part(d) < 0;
        }
        __syncwarp();
    }

    if (lane < count) {
        for (int j = 0; j < lane; j++) {
            lower[j * f.size] = a[j][lane];
            if (!tree.is_symmetric) upper[j * f.size] = a[lane][j];
        }
        f.pivots[2 * (first + lane)] = pivot, f.pivots[2 * (first + lane) + 1] = coupling;
        f.slots[first + lane] = first + origin;
        if (tree.is_symmetric) f.slots[f.summed + first + lane] = first + origin;
    }
    double log_modulus = group_sum(log(modulus(widen(determinant))), 32);
    double turns = group_sum(half_turns(determinant) + exchanges, 32);
    negative = group_sum(negative, 32), perturbed = group_sum(perturbed, 32);
    if (lane == 0) {
        Outcome& outcome = outcomes[number - first_front];
        outcome.has_failed |= has_failed, outcome.perturbed += perturbed, outcome.negative += negative;
        outcome.log_modulus += log_modulus, outcome.half_turns += turns;
    }
}

// A thread for each row below the block, on each side. The remaining items take the block's exchanges to
// the earlier columns of L, a warp for 32 of them.
KERNEL __launch_bounds__(128) divide(Tree tree, Batch batch, i64 first, double threshold, Outcome* outcomes, i64 first_front) {
    u32 item = blockIdx.x, number = batch.locate(item);
    const Front f = tree.fronts[number];
    const int lane = warp_lane(), count = min((i64)SIDE, f.summed - first);
    const u32 of_rows = (f.size - first - count + 127) / 128 * tree.sides();
    const int origin = lane < count ? f.slots[first + lane] - first : lane;
    if (item >= of_rows) {
        if (__all_sync(WARP, origin == lane)) return;
        i64 column = (item - of_rows) * 128 + threadIdx.x / 32 * 32;
        if (column >= first) return;
        S *rows = f.panels[0] + column * f.size + first, moved[32];
#pragma unroll
        for (int j = 0; j < 32; j++) if (origin != lane) moved[j] = rows[j * f.size + origin];
        __syncwarp();
#pragma unroll
        for (int j = 0; j < 32; j++) if (origin != lane) rows[j * f.size + lane] = moved[j];
        return;
    }
    const int side = item % tree.sides();
    const bool is_divided = !tree.is_symmetric && side == 0;
    __shared__ Block triangle;
    // For each pivot, the diagonal of D⁻¹, and its entry below that.
    __shared__ S inverse[SIDE][2];
    __shared__ int origins[SIDE];
    const S* other = (is_divided ? f.panels[1] : f.panels[0]) + first * f.size + first + lane;
#pragma unroll
    for (int j = threadIdx.x / 32; j < SIDE; j += 4) triangle[j][lane] = j < lane && lane < count ? tree.mirror(other[j * f.size]) : S(0);
    if (threadIdx.x < count) {
        const S* d = f.pivots + 2 * (first + lane);
        bool leads = !(d[1] == S(0)), follows = lane > 0 && !(d[-1] == S(0));
        const S* pair = follows ? d - 2 : d;
        S scale = reciprocal(leads || follows ? pair[0] * pair[2] - pair[1] * tree.mirror(pair[1]) : d[0]);
        inverse[lane][0] = leads ? pair[2] * scale : follows ? pair[0] * scale : scale;
        inverse[lane][1] = leads ? -d[1] * scale : S(0);
        origins[lane] = is_divided ? lane : origin;
    }
    __syncthreads();
    const i64 row = first + count + item / tree.sides() * 128 + threadIdx.x;
    if (row >= f.size) return;
    S *own = (side ? f.panels[1] : f.panels[0]) + first * f.size + row, x[SIDE];
#pragma unroll
    for (int k = 0; k < SIDE; k++) x[k] = k < count ? own[origins[k] * f.size] : S(0);
    bool passes = true;
    const Real limit = 1 / (threshold * threshold);
#pragma unroll
    for (int k = 0; k < SIDE; k++) if (k < count) {
        if (is_divided) x[k] = x[k] * inverse[k][0], passes &= square(x[k]) <= limit;
#pragma unroll
        for (int j = k + 1; j < SIDE; j++) x[j] = x[j] - x[k] * triangle[k][j];
    }
#pragma unroll
    for (int k = 0; k < SIDE; k++) if (k < count) {
        S entry = x[k];
        if (tree.is_symmetric) {
            entry = entry * inverse[k][0];
            bool leads = k + 1 < SIDE && !(inverse[k][1] == S(0)), follows = k > 0 && !(inverse[k - (k > 0)][1] == S(0));
            if (leads) entry = entry + x[k + (k + 1 < SIDE)] * inverse[k][1];
            if (follows) entry = entry + x[k - (k > 0)] * tree.mirror(inverse[k - (k > 0)][1]);
            passes &= square(entry) <= limit || (!leads && !follows && square(entry * x[k]) <= Real(HARMLESS_CHANGE * HARMLESS_CHANGE));
            f.panels[1][(first + k) * f.size + row] = tree.mirror(x[k]);
        }
        own[k * f.size] = entry;
    }
    if (!passes) atomicOr(&outcomes[number - first_front].has_failed, 1u);
}
