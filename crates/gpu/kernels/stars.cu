// The search for the edges that meet at each node, as the host's `stars` and `gradient` modules describe it. A warp grows a
// star, and those of a batch are taken together. Each contest is decided by a key, so that timing does not matter.
//
// A member is twice an edge plus whether it is turned. A star is named after the slot that it has in its first edge.

#define SLOTS 256
#define EMPTY 0xffffffffu
#define SECOND_SLOT 0x80000000u
// The members that a lane holds.
#define FOR_OWN(k, size) _Pragma("unroll") for (int k = 0; k < 2; k++) if (warp_lane() + 32 * k < size)
#define FOR_CANDIDATES(at, all) for (i64 at = thread_index() / 32; at < *all.count; at += thread_count() / 32)

enum : u8 { CLOSED_EDGE, OPEN_EDGE, GAP };

// Zeros for a row that takes no part.
struct __align__(16) Weight { double inverse_diagonal, preference; };
// The slots are those of incidence.cu.
struct Stars { uint2* slots; u32* sizes; float* steps; u32* is_dropped; };
// A seed is an edge and the number of the try. A size is zero once the candidate is settled.
struct Candidates { u32* count; uint2* seeds; u32* members; u32* sizes; float* steps; u64* keys; u32* has_won; };
struct Pass { i64 number, limit; double closed; i64 is_lenient, is_imaginary; };

INLINE u32 star_of(u32 slot) { return (slot - 1) / 2; }
INLINE u32 edge_of(u32 member) { return (member & ~SECOND_SLOT) / 2; }
INLINE u32 warp_max(u32 a) { return ~group_min(~a, 32); }
INLINE double part(T value, bool is_imaginary) { return is_imaginary ? im(value) : re(value); }

INLINE bool are_twins(const Csr& a, u32 other, const Row& row) {
    i64 f = a.offsets[other], e = row.begin;
    if (a.offsets[other + 1] - f != row.end - e) return false;
    while (e < row.end && a.columns[e] == a.columns[f]) e++, f++;
    return e == row.end;
}

KERNEL weigh_edges(Csr a, i64 is_imaginary, i64 has_soft_twins, i64 has_inner_functions, Weight* weights) {
    Row row(a);
    const double diagonal = part(diagonal_entry(a, row), is_imaginary), len = row.end - row.begin;
    u32 is_higher = 0;
    if (has_inner_functions || has_soft_twins) FOR_ENTRIES(e, row) {
        const u32 other = a.columns[e];
        is_higher = is_higher || (has_inner_functions && covers(a, other, row)) ||
            (has_soft_twins && are_twins(a, other, row) && fabs(part(entry_at(a, other, other), is_imaginary)) > SOFT_TWIN * fabs(diagonal));
    }
    is_higher = row.most(is_higher);
    if (row.leads) weights[row.index] = {is_higher ? 0 : inverse_or_zero(diagonal), fabs(diagonal) * len * sqrt(len)};
}

// `totals` counts the seeds, and the gaps among them.
KERNEL mark_seeds(Csr a, const Weight* weights, const uint2* slots, i64 has_stars, i64 is_narrow, u8* kinds, u32* totals) {
    Row row(a);
    const uint2 own = slots[row.index];
    const bool is_open = (!own.x || !own.y) && weights[row.index].inverse_diagonal != 0, is_bare = has_stars && is_open && !own.x && !own.y;
    int balance = 0;
    if (is_bare) FOR_ENTRIES(e, row) {
        const uint2 other = slots[a.columns[e]];
        if (weights[a.columns[e]].inverse_diagonal != 0) balance += other.x || other.y ? 1 : -1;
    }
    balance = row.sum(balance);
    const u8 kind = !row.leads ? CLOSED_EDGE : is_bare && balance >= 0 ? GAP : is_open && !is_narrow ? OPEN_EDGE : CLOSED_EDGE;
    if (row.leads) kinds[row.index] = kind;
    const int seeds = __syncthreads_count(kind != CLOSED_EDGE), gaps = __syncthreads_count(kind == GAP);
    if (threadIdx.x == 0 && seeds) atomicAdd(totals, seeds), atomicAdd(totals + 1, gaps);
}

KERNEL list_seeds(i64 rows, i64 batch, i64 batches, i64 tries, const u8* kinds, const uint2* slots, Candidates all) {
    const i64 edge = batch + thread_index() * batches;
    if (edge >= rows) return;
    const int ends = (slots[edge].x != 0) + (slots[edge].y != 0);
    const int count = kinds[edge] == GAP && ends == 0 ? tries : kinds[edge] == OPEN_EDGE && ends < 2;
    for (int k = 0; k < count; k++) all.seeds[atomicAdd(all.count, 1)] = make_uint2(edge, k);
}

