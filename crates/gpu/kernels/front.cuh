// The fronts of a multifrontal factorisation, for the kernels that eliminate and those that substitute.
//
// A front has two sides, each a lower triangle stored by columns: the front itself, and for LU its
// transpose. So one set of kernels serves L D Lᴴ, L D Lᵀ and L U.

// Pivots are chosen, and rows are solved for, in blocks of this side.
#define SIDE 32
#define NONE 0xffffffffu

// S is an entry of the factors.
#if IS_SINGLE
typedef float Real;
#else
typedef double Real;
#endif

#if IS_COMPLEX && IS_SINGLE
struct __align__(8) S {
    float re, im;
    S() = default;
    INLINE S(float re, float im = 0) : re(re), im(im) {}
    INLINE explicit S(Complex a) : re(a.re), im(a.im) {}
};
INLINE S operator+(S a, S b) { return {a.re + b.re, a.im + b.im}; }
INLINE S operator-(S a, S b) { return {a.re - b.re, a.im - b.im}; }
INLINE S operator-(S a) { return {-a.re, -a.im}; }
INLINE S operator*(S a, S b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE bool operator==(S a, S b) { return a.re == b.re && a.im == b.im; }
INLINE S conjugate(S a) { return {a.re, -a.im}; }
#elif IS_COMPLEX
typedef Complex S;
#else
typedef Real S;
#endif

// The matrix is scaled, so that no square leaves the range.
#if IS_COMPLEX
INLINE Real real_part(S a) { return a.re; }
INLINE Real square(S a) { return a.re * a.re + a.im * a.im; }
INLINE S reciprocal(S a) { return conjugate(a) * S(1 / square(a)); }
INLINE Wide widen(S a) { return {a.re, a.im}; }
INLINE double half_turns(S a) { return atan2((double)a.im, (double)a.re) / 3.141592653589793; }
#else
INLINE Real real_part(S a) { return a; }
INLINE Real square(S a) { return a * a; }
INLINE S reciprocal(S a) { return 1 / a; }
INLINE Wide widen(S a) { return a; }
INLINE double half_turns(S a) { return a < 0; }
#endif

struct Front {
    // The fully summed columns of each side, in all rows. They become L, and the transpose of U or the
    // mirror image of L D.
    S* panels[2];
    // The rest of both sides, the second turned by half a turn into the first one's upper triangle.
    S* update;
    // The diagonal and the subdiagonal of D in pairs, or the diagonal of U.
    S* pivots;
    // The slot that each fully summed row had before pivoting, and then the same for the columns.
    u32* slots;
    // For each child, the child's row in each slot.
    u32* maps;
    // The planned number of each row of the border; and of the delayed rows, and then of those columns.
    const u32* border;
    const u32* delayed;
    // Its slots are those that its children delayed, its own pivots, and the border.
    i64 delays, summed, size, eliminated, first_pivot;
    i64 first_child, children;
    // Where its rows are in the vector of a substitution.
    i64 first_row;

    INLINE i64 slot(int axis, i64 place) const { return place < summed ? slots[axis * summed + place] : place; }
    INLINE u32 label(int axis, i64 slot) const {
        return slot >= summed ? border[slot - summed] : slot >= delays ? first_pivot + slot - delays : delayed[axis * delays + slot];
    }
};

struct Tree {
    const Front* fronts;
    i64 is_symmetric, is_hermitian;

    INLINE int sides() const { return is_symmetric ? 1 : 2; }
    INLINE S mirror(S a) const { return is_hermitian ? conjugate(a) : a; }
};

// The fronts of one launch: the first item of work of each, and then their numbers.
struct Batch {
    const u32* words;
    i64 first, count;

    // The front of an item, which becomes its number within that front. The whole warp must call it.
    INLINE u32 locate(u32& item) const {
        const u32* starts = words + first;
        u32 low = 0;
        for (u32 left = count; left > 1;) {
            u32 step = (left + 31) / 32, ahead = warp_lane() * step;
            u32 passed = __popc(__ballot_sync(WARP, ahead < left && starts[low + ahead] <= item)) - 1;
            low += passed * step, left = min(step, left - passed * step);
        }
        item -= starts[low];
        return starts[count + low];
    }
};
