// Interpolation. The smoothed and the extended kind are both a truncated product, whose left
// factor is a diagonal plus new values on the pattern of the matrix.

KERNEL count_tentative(i64 rows, i64 block, i64 width, const u32* __restrict__ labels, u32* __restrict__ lengths) {
    FOR_INDICES(row, rows) lengths[row] = labels[(u32)row / (u32)block] == NO_LABEL ? 0 : width;
}

// With candidates, a row is a copy of theirs; without, a single one.
KERNEL fill_tentative(Csr p, i64 block, i64 width, const u32* labels, const T* candidates) {
    FOR_INDICES(row, p.rows) {
        u32 label = labels[(u32)row / (u32)block];
        for (i64 k = 0, first = p.offsets[row]; label != NO_LABEL && k < width; k++) {
            p.columns[first + k] = candidates ? label * width + k : label * block + (u32)row % (u32)block;
            p.values[first + k] = candidates ? candidates[row * width + k] : T(1);
        }
    }
}

// Modified Gram-Schmidt on each aggregate's rows of `p`, by one warp. A dependent column becomes
// zero. A lane touches only its own rows.
KERNEL orthonormalize(Csr members, i64 block, i64 width, Csr p, T* coarse) {
    i64 aggregate = thread_index() / 32;
    if (aggregate >= members.rows) return;
    i64 first = members.offsets[aggregate];
    int rows = (members.offsets[aggregate + 1] - first) * block, size = block;
    auto row = [&](int k) { return p.values + p.offsets[members.columns[first + k / size] * block + k % size]; };
    auto dot = [&](int i, int j) {
        T sum = 0;
        for (int k = warp_lane(); k < rows; k += 32) sum += conjugate(row(k)[i]) * row(k)[j];
        return group_sum(sum, 32);
    };
    T* r = coarse + aggregate * width * width;
    for (int j = 0; j < width; j++) {
        double before = sqrt(re(dot(j, j)));
        for (int i = 0; i < j; i++) {
            T along = dot(i, j);
            if (warp_lane() == 0) r[i * width + j] = along;
            for (int k = warp_lane(); k < rows; k += 32) row(k)[j] += -along * row(k)[i];
        }
        double after = sqrt(re(dot(j, j))), norm = after > DEPENDENT_CANDIDATE * before ? after : 0;
        if (warp_lane() == 0) r[j * width + j] = norm;
        for (int k = warp_lane(); k < rows; k += 32) row(k)[j] = scaled(row(k)[j], inverse_or_zero(norm));
    }
}

// Sizes within a thousandth count as equal, so that rounding does not choose among weights.
INLINE u64 weight_rank(u32 column, T value) { return rank_of(modulus(value) * 1.001, column * 0x9e3779b1u); }
INLINE T stretch_to(T total, T kept) { return modulus(kept) > 0.1 * modulus(total) ? over(total, kept) : T(1); }

// `-damping / D` for a lumped diagonal, which counts as no smaller than the absolute sum of the strong entries.
INLINE T smoothing_gain(T lumped, double bound, double damping) {
    double size = modulus(lumped);
    return bound == 0 ? T(0) : scaled(scaled(inverse_or_zero(lumped), -damping), size / max(size, bound));
}

// The left factor `I - damping D⁻¹ a`, with weak entries moved to the diagonal if links are given.
KERNEL smoothing_factor(Csr a, const u8* __restrict__ links, double damping, T* __restrict__ diagonal, T* __restrict__ values) {
    Row row(a);
    auto is_kept = [&](i64 e) { return links ? links[e] & DEPENDS : a.columns[e] != row.index; };
    T lumped = 0;
    double bound = 0;
    FOR_ENTRIES(e, row) if (is_kept(e)) bound += modulus(a.values[e]); else lumped += a.values[e];
    lumped = row.sum(lumped), bound = row.sum(bound);
    T gain = links ? smoothing_gain(lumped, bound, damping) : scaled(inverse_or_zero(lumped), -damping);
    FOR_ENTRIES(e, row) values[e] = is_kept(e) ? gain * a.values[e] : T(0);
    if (row.leads) diagonal[row.index] = T(1) + gain * lumped;
}

// The label of each row of a piecewise constant interpolation. `refusals` counts up if it is none.
KERNEL labels_of_constants(Csr tentative, u32* __restrict__ labels, u64* refusals) {
    FOR_INDICES(row, tentative.rows) {
        i64 first = tentative.offsets[row], len = tentative.offsets[row + 1] - first;
        labels[row] = len ? tentative.columns[first] : NO_LABEL;
        if (len > 1 || (len && !(tentative.values[first] == T(1)))) *refusals = 1;
    }
}