// A hash table of the rows that a growing star touches.
struct Near {
    u32 rows[SLOTS];
    // The row times the star, over its diagonal; the members that touch it; zero if it may not join; the share of its step that counts.
    float steps[SLOTS], members[SLOTS], weights[SLOTS], softness[SLOTS];

    INLINE int place_of(u32 row, bool& is_new) {
        for (u32 slot = row * 0x9e3779b9u >> 24;; slot = (slot + 1) % SLOTS) {
            const u32 seen = atomicCAS(rows + slot, EMPTY, row);
            is_new = seen == EMPTY;
            if (is_new || seen == row) return slot;
        }
    }
};

// A block is four warps.
KERNEL grow_stars(Csr a, const Weight* __restrict__ weights, Stars stars, Pass pass, u8* kinds, Candidates all) {
    __shared__ Near of_warps[4];
    Near& near = of_warps[threadIdx.x / 32];
    const float closed = pass.closed * pass.closed;
    auto is_open = [&](u32 slot) { return !slot || (pass.number > 1 && !pass.is_lenient && stars.steps[star_of(slot)] > pass.closed); };
    auto known_end = [&](u32 edge) { return pass.number ? 0 : (stars.slots[edge].x + stars.slots[edge].y + 1) / 2; };
    FOR_CANDIDATES(at, all) {
        const uint2 seed = all.seeds[at];
        const u32 salt = pass.number ? MOST_TRIES * pass.number + seed.y : 0;
        // An edge with no end may lie inside a star of several nodes.
        const bool is_unfenced = pass.number && (pass.number + seed.y) % 4 == 3 && !stars.slots[seed.x].x && !stars.slots[seed.x].y;
        const double unit = weights[seed.x].inverse_diagonal;
        __syncwarp();
        for (int slot = warp_lane(); slot < SLOTS; slot += 32) near.rows[slot] = EMPTY;
        __syncwarp();
        u32 members[2] = {EMPTY, EMPTY}, ends[2] = {}, edge = seed.x, end = known_end(edge);
        int size = 0, used = 0, closed_size = 0;
        float step = 0, largest = 0, energy = 0, least = INFINITE;
        while (size < pass.limit) {
            const bool turned = step > 0;
            energy += (1 - 2 * fabsf(step)) * (float)(unit / weights[edge].inverse_diagonal);
            FOR_OWN(k, 64) if (warp_lane() + 32 * k == size) members[k] = 2 * edge + turned, ends[k] = end;
            size++;
            const i64 last = a.offsets[edge + 1];
            for (i64 e = a.offsets[edge] + warp_lane(); e - warp_lane() < last && used <= SLOTS - 48; e += 32) {
                bool is_new = false;
                const u32 row = e < last ? a.columns[e] : edge;
                const Weight weight = weights[row];
                const uint2 slots = stars.slots[row];
                if (e < last && weight.inverse_diagonal != 0) {
                    const float change = part(a.values[e], pass.is_imaginary) * weight.inverse_diagonal;
                    const int place = near.place_of(row, is_new);
                    if (is_new) {
                        const float bias = salt ? 1 + 0.5f * (float)random_unit(row, salt) : 1;
                        const bool may_join = is_unfenced || is_open(slots.x) || is_open(slots.y);
                        near.steps[place] = near.members[place] = 0;
                        near.weights[place] = may_join ? (float)fabs(weight.preference * unit) * bias * bias : 0;
                        near.softness[place] = pass.is_lenient ? fminf(fabs(unit / weight.inverse_diagonal), 1) : 1;
                    }
                    near.steps[place] += turned ? -change : change, near.members[place] += 1;
                    if (row == edge) near.weights[place] = 0;
                }
                used += __popc(__ballot_sync(WARP, is_new));
            }
            if (used > SLOTS - 48) break;

            for (bool is_first_look = true;; is_first_look = false) {
                __syncwarp();
                u32 top = 0, top_row = 0, top_place = 0;
                bool has_open_row = false;
                largest = 0;
                for (int place = warp_lane(); place < SLOTS; place += 32) {
                    const u32 row = near.rows[place];
                    if (row == EMPTY) continue;
                    const float own = near.steps[place], pull = own * near.members[place];
                    const u32 gain = __float_as_uint(pull * pull * near.weights[place]) >> 10;
                    has_open_row |= !(own * own * near.softness[place] < closed), largest = fmaxf(largest, fabsf(own));
                    if (gain > top || (gain == top && row > top_row)) top = gain, top_row = row, top_place = place;
                }
                if (is_first_look && !__any_sync(WARP, has_open_row) && size >= FEWEST_EDGES && energy < least) least = energy, closed_size = size;
                const u32 best = warp_max(top);
                edge = best && (pass.is_lenient || !closed_size) ? warp_max(top == best ? top_row : 0) : EMPTY;
                if (edge == EMPTY) break;
                const int place = warp_max(top == best && top_row == edge ? top_place : 0);
                step = near.steps[place], end = known_end(edge);
                // At first a star takes only one edge from each node that is known, so that it hardly strays.
                if (!__any_sync(WARP, end && (ends[0] == end || ends[1] == end))) break;
                __syncwarp();
                if (warp_lane() == 0) near.weights[place] = 0;
            }
            __syncwarp();
            if (edge == EMPTY) break;
        }

        // Other edges on a wall or in a good conductor have no star, and one failure speaks for many.
        if (!closed_size && pass.number) FOR_OWN(k, size) if (kinds[edge_of(members[k])] == OPEN_EDGE) kinds[edge_of(members[k])] = CLOSED_EDGE;
        u32 first = EMPTY;
        FOR_OWN(k, closed_size) first = min(first, members[k]);
        first = group_min(first, 32);
        u64 hash = 0;
        FOR_OWN(k, closed_size) {
            const u32 member = all.members[at * MOST_EDGES + warp_lane() + 32 * k] = members[k] ^ (first & 1);
            hash += (u64)priority(member) << 25 ^ priority(priority(member));
        }
        hash = group_sum(hash, 32), largest = group_max(largest, 32);
        if (warp_lane() != 0) continue;
        // Small stars go first, since a search that strays closes around several nodes. Equal stars have one key.
        all.sizes[at] = closed_size, all.steps[at] = largest, all.keys[at] = (u64)(64 - closed_size) << 56 | hash << 8 >> 8;
    }
}

