// Prefix sums that turn 32-bit lengths into 64-bit offsets. Each block owns one stretch.
// Their ends, like other small results, go to the host by `post`.

// The sum of the terms of all earlier threads of the block, and of all its threads.
INLINE i64 block_prefix(i64 term, i64& total) {
    __shared__ i64 of_warp[32];
    i64 sum = term;
    for (int step = 1; step < 32; step *= 2) {
        i64 earlier = __shfl_up_sync(WARP, sum, step);
        if (warp_lane() >= step) sum += earlier;
    }
    __syncthreads();
    if (warp_lane() == 31) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    total = 0;
    for (int warp = 0; warp < blockDim.x / 32; warp++) {
        if (warp < threadIdx.x / 32) sum += of_warp[warp];
        total += of_warp[warp];
    }
    return sum - term;
}

KERNEL sum_stretches(i64 n, i64 stretch, const u32* __restrict__ lengths, i64* sums) {
    i64 sum = 0, total, end = min(n, (blockIdx.x + 1) * stretch);
#pragma unroll 4
    for (i64 i = blockIdx.x * stretch + threadIdx.x; i < end; i += blockDim.x) sum += lengths[i];
    block_prefix(sum, total);
    if (threadIdx.x == 0) sums[blockIdx.x] = total;
}

KERNEL scan_stretches(i64 n, i64 stretch, const u32* __restrict__ lengths, const i64* sums, i64* __restrict__ offsets, i64* total_copy) {
    i64 sum = 0, base, total, end = min(n, (blockIdx.x + 1) * stretch);
    for (u32 block = threadIdx.x; block < blockIdx.x; block += blockDim.x) sum += sums[block];
    block_prefix(sum, base);
    for (i64 first = blockIdx.x * stretch; first < end; first += 4 * blockDim.x) {
        i64 i = first + 4 * threadIdx.x, own[4];
        for (int k = 0; k < 4; k++) own[k] = i + k < end ? lengths[i + k] : 0;
        sum = base + block_prefix(own[0] + own[1] + own[2] + own[3], total);
        if (i + 3 < end) {
            ((longlong2*)(offsets + i))[0] = {sum, sum + own[0]};
            ((longlong2*)(offsets + i))[1] = {sum + own[0] + own[1], sum + own[0] + own[1] + own[2]};
        } else {
            for (int k = 0; k < 3; sum += own[k++]) if (i + k < end) offsets[i + k] = sum;
        }
        base += total;
    }
    if (blockIdx.x < gridDim.x - 1 || threadIdx.x > 0) return;
    offsets[n] = base;
    if (total_copy) *total_copy = base;
}

// Sends a few words to the host's memory, each beside the number that tells the host that it has arrived.
KERNEL post(i64 words, const u32* from, volatile u64* to, u64 number) {
    FOR_INDICES(i, words) to[i] = number << 32 | from[i];
}
