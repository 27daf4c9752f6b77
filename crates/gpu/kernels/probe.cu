// Random data and exact comparisons for the checks of a card.

// A number in [-1, 1) that depends only on its place.
INLINE double noise(u64 place) {
    u64 x = (place + 1) * 0x9e3779b97f4a7c15ull;
    for (int round = 0; round < 2; round++) x = (x ^ x >> 31) * 0xd6e8feb86659fd93ull;
    return (i64)(x ^ x >> 32) / 9223372036854775808.0;
}

// Fills floating-point numbers of 2, 4 or 8 bytes.
KERNEL scatter_noise(i64 n, i64 first, i64 bytes, void* to) {
    FOR_INDICES(i, n) {
        double value = noise(first + i);
        unsigned short half;
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half) : "d"(value));
        if (bytes == 2) ((unsigned short*)to)[i] = half;
        if (bytes == 4) ((float*)to)[i] = value;
        if (bytes == 8) ((double*)to)[i] = value;
    }
}

KERNEL count_differences(i64 n, const u32* __restrict__ x, const u32* __restrict__ y, u64* count) {
    u64 own = 0;
    FOR_INDICES(i, n) own += x[i] != y[i];
    if (own) atomicAdd(count, own);
}
