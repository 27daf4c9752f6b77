// Subsets of the rows: masks, singular components by a concurrent union-find, and means over components.

KERNEL mark_mask(i64 n, const T* mask, i64 wanted, u32* marks) { FOR_INDICES(i, n) marks[i] = is_zero(mask[i]) != wanted; }

KERNEL label_marked(i64 n, const i64* __restrict__ numbers, u32* __restrict__ labels) {
    FOR_INDICES(i, n) labels[i] = numbers[i + 1] > numbers[i] ? numbers[i] : NO_LABEL;
}

// A parent is always a smaller row, so the smallest row of a component ends as its root.
KERNEL first_parents(Csr a, u32* parents) {
    Row row(a);
    u32 least = row.index;
    FOR_ENTRIES(e, row) if (!is_zero(a.values[e])) least = min(least, a.columns[e]);
    least = ~row.most(~least);
    if (row.leads) parents[row.index] = least;
}

// Any ancestor is a valid parent, so shortening the path needs no lock. The walk ends early at a `known` ancestor:
// millions of loads of one root would wait for each other.
INLINE u32 root_of(u32* parents, u32 row, u32 known = NO_LABEL) {
    for (u32 parent = load_fresh(parents + row); parent != row;) {
        if (parent == known) return known;
        u32 grandparent = load_fresh(parents + parent);
        if (grandparent != parent) parents[row] = grandparent;
        row = parent, parent = grandparent;
    }
    return row;
}

// Makes each row's root its parent. Each step is written, which shortens the walks of the others.
KERNEL flatten(i64 n, u32* parents) {
    const i64 row = thread_index();
    if (row >= n) return;
    for (u32 parent = __ldcg(parents + row), next; (next = __ldcg(parents + parent)) != parent;) parents[row] = parent = next;
}

// After that most neighbours have one parent, which tells even when it is out of date.
KERNEL unite(Csr a, u32* parents) {
    Row row(a);
    const u32 parent = parents[row.index];
    FOR_ENTRIES(e, row) {
        if (parents[a.columns[e]] == parent || is_zero(a.values[e])) continue;
        u32 own = root_of(parents, row.index);
        for (u32 other = root_of(parents, a.columns[e], own); other != own;) {
            u32 low = min(own, other), high = max(own, other), seen = atomicCAS(parents + high, high, low);
            own = low, other = seen == high ? low : root_of(parents, seen);
        }
    }
}

// Writes each row's root, and marks the roots of the components in which some row does not sum to zero.
KERNEL find_anchors(Csr a, u32* parents, u32* roots, u32* anchored) {
    Row row(a);
    T sum = 0;
    double size = 0;
    FOR_ENTRIES(e, row) sum += a.values[e], size += modulus(a.values[e]);
    sum = row.sum(sum), size = row.sum(size);
    if (!row.leads) return;
    u32 root = roots[row.index] = root_of(parents, row.index);
    if (modulus(sum) > ZERO_SUM * size) anchored[root] = 1;
}

KERNEL mark_singular(i64 n, const u32* roots, u32* anchored) { FOR_INDICES(i, n) anchored[i] = roots[i] == i && !anchored[i]; }

KERNEL label_by_component(i64 n, const u32* singular, const i64* numbers, u32* roots) {
    FOR_INDICES(i, n) roots[i] = singular[roots[i]] ? numbers[roots[i]] : NO_LABEL;
}

// A component's sums are integers, which add up alike in any order: its size, and then for the real and
// the imaginary part the first and the next 30 bits of each element.
#define SUMS 5
#define WORD 1073741824.0

INLINE void add_sums(i64* all, u32 label, i64* own) {
#pragma unroll
    for (int k = 0; k < SUMS; k++) {
        if (label != NO_LABEL && own[k]) atomicAdd((u64*)all + (i64)SUMS * label + k, (u64)own[k]);
        own[k] = 0;
    }
}

// No element is larger than `unit`, a power of two.
KERNEL sum_components(i64 n, const u32* labels, const T* x, double unit, i64* sums) {
    i64 own[SUMS] = {};
    u32 label = NO_LABEL;
    for (i64 i = thread_index(); i < n; i += thread_count()) {
        if (labels[i] != label) add_sums(sums, label, own), label = labels[i];
        own[0]++;
#pragma unroll
        for (int k = 0; k <= IS_COMPLEX; k++) {
            double value = (k ? im(x[i]) : re(x[i])) / unit * WORD, high = rint(value);
            own[1 + 2 * k] += (i64)high, own[2 + 2 * k] += llrint((value - high) * WORD);
        }
    }
    if (__all_sync(WARP, label == shuffle(label, 0))) {
#pragma unroll
        for (int k = 0; k < SUMS; k++) own[k] = group_sum(own[k], 32);
        if (warp_lane()) return;
    }
    add_sums(sums, label, own);
}

// `total` becomes the squared norm of the means, in units.
KERNEL remove_means(i64 n, const u32* labels, const i64* sums, double unit, T* x, Total total) {
    double squares = 0;
    FOR_INDICES(i, n) {
        if (labels[i] == NO_LABEL) continue;
        const i64* own = sums + (i64)SUMS * labels[i];
#if IS_COMPLEX
        T mean(own[1] + own[2] / WORD, own[3] + own[4] / WORD);
#else
        T mean = own[1] + own[2] / WORD;
#endif
        mean = scaled(mean, 1 / (WORD * own[0]));
        squares += squared(mean);
        x[i] = x[i] - scaled(mean, unit);
    }
    grid_sum(squares, total);
}