// The most weights that `smooth_constants` keeps, and its longest row.
#define MOST_WEIGHTS 4
#define LONGEST_SMOOTHED_ROW 4096

// A row's largest weights, by falling rank.
struct Weights {
    u64 ranks[MOST_WEIGHTS] = {};
    u32 columns[MOST_WEIGHTS] = {}, count = 0;
    T values[MOST_WEIGHTS] = {}, total = 0;

    INLINE void offer(u32 column, T value) {
        u64 rank = weight_rank(column, value) + 1;
        total += value, count++;
#pragma unroll
        for (int k = 0; k < MOST_WEIGHTS; k++)
            if (rank > ranks[k]) exchange(rank, ranks[k]), exchange(column, columns[k]), exchange(value, values[k]);
    }

    // Stretches the `most` largest to the sum of all, and writes them by rising column. Returns their number.
    INLINE u32 write(u32 most, u32* to_columns, T* to_values, i64 stride) const {
        const u32 len = min(count, most);
        T kept = 0;
#pragma unroll
        for (int k = 0; k < MOST_WEIGHTS; k++) if (k < len) kept += values[k];
        const T stretch = count > most ? stretch_to(total, kept) : T(1);
#pragma unroll
        for (int k = 0; k < MOST_WEIGHTS; k++) {
            int place = 0;
#pragma unroll
            for (int j = 0; j < MOST_WEIGHTS; j++) place += j < len && columns[j] < columns[k];
            if (k < len) to_columns[place * stride] = columns[k], to_values[place * stride] = values[k] * stretch;
        }
        return len;
    }
};

// Smooths such an interpolation with lumping and truncates it, all in registers. A row meets few labels, and takes
// them in rising order. Weight k of a row goes to place `k rows + row`. A hub is refused.
KERNEL __launch_bounds__(128, IS_COMPLEX ? 3 : 7)
smooth_constants(Csr a, i64 rows_of_warp, const u8* __restrict__ links, double damping, const u32* __restrict__ labels, i64 most,
                 u32* __restrict__ lengths, u32* __restrict__ columns, T* __restrict__ values, u64* refusals) {
    for_held_rows(a, rows_of_warp, 0, [&](Row row, int) {
        if (row.end - row.begin > LONGEST_SMOOTHED_ROW) *refusals = 1, row.skip();
        T lumped = 0, held[HELD];
        double bound = 0;
        u32 held_labels[HELD], flags[HELD], own = row.leads ? labels[row.index] : NO_LABEL;
        auto label_of = [&](u32 flag, u32 column, T value) { return flag & DEPENDS && !is_zero(value) ? labels[column] : NO_LABEL; };
        auto take = [&](u32 flag, T value) {
            if (flag & DEPENDS) bound += modulus(value); else lumped += value;
        };
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            i64 e = row.begin + row.lane + k * row.lanes;
            held[k] = 0, held_labels[k] = flags[k] = 0;
            if (e < row.end) held[k] = a.values[e], held_labels[k] = a.columns[e], flags[k] = links[e];
        }
#pragma unroll
        for (int k = 0; k < HELD; k++) held_labels[k] = label_of(flags[k], held_labels[k], held[k]), take(flags[k], held[k]);
        row.begin += HELD * row.lanes;
        const bool has_more = row.begin < row.end;
        if (has_more) FOR_ENTRIES(e, row) take(links[e], a.values[e]);
        lumped = row.sum(lumped), bound = row.sum(bound);
        const T gain = smoothing_gain(lumped, bound, damping), diagonal = T(1) + gain * lumped;
        if (is_zero(diagonal)) own = NO_LABEL;

        // Sums the weights of a label, and moves on to the least one after it. Labels wrap around, so none comes before the first.
        u32 label = NO_LABEL;
        auto advance = [&] {
            T sum = 0;
            u32 gap = NO_LABEL - label - 1;
            auto meet = [&](u32 other, T value) {
                if (other == label) sum += value;
                gap = min(gap, other - label - 1);
            };
            if (!is_zero(gain)) {
#pragma unroll
                for (int k = 0; k < HELD; k++) meet(held_labels[k], held[k]);
                if (has_more) FOR_ENTRIES(e, row) meet(label_of(links[e], a.columns[e], a.values[e]), a.values[e]);
            }
            sum = sum * gain;
            meet(own, diagonal);
            label += 1 + row.least(gap);
            return row.sum(sum);
        };
        Weights weights;
        for (advance(); __any_sync(WARP, label != NO_LABEL);) {
            u32 column = label;
            T sum = advance();
            if (column != NO_LABEL) weights.offer(column, sum); else label = NO_LABEL;
        }
        if (row.leads) lengths[row.index] = weights.write(most, columns + row.index, values + row.index, a.rows);
    });
}

