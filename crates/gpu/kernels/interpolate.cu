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

// The left factor `I - damping D⁻¹ a`, with weak entries moved to the diagonal if links are given.
KERNEL smoothing_factor(Csr a, const u8* __restrict__ links, double damping, T* __restrict__ diagonal, T* __restrict__ values) {
    Row row(a);
    auto is_kept = [&](i64 e) { return links ? links[e] & DEPENDS : a.columns[e] != row.index; };
    T lumped = 0;
    double bound = 0;
    FOR_ENTRIES(e, row) if (is_kept(e)) bound += modulus(a.values[e]); else lumped += a.values[e];
    lumped = row.sum(lumped), bound = row.sum(bound);
    double size = modulus(lumped);
    T gain = scaled(inverse_or_zero(lumped), -damping);
    if (links) gain = bound == 0 ? T(0) : scaled(gain, size / max(size, bound));
    FOR_ENTRIES(e, row) values[e] = is_kept(e) ? gain * a.values[e] : T(0);
    if (row.leads) diagonal[row.index] = T(1) + gain * lumped;
}

// The right factor of extended interpolation: a coarse row is a one, and a fine row has its strong
// entries to coarse points. Counts and totals them, or fills them in once `q` has its offsets.
KERNEL coarse_entries(Csr a, const u8* __restrict__ links, const u32* __restrict__ labels, u32* lengths, T* totals, Csr q) {
    i64 row = thread_index();
    if (row >= a.rows) return;
    i64 next = lengths ? 0 : q.offsets[row];
    T total = 0;
    auto put = [&](u32 label, T value) {
        if (!lengths) q.columns[next] = label, q.values[next] = value;
        next++, total += value;
    };
    if (labels[row] != NO_LABEL) put(labels[row], T(1));
    else for (i64 e = a.offsets[row], end = a.offsets[row + 1]; e < end; e++)
        if (links[e] & DEPENDS && labels[a.columns[e]] != NO_LABEL) put(labels[a.columns[e]], a.values[e]);
    if (lengths) lengths[row] = next, totals[row] = total;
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
    auto rank = [&](i64 e) { return rank_of(modulus(p.values[e]) * 1.001, p.columns[e] * 0x9e3779b1u); };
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
    T stretch = modulus(kept_total) > 0.1 * modulus(total) ? over(total, kept_total) : T(1);
    for (i64 e = begin, next = kept.offsets[row]; e < end; e++)
        if (is_kept(e)) kept.columns[next] = p.columns[e], kept.values[next++] = p.values[e] * stretch;
}
