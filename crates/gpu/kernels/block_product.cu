// Products of matrices that are made of full blocks, as those of a solid's hierarchy are. The pattern
// comes from a product of the nodes' graphs, and each value is then gathered in a fixed order.

// Sets the bit `shared` of `faults` unless every three rows store the same columns, and `runs` unless
// those come three at a time; the next higher bits say the same of six.
KERNEL find_block_faults(Csr a, i64 shared, i64 runs, i64 no_diagonal, u32* faults) {
    Row row(a);
    u32 found = 0, has_diagonal = 0;
    FOR_ENTRIES(e, row) has_diagonal |= a.columns[e] == row.index;
    if (!row.most(has_diagonal) && row.leads) found |= no_diagonal;
    for (int size = 3, bit = 1; size <= 6; size += 3, bit *= 2) {
        i64 first = row.index - row.index % size, start = a.offsets[first], len = row.end - row.begin;
        bool is_as_long = a.offsets[first + 1] - start == len;
        if (row.leads && !is_as_long) found |= shared * bit;
        if (len % size) found |= runs * bit;
        FOR_ENTRIES(e, row) {
            u32 column = a.columns[e], place = (u32)(e - row.begin) % size;
            if (is_as_long && column != a.columns[start + e - row.begin]) found |= shared * bit;
            if (column % size != place || (place && column != a.columns[e - 1] + 1)) found |= runs * bit;
        }
    }
    if (found & ~load_fresh(faults)) atomicOr(faults, found);
}

// A one for each block of `height` by `width`.
KERNEL fill_node_graph(Csr a, i64 height, i64 width, Csr nodes) {
    i64 node = thread_index() / 8;
    if (node > nodes.rows) return;
    i64 begin = a.offsets[node * height], first = begin / (height * width);
    nodes.offsets[node] = first;
    if (node == nodes.rows) return;
    for (i64 k = threadIdx.x % 8; begin + k * width < a.offsets[node * height + 1]; k += 8)
        nodes.columns[first + k] = a.columns[begin + k * width] / width, nodes.values[first + k] = 1;
}

// Gives each entry of the nodes' graph the Frobenius norm of its block, negated off the diagonal.
KERNEL fill_block_norms(Csr a, i64 side, Csr nodes) {
    Row node(nodes);
    FOR_ENTRIES(e, node) {
        const T* block = a.values + side * (side * node.begin + e - node.begin);
        double sum = 0;
        for (i64 i = 0; i < side; i++)
            for (i64 j = 0; j < side; j++) sum += squared(block[i * side * (node.end - node.begin) + j]);
        nodes.values[e] = (nodes.columns[e] == node.index ? 1 : -1) * sqrt(sum);
    }
}

// One column of one block of `c`, whose blocks are H by 6 and lie as the entries of `nodes` do.
template <int H, int G>
INLINE void gather_column(const Csr& a, const T* diagonal, const Csr& b, const Csr& left, const Csr& right, const Csr& nodes, const Csr& c) {
    i64 block = thread_index() / 6, node = 0;
    int w = thread_index() % 6;
    if (block >= nodes.offsets[nodes.rows]) return;
    for (i64 above = nodes.rows; above - node > 1;) {
        i64 middle = (node + above) / 2;
        if (nodes.offsets[middle] <= block) node = middle; else above = middle;
    }
    u32 column = nodes.columns[block];
    i64 begin = left.offsets[node], count = left.offsets[node + 1] - begin;
    T sums[H];
    for (int i = 0; i < H; i++) sums[i] = 0;
    for (i64 k = 0; k < count; k++) {
        u32 middle = left.columns[begin + k];
        i64 first = right.offsets[middle];
        int len = right.offsets[middle + 1] - first, place = 0;
        while (place < len && right.columns[first + place] != column) place++;
        if (place == len) continue;
        const T *x = a.values + H * G * begin + G * k, *y = b.values + G * 6 * first + 6 * place + w;
#pragma unroll
        for (int g = 0; g < G; g++) {
            T factor = y[g * 6 * len];
#pragma unroll
            for (int i = 0; i < H; i++) sums[i] += x[i * G * count + g] * factor;
            if (H == G && diagonal && middle == node) sums[g % H] += diagonal[G * node + g] * factor;
        }
    }
    i64 first = nodes.offsets[node], len = 6 * (nodes.offsets[node + 1] - first);
    for (int i = 0; i < H; i++) {
        i64 e = H * 6 * first + i * len + 6 * (block - first) + w;
        c.columns[e] = 6 * column + w, c.values[e] = sums[i];
    }
}

KERNEL fill_block_product(Csr a, const T* diagonal, Csr b, i64 height, i64 inner, Csr left, Csr right, Csr nodes, Csr c) {
    if (height == 3) gather_column<3, 3>(a, diagonal, b, left, right, nodes, c);
    else if (inner == 3) gather_column<6, 3>(a, diagonal, b, left, right, nodes, c);
    else gather_column<6, 6>(a, diagonal, b, left, right, nodes, c);
}

KERNEL expand_offsets(Csr nodes, i64 height, Csr c) {
    FOR_INDICES(row, c.rows + 1) {
        i64 first = nodes.offsets[row / height], len = row < c.rows ? nodes.offsets[row / height + 1] - first : 0;
        c.offsets[row] = 6 * (height * first + row % height * len);
    }
}