// Drops each candidate that clashes with a star which is as good. The others mark the stars that they replace, and
// claim their edges; in a trial, without `claims`, they only tell that they exist.
KERNEL challenge_stars(Stars stars, Candidates all, u64* claims, u32* has_found) {
    __shared__ u32 of_warps[4][2 * MOST_EDGES];
    u32* others = of_warps[threadIdx.x / 32];
    FOR_CANDIDATES(at, all) {
        const int size = all.sizes[at];
        if (!size) continue;
        const float step = all.steps[at], own = fmaxf(step, TIGHTLY_CLOSED);
        auto step_of = [&](u32 other) { return fmaxf(stars.steps[other - 1], TIGHTLY_CLOSED); };
        u32 edges[2], rivals[2][2] = {};
        __syncwarp();
        FOR_OWN(k, size) {
            edges[k] = edge_of(all.members[at * MOST_EDGES + warp_lane() + 32 * k]);
            const uint2 slots = stars.slots[edges[k]];
            others[2 * (warp_lane() + 32 * k)] = (slots.x + 1) / 2, others[2 * (warp_lane() + 32 * k) + 1] = (slots.y + 1) / 2;
        }
        __syncwarp();
        bool fits = true, is_chance = true;
        FOR_OWN(k, size) {
            const u32* ends = others + 2 * (warp_lane() + 32 * k);
            for (int side = 0; side < 2; side++) {
                int shared = 0;
                for (int other = 0; ends[side] && other < 2 * size; other++) shared += others[other] == ends[side];
                if (shared < 2) continue;
                const float other = step_of(rivals[k][side] = ends[side]);
                fits &= 2 * own < other || (own < 2 * other && size < stars.sizes[ends[side] - 1]);
            }
            fits &= !ends[0] || !ends[1] || rivals[k][0] || rivals[k][1];
            // Nodes share their mass with their neighbours. Edges that end on a wall may close by chance.
            const u32 neighbour = ends[0] ? ends[0] : ends[1];
            is_chance &= neighbour && LOOSENING * LOOSENING * step_of(neighbour) < step;
        }
        fits = __all_sync(WARP, fits) && !__all_sync(WARP, is_chance);
        if (warp_lane() == 0) *(fits ? has_found : all.sizes + at) = fits;
        if (fits && claims) FOR_OWN(k, size) {
            atomicMax(claims + 2 * edges[k], all.keys[at]);
            for (int side = 0; side < 2; side++) if (rivals[k][side]) stars.is_dropped[rivals[k][side] - 1] = 1;
        }
    }
}

KERNEL drop_stars(i64 names, Stars stars) {
    u32* slots = (u32*)stars.slots;
    FOR_INDICES(place, names) {
        if (!slots[place] || !stars.is_dropped[star_of(slots[place])]) continue;
        if (star_of(slots[place]) == place) stars.steps[place] = 0;
        slots[place] = 0;
    }
}

KERNEL claim_second_ends(Candidates all, u64* claims) {
    FOR_CANDIDATES(at, all) FOR_OWN(k, all.sizes[at]) {
        u64* own = claims + 2 * edge_of(all.members[at * MOST_EDGES + warp_lane() + 32 * k]);
        if (own[0] != all.keys[at]) atomicMax(own + 1, all.keys[at]);
    }
}

