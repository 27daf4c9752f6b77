// Vector updates and reductions. Each reads and writes its vectors once.

struct Coefficient {
    double re, im;
    const T* numerator;
    const T* denominator;

    INLINE T value() const {
#if IS_COMPLEX
        T factor(re, im);
#else
        T factor = re;
#endif
        T below = denominator ? *denominator : T(1);
        return is_zero(below) ? T(0) : factor * over(numerator ? *numerator : T(1), below);
    }
};

KERNEL fill(i64 n, Coefficient value, T* x) {
    admit_next(), await_earlier();
    T constant = value.value();
    FOR_INDICES(i, n) x[i] = constant;
}

KERNEL randomize(i64 n, i64 seed, T* x) {
    FOR_INDICES(i, n) x[i] = random_unit(i, seed);
}

KERNEL indicate(i64 n, const u32* __restrict__ labels, T* __restrict__ x) {
    FOR_INDICES(i, n) x[i] = labels[i] == NO_LABEL ? 0 : 1;
}

// From the same type, and from the other real type.
KERNEL rescale(i64 n, double factor, const T* x, T* __restrict__ y) {
    admit_next(), await_earlier();
    FOR_INDICES(i, n) y[i] = scaled((Wide)x[i], factor);
}

KERNEL convert(i64 n, double factor, const Other* x, T* __restrict__ y) {
    admit_next(), await_earlier();
    FOR_INDICES(i, n) y[i] = scaled((Wide)x[i], factor);
}

KERNEL real_part(i64 n, double factor, const T* __restrict__ x, double* __restrict__ y) {
    FOR_INDICES(i, n) y[i] = re(x[i]) * factor;
}

KERNEL from_real(i64 n, double factor, const double* __restrict__ x, T* __restrict__ y) {
    FOR_INDICES(i, n) y[i] = T(x[i] * factor);
}

KERNEL axpby(i64 n, Coefficient alpha, const T* x, Coefficient beta, T* __restrict__ y) {
    admit_next(), await_earlier();
    T a = alpha.value(), b = beta.value();
    FOR_INDICES(i, n) y[i] = a * x[i] + b * y[i];
}

KERNEL multiply_pointwise(i64 n, double factor, const T* weights, const T* x, T* __restrict__ y) {
    admit_next(), await_earlier();
    FOR_INDICES(i, n) y[i] = scaled(weights[i] * x[i], factor);
}

KERNEL cg_update(i64 n, Coefficient alpha, const T* p, const T* q,
               T* __restrict__ x, T* __restrict__ r, Total total) {
    admit_next(), await_earlier();
    T a = alpha.value(), sum = 0;
    FOR_INDICES(i, n) {
        T residual = r[i] - a * q[i];
        x[i] += a * p[i];
        r[i] = residual;
        sum += conjugate(residual) * residual;
    }
    grid_sum(sum, total);
}

KERNEL gram_schmidt_step(i64 n, const T* along, const T* v, T* __restrict__ w, const T* next, Total total) {
    admit_next(), await_earlier();
    T a = *along, sum = 0;
    FOR_INDICES(i, n) {
        T rest = w[i] - a * v[i];
        w[i] = rest;
        sum += conjugate(next ? next[i] : rest) * rest;
    }
    grid_sum(sum, total);
}

KERNEL dot(i64 n, const T* x, const T* y, Total total) {
    admit_next(), await_earlier();
    T sum = 0;
    FOR_INDICES(i, n) sum += conjugate(x[i]) * y[i];
    grid_sum(sum, total);
}

// Non-negative doubles are ordered like their bits, with NaN above infinity.
KERNEL largest(i64 n, const T* __restrict__ x, u64* bits) {
    u64 most = 0;
    FOR_INDICES(i, n) most = max(most, (u64)__double_as_longlong(modulus(x[i])) << 1 >> 1);
    most = group_max(most, 32);
    if (warp_lane() == 0) atomicMax(bits, most);
}
