/* Every form of matrix, and every call, gives the known solution. The argument has further options. */
#include <complex.h>

#include "support.h"

static sparsum_solver *s;
static Grid a;
static double b[2 * ROWS], x[2 * ROWS];

static void solves(void) {
    memset(x, 0, sizeof x);
    OK(s, sparsum_solve(s, b, x));
    CHECK(is_exact(x, 0, ROWS, 1) && sparsum_residual(s) <= 1e-11);
}

/* Each entry comes as two halves. `side` keeps the lower triangle, all, or the upper one. */
static void form(int base, unsigned flags, int side) {
    static int64_t wide[2][10 * ROWS];
    static int32_t narrow[2][10 * ROWS];
    static double values[10 * ROWS];
    int entries = 0;
    make_grid(&a, 0, ROWS, 0, side ? 0 : 2);
    for (int row = 0; row < ROWS; row++) {
        if (!(flags & SPARSUM_TRIPLETS)) wide[0][row] = entries + base;
        for (int at = 2 * a.offsets[row]; at < 2 * a.offsets[row + 1]; at++) {
            if ((a.columns[at / 2] - row) * side < 0) continue;
            if (flags & SPARSUM_TRIPLETS) wide[0][entries] = row + base;
            wide[1][entries] = a.columns[at / 2] + base;
            values[entries++] = a.values[at / 2] / 2;
        }
    }
    if (!(flags & SPARSUM_TRIPLETS)) wide[0][ROWS] = entries + base;
    for (int at = 0; at < 10 * ROWS; at++) narrow[0][at] = (int32_t)wide[0][at], narrow[1][at] = (int32_t)wide[1][at];
    int is_wide = flags & SPARSUM_INDEX64;
    OK(s, sparsum_set_matrix(s, ROWS, entries, is_wide ? (void *)wide[0] : narrow[0], is_wide ? (void *)wide[1] : narrow[1],
                             values, base, flags | (side ? SPARSUM_SYMMETRIC : 0)));
    make_side(&a, b);
    solves();
    for (int at = 0; at < entries; at++) values[at] *= 2;
    OK(s, sparsum_set_values(s, values));
    OK(s, sparsum_solve(s, b, x));
    CHECK(is_exact(x, 0, ROWS, 0.5));
}

/* D A D* with a diagonal of phases is Hermitian, and its solution is D times that of A. */
static void hermitian(void) {
    static double complex values[5 * ROWS], side[ROWS], solution[ROWS];
    static int32_t rows[5 * ROWS], columns[5 * ROWS];
    int entries = 0;
    make_grid(&a, 0, ROWS, 0, 0);
    make_side(&a, b);
    for (int row = 0; row < ROWS; row++) {
        side[row] = cexp(I * row) * b[row];
        for (int at = a.offsets[row]; at < a.offsets[row + 1]; at++) {
            if (a.columns[at] > row) continue;
            rows[entries] = row, columns[entries] = a.columns[at];
            values[entries++] = cexp(I * (row - a.columns[at])) * a.values[at];
        }
    }
    OK(s, sparsum_set_matrix(s, ROWS, entries, rows, columns, values, 0, SPARSUM_COMPLEX | SPARSUM_TRIPLETS | SPARSUM_HERMITIAN));
    OK(s, sparsum_solve(s, side, solution));
    for (int row = 0; row < ROWS; row++) CHECK(cabs(solution[row] - cexp(I * row) * exact(row)) < 1e-6);
}

static void many_sides(void) {
    make_grid(&a, 0, ROWS, 0, 2);
    OK(s, sparsum_set_csr(s, ROWS, a.offsets, a.columns, a.values, 0));
    make_side(&a, b);
    for (int row = 0; row < ROWS; row++) b[ROWS + row] = 3 * b[row], x[row] = x[ROWS + row] = NAN;
    OK(s, sparsum_solve_many(s, 2, b, x, SPARSUM_NO_GUESS));
    CHECK(is_exact(x, 0, ROWS, 1) && is_exact(x + ROWS, 0, ROWS, 3));
    OK(s, sparsum_solve(s, b, x));
    CHECK(sparsum_iterations(s) == 0 && strstr(sparsum_report(s), "\"converged\""));

    memset(b, 0, sizeof b);
    for (int row = 0; row < ROWS; row++)
        for (int at = a.offsets[row]; at < a.offsets[row + 1]; at++) b[a.columns[at]] += a.values[at] * exact(row);
    OK(s, sparsum_solve_many(s, 1, b, b, SPARSUM_NO_GUESS | SPARSUM_TRANSPOSE));
    CHECK(is_exact(b, 0, ROWS, 1));
}

static int cancel_second(void *calls, int column, int iteration, double residual) {
    CHECK(column == 0 && residual > 0);
    CHECK(sparsum_solve(s, b, x) == SPARSUM_BAD_INPUT);
    ++*(int *)calls;
    return iteration >= 2;
}

static void callback_and_preconditioner(void) {
    int calls = 0;
    make_grid(&a, 0, ROWS, 0, 0);
    make_side(&a, b);
    OK(s, sparsum_set_options(s, "method=iterative precond.coarse_enough=50 threads=1"));
    OK(s, sparsum_set_csr(s, ROWS, a.offsets, a.columns, a.values, 0));
    OK(s, sparsum_set_callback(s, cancel_second, &calls));
    CHECK(sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS) == SPARSUM_MISSED);
    CHECK(!strcmp(sparsum_status(s), "cancelled") && calls >= 2 && sparsum_iterations(s) == 2);
    OK(s, sparsum_set_callback(s, NULL, NULL));
    solves();

    double error = 0, size = 0;
    OK(s, sparsum_precondition(s, b, x, 0));
    for (int row = 0; row < ROWS; row++) error += pow(x[row] - exact(row), 2), size += pow(exact(row), 2);
    CHECK(error < 0.5 * size && error > 1e-10 * size);

    for (int row = 0; row < ROWS; row++) x[row] = 1;
    OK(s, sparsum_set_near_null_space(s, 1, x));
    solves();
}

int main(int count, char **words) {
    OK(s, sparsum_create(&s, "solver.tol=1e-11"));
    OK(s, sparsum_set_options(s, count > 1 ? words[1] : NULL));
    const unsigned layouts[] = {0, SPARSUM_INDEX64, SPARSUM_TRIPLETS, SPARSUM_INDEX64 | SPARSUM_TRIPLETS};
    for (int at = 0; at < 24; at++) form(at % 2, layouts[at / 2 % 4], at / 8 - 1);
    hermitian();
    many_sides();
    callback_and_preconditioner();
    sparsum_destroy(s);
}
