// Incidence matrices: those of the sets that a search has left in each row's two slots, and what is made of them.
// A slot is zero, or holds one more than twice the set's name plus whether the row is turned in it.

INLINE u32 set_of(u32 slot) { return (slot - 1) / 2; }
INLINE bool is_turned(u32 slot) { return (slot - 1) % 2; }
INLINE double sign_of(bool turned) { return turned ? -1.0 : 1.0; }

// In the order of the host's `EntryMap`. An image takes `parts` doubles.
KERNEL map_entries(i64 n, const T* from, i64 map, double of_real, double of_imaginary, i64 parts, double* to) {
    FOR_INDICES(e, n) {
        T value = from[e];
        to[e * parts] = map == 0 ? of_real * re(value) + of_imaginary * im(value) : map == 1 ? copysign(1.0, re(value)) : squared(value);
        if (parts == 2) to[2 * e + 1] = 0;
    }
}

KERNEL rate_lengths(Csr a, const double* among, const double* table, i64 last, double* rates) {
    Row row(a);
    i64 count = 0;
    if (among) FOR_ENTRIES(e, row) count += among[a.columns[e]] != 0;
    count = among ? row.sum(count) : row.end - row.begin;
    if (row.leads) rates[row.index] = table[min(count, last)];
}

KERNEL vector_fields(CsrOf<double> nodes, const double* x, const double* y, const double* z, CsrOf<double> fields) {
    Row row(nodes);
    const double vector[3] = {x[row.index], y[row.index], z[row.index]};
    FOR_ENTRIES(e, row)
        for (int k = 0; k < 3; k++)
            fields.columns[3 * e + k] = 3 * nodes.columns[e] + k, fields.values[3 * e + k] = vector[k] / (row.end - row.begin);
    if (row.leads) fields.offsets[row.index + 1] = 3 * row.end;
    if (thread_index() == 0) fields.offsets[0] = 0;
}

KERNEL count_sets(i64 rows, const uint2* slots, u32* lengths, u32* is_named) {
    FOR_INDICES(row, rows) {
        uint2 own = slots[row];
        lengths[row] = (own.x != 0) + (own.y != 0);
        if (own.x) is_named[set_of(own.x)] = 1;
        if (own.y) is_named[set_of(own.y)] = 1;
    }
}

// Columns rise with the names.
KERNEL fill_sets(const uint2* slots, const i64* numbers, CsrOf<double> g, u32* names) {
    FOR_INDICES(row, g.rows) {
        const u32 both[2] = {min(slots[row].x, slots[row].y), max(slots[row].x, slots[row].y)};
        i64 e = g.offsets[row];
        for (int k = 0; k < 2; k++) {
            if (!both[k]) continue;
            u32 column = g.columns[e] = numbers[set_of(both[k])];
            names[column] = set_of(both[k]), g.values[e++] = sign_of(is_turned(both[k]));
        }
    }
}

// A column's link is twice an earlier one of its connected part, or itself, plus whether it is turned against that.
KERNEL first_links(i64 n, u32* links, u32* next) { FOR_INDICES(i, n) links[i] = next[i] = 2 * i; }

// Each root takes the least one that a row joins it to, so that timing does not matter. All `links` lead to roots.
KERNEL hook_roots(CsrOf<double> g, const u32* links, u32* next, i64 round, u32* last_busy_round) {
    FOR_INDICES(row, g.rows) {
        i64 e = g.offsets[row];
        if (g.offsets[row + 1] - e != 2) continue;
        u32 one = links[g.columns[e]], other = links[g.columns[e + 1]];
        if (one / 2 == other / 2) continue;
        u32 link = min(one, other) / 2 * 2 + ((one ^ other ^ (g.values[e] == g.values[e + 1])) & 1);
        u32* place = next + max(one, other) / 2;
        if (link < load_fresh(place)) atomicMin(place, link), *last_busy_round = round;
    }
}

// Any ancestor makes a valid link, so shortening a path needs no lock.
KERNEL reach_roots(i64 n, u32* next, u32* links) {
    for (i64 i = thread_index(); i < n; i += thread_count()) {
        u32 link = load_fresh(next + i);
        for (u32 above; (above = load_fresh(next + link / 2)) / 2 != link / 2;) *(volatile u32*)(next + i) = link = above ^ (link & 1);
        links[i] = link;
    }
}