// Packs what that has left into compressed rows.
KERNEL pack_weights(const u32* __restrict__ columns, const T* __restrict__ values, Csr p) {
    i64 row = thread_index() / MOST_WEIGHTS, k = thread_index() % MOST_WEIGHTS;
    if (row >= p.rows) return;
    i64 e = p.offsets[row] + k;
    if (e < p.offsets[row + 1]) p.columns[e] = columns[k * p.rows + row], p.values[e] = values[k * p.rows + row];
}

// The right factor of extended interpolation: a coarse row is a one, and a fine row has its strong
// entries to coarse points. Counts and totals them, or fills them in once `q` has its offsets.
KERNEL coarse_entries(Csr a, const u8* __restrict__ links, const u32* __restrict__ labels, u32* lengths, T* totals, Csr q) {
    Row row(a);
    i64 next = lengths ? 0 : q.offsets[row.index];
    u32 own = labels[row.index];
    T total = 0;
    if (own != NO_LABEL) {
        row.skip();
        if (!lengths && row.leads) q.columns[next] = own, q.values[next] = 1;
        next++;
    }
    for (i64 e = row.begin + row.lane; __any_sync(WARP, e < row.end); e += row.lanes) {
        u32 label = e < row.end && links[e] & DEPENDS ? labels[a.columns[e]] : NO_LABEL;
        i64 place = row.append(label != NO_LABEL, next);
        if (label == NO_LABEL) continue;
        total += a.values[e];
        if (!lengths) q.columns[place] = label, q.values[place] = a.values[e];
    }
    total = row.sum(total);
    if (lengths && row.leads) lengths[row.index] = next, totals[row.index] = own != NO_LABEL ? T(1) : total;
}

// Its left factor: a strong fine neighbour hands its entry on to its coarse points and to the row.
KERNEL extending_factor(Csr a, const u8* __restrict__ links, const u32* __restrict__ labels, const T* __restrict__ totals, T* diagonal, T* values) {
    Row row(a);
    bool is_coarse = labels[row.index] != NO_LABEL;
    T pivot = 0;
    FOR_ENTRIES(e, row) {
        u32 j = a.columns[e];
        T value = a.values[e], share = 0;
        if (is_coarse || !(links[e] & DEPENDS) || (labels[j] == NO_LABEL && is_zero(totals[j]))) {
            pivot += value;
        } else if (labels[j] != NO_LABEL) {
            share = value;
        } else {
            i64 found = -1;
            for (i64 k = a.offsets[j], end = a.offsets[j + 1]; k < end; k++) if (__ldg(a.columns + k) == row.index) found = k;
            T back = found >= 0 && links[found] & DEPENDS ? a.values[found] : T(0);
            share = value * inverse_or_zero(totals[j] + back);
            pivot += share * back;
        }
        values[e] = share;
    }
    T factor = -inverse_or_zero(row.sum(pivot));
    FOR_ENTRIES(e, row) values[e] = values[e] * factor;
    if (row.leads) diagonal[row.index] = is_coarse ? 1 : 0;
}

// Keeps each row's largest weights and stretches them to its old sum. Counts them, or fills them
// in once `kept` has its offsets.
KERNEL truncate(Csr p, i64 most, double threshold, u32* lengths, Csr kept) {
    i64 row = thread_index();
    if (row >= p.rows) return;
    i64 begin = p.offsets[row], end = p.offsets[row + 1];
    if (lengths && threshold == 0) {
        lengths[row] = most ? min(most, end - begin) : end - begin;
        return;
    }
    auto rank = [&](i64 e) { return weight_rank(p.columns[e], p.values[e]); };
    u64 bar = most && end - begin > most ? ~0ull : 0;
    for (i64 k = 0; bar && k < most; k++) {
        u64 best = 0;
        for (i64 e = begin; e < end; e++) if (rank(e) < bar) best = max(best, rank(e));
        bar = best;
    }
    double largest = 0;
    T total = 0, kept_total = 0;
    for (i64 e = begin; e < end; e++) total += p.values[e], largest = max(largest, modulus(p.values[e]));
    auto is_kept = [&](i64 e) { return rank(e) >= bar && !(modulus(p.values[e]) < threshold * largest); };
    u32 count = 0;
    for (i64 e = begin; e < end; e++) if (is_kept(e)) count++, kept_total += p.values[e];
    if (lengths) {
        lengths[row] = count;
        return;
    }
    T stretch = stretch_to(total, kept_total);
    for (i64 e = begin, next = kept.offsets[row]; e < end; e++)
        if (is_kept(e)) kept.columns[next] = p.columns[e], kept.values[next++] = p.values[e] * stretch;
}