// A candidate wins if it has a slot in each edge, and shares no two edges with one that goes before it.
KERNEL decide_stars(const uint2* slots, Candidates all, const u64* claims) {
    __shared__ u64 of_warps[4][MOST_EDGES];
    u64* earlier = of_warps[threadIdx.x / 32];
    FOR_CANDIDATES(at, all) {
        const int size = all.sizes[at];
        bool wins = size > 0;
        __syncwarp();
        FOR_OWN(k, size) {
            u32& member = all.members[at * MOST_EDGES + warp_lane() + 32 * k];
            const u32 edge = edge_of(member);
            const bool is_first = claims[2 * edge] == all.keys[at];
            wins &= is_first ? !slots[edge].x || !slots[edge].y : claims[2 * edge + 1] == all.keys[at] && !slots[edge].x && !slots[edge].y;
            member = (member & ~SECOND_SLOT) | (is_first && !slots[edge].x ? 0 : SECOND_SLOT);
            earlier[warp_lane() + 32 * k] = is_first ? 0 : claims[2 * edge];
        }
        __syncwarp();
        FOR_OWN(k, size) {
            const int own = warp_lane() + 32 * k;
            for (int other = 0; earlier[own] && other < own; other++) wins &= earlier[other] != earlier[own];
        }
        wins = __all_sync(WARP, wins);
        if (warp_lane() == 0) all.has_won[at] = wins;
    }
}

// Equal stars win together, and write the same.
KERNEL place_stars(Stars stars, Candidates all) {
    FOR_CANDIDATES(at, all) {
        if (!all.has_won[at]) continue;
        const int size = all.sizes[at];
        const u32* members = all.members + at * MOST_EDGES + warp_lane();
        auto place_of = [&](u32 member) { return 2 * edge_of(member) + member / SECOND_SLOT; };
        u32 name = EMPTY;
        FOR_OWN(k, size) name = min(name, place_of(members[32 * k]));
        name = group_min(name, 32);
        FOR_OWN(k, size) ((u32*)stars.slots)[place_of(members[32 * k])] = 1 + 2 * name + (members[32 * k] & 1);
        if (warp_lane() != 0) continue;
        stars.sizes[name] = size, stars.is_dropped[name] = 0, all.sizes[at] = 0;
        atomicMax((u32*)stars.steps + name, __float_as_uint(all.steps[at]));
    }
}

KERNEL find_loose(i64 names, const float* steps, u32* has_loose) { FOR_INDICES(name, names) if (steps[name] > TIGHTLY_CLOSED) *has_loose = 1; }

// For each loose star, one that has no edge in common with it and mostly cancels its energy: the other part of a node
// in iron and in air. It is written as a slot would hold it.
KERNEL find_partners(CsrOf<double> energies, CsrOf<double> g, CsrOf<double> edges_of, const u32* names, const float* steps, u32* partners) {
    const i64 node = thread_index();
    if (node >= energies.rows) return;
    const i64 begin = energies.offsets[node], end = steps[names[node]] > TIGHTLY_CLOSED ? energies.offsets[node + 1] : begin;
    double energy = 0;
    for (i64 e = begin; e < end; e++) if (energies.columns[e] == node) energy = energies.values[e];
    double strongest = 0.5 * fabs(energy);
    partners[node] = 0;
    for (i64 e = begin; e < end; e++) {
        const u32 other = energies.columns[e];
        bool suits = fabs(energies.values[e]) > strongest;
        for (i64 f = edges_of.offsets[node]; suits && f < edges_of.offsets[node + 1]; f++)
            for (i64 k = g.offsets[edges_of.columns[f]]; k < g.offsets[edges_of.columns[f] + 1]; k++) suits &= g.columns[k] != other;
        if (suits) strongest = fabs(energies.values[e]), partners[node] = 1 + 2 * other + (energies.values[e] * energy > 0);
    }
}

// Writes the slots anew, with columns for names. A star joins its partner if that stays.
KERNEL join_partners(CsrOf<double> g, const u32* partners, uint2* slots) {
    FOR_INDICES(edge, g.rows) {
        u32 own[2] = {};
        for (int k = 0; k < g.offsets[edge + 1] - g.offsets[edge]; k++) {
            const u32 node = g.columns[g.offsets[edge] + k], partner = partners[node], turned = g.values[g.offsets[edge] + k] < 0;
            const u32 further = partner ? partners[star_of(partner)] : 0;
            const bool joins = partner && (!further || (star_of(further) == node && star_of(partner) < node));
            own[k] = 1 + (joins ? (partner - 1) ^ turned : 2 * node + turned);
        }
        slots[edge] = own[1] && star_of(own[0]) == star_of(own[1]) ? make_uint2(0, 0) : make_uint2(own[0], own[1]);
    }
}