KERNEL turn_columns(i64 entries, const u32* columns, const u32* links, double* values) {
    FOR_INDICES(e, entries) values[e] *= sign_of(links[columns[e]] & 1);
}

// A cell adds `w s sᵀ` to the rows of its faces, where `s` holds the signs of their fluxes.
struct Cell {
    u32 faces[MOST_FACES];
    bool turned[MOST_FACES];
    int count;
    T weight;

    INLINE bool has(u32 face) const {
        for (int k = 0; k < count; k++) if (faces[k] == face) return true;
        return false;
    }

    // Becomes that of two coupled faces, if they have one.
    __device__ bool find(const Csr& a, u32 face, u32 other) {
        const T diagonal = conjugate(entry_at(a, face, face));
        auto is_opposed = [&](T value) { return re(value * diagonal) < 0; };
        const bool is_other_turned = is_opposed(entry_at(a, face, other));
        const i64 begin = a.offsets[face], end = a.offsets[face + 1];
        count = 0;
        for (i64 e = begin; e < end; e++) {
            const u32 row = a.columns[e];
            if (is_zero(a.values[e])) continue;
            // Three faces round an edge are coupled in pairs too, but their signs do not close.
            const bool is_row_turned = is_opposed(a.values[e]);
            if (row != face && row != other) {
                const T third = entry_at(a, other, row);
                if (is_zero(third) || is_opposed(third) != (is_row_turned != is_other_turned)) continue;
            }
            if (count == MOST_FACES) return false;
            faces[count] = row, turned[count++] = is_row_turned;
        }
        // Where the mass upsets the signs, this is only a part of a cell.
        for (i64 e = begin; e < end; e++) {
            bool is_left_out = !has(a.columns[e]);
            for (int k = 0; k < count && is_left_out; k++) is_left_out = !is_zero(entry_at(a, faces[k], a.columns[e]));
            if (is_left_out) return false;
        }
        auto term = [&](int i, int j) { return scaled(entry_at(a, faces[i], faces[j]), sign_of(turned[i] != turned[j])); };
        weight = 0;
        for (int i = 0; i < count; i++) for (int j = 0; j < i; j++) weight += term(i, j);
        weight = scaled(weight, 2.0 / (count * (count - 1)));
        for (int i = 0; i < count; i++)
            for (int j = 0; j < i; j++) if (!(modulus(term(i, j) - weight) < CELL_SPREAD * modulus(weight))) return false;
        return true;
    }
};

// A cell is named after its first face. The slots start as zeros, and get the largest claim and the complement of the least.
KERNEL find_cells(Csr a, uint2* slots, T* weights) {
    const i64 face = thread_index();
    if (face >= a.rows) return;
    auto is_other = [&](i64 e) { return a.columns[e] != face && !is_zero(a.values[e]); };
    int others = 0, later = 0, count = 0;
    for (i64 e = a.offsets[face]; e < a.offsets[face + 1]; e++) others += is_other(e), later += is_other(e) && a.columns[e] > face;
    if (others > 2 * (MOST_FACES - 1) || !later) return;
    Cell cells[3];
    for (i64 e = a.offsets[face]; e < a.offsets[face + 1]; e++) {
        if (!is_other(e) || (count > 0 && cells[0].has(a.columns[e])) || (count > 1 && cells[1].has(a.columns[e]))) continue;
        if (cells[count].find(a, face, a.columns[e]) && ++count == 3) return;
    }
    for (int side = 0; side < count; side++) {
        const Cell& cell = cells[side];
        if (cell.faces[0] != face) continue;
        weights[2 * face + side] = cell.weight;
        for (int k = 0; k < cell.count; k++) {
            u32 slot = 1 + 2 * (2 * face + side) + cell.turned[k];
            atomicMax(&slots[cell.faces[k]].x, slot), atomicMax(&slots[cell.faces[k]].y, ~slot);
        }
    }
}

KERNEL settle_claims(i64 rows, uint2* slots) {
    FOR_INDICES(row, rows) slots[row].y = slots[row].y && ~slots[row].y != slots[row].x ? ~slots[row].y : 0;
}

KERNEL gather_named(i64 n, const u32* names, const T* from, T* to) { FOR_INDICES(i, n) to[i] = from[names[i]]; }
