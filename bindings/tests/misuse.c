/* A fault gets a code and a message, and leaves the handle as it was. */
#include "support.h"

#define REFUSED(call, words) EXPECT(s, call, SPARSUM_BAD_INPUT, words)

static sparsum_solver *s;
static Grid a, bad;
static double b[ROWS], x[ROWS];

static int set(const Grid *grid, int base) { return sparsum_set_csr(s, ROWS, grid->offsets, grid->columns, grid->values, base); }

int main(void) {
    CHECK(sparsum_create(NULL, NULL) == SPARSUM_BAD_INPUT && sparsum_solve(NULL, b, x) == SPARSUM_BAD_INPUT);
    CHECK(strstr(sparsum_message(NULL), "NULL") && sparsum_iterations(NULL) == -1);
    sparsum_destroy(NULL);

    REFUSED(sparsum_create(&s, "solver.toll=1"), "solver.toll");
    REFUSED(sparsum_set_options(s, "tol = 1"), "KEY=VALUE");
    REFUSED(sparsum_set_options(s, "backend=tpu"), "tpu");
    REFUSED(sparsum_solve(s, b, x), "no matrix");
    REFUSED(sparsum_set_values(s, b), "no matrix");
    REFUSED(sparsum_precondition(s, b, x, 0), "no matrix");
    REFUSED(sparsum_set_near_null_space(s, 1, b), "no matrix");
    CHECK(!strcmp(sparsum_report(s), "{}"));

    make_grid(&a, 0, ROWS, 0, 1);
    make_side(&a, b);
    OK(s, set(&a, 0));
    OK(s, sparsum_solve(s, b, x));

    REFUSED(sparsum_set_communicator(s, 0), "before the matrix");
    REFUSED(sparsum_set_csr(s, ROWS, NULL, a.columns, a.values, 0), "NULL");
    REFUSED(sparsum_set_csr(s, ROWS, a.offsets, NULL, a.values, 0), "NULL");
    REFUSED(sparsum_set_csr(s, ROWS, a.offsets, a.columns, NULL, 0), "NULL");
    REFUSED(sparsum_set_csr(s, -3, a.offsets, a.columns, a.values, 0), "-3");
    REFUSED(sparsum_set_csr(s, 0, a.offsets, a.columns, a.values, 0), "no rows");
    REFUSED(set(&a, 1), "first offset");
    REFUSED(set(&a, 2), "0 or 1");
    REFUSED(sparsum_set_matrix(s, ROWS, 7, a.offsets, a.columns, a.values, 0, 0), "not 7");
    REFUSED(sparsum_set_matrix(s, ROWS, -1, a.offsets, a.columns, a.values, 0, SPARSUM_NO_GUESS), "flags");
    REFUSED(sparsum_set_matrix(s, ROWS, -1, a.offsets, a.columns, a.values, 0, SPARSUM_SYMMETRIC), "triangle");
    bad = a, bad.columns[17] = ROWS;
    REFUSED(set(&bad, 0), "outside");
    bad = a, bad.columns[17] = -5;
    REFUSED(set(&bad, 0), "outside");
    bad = a, bad.offsets[9] = 1 << 30;
    REFUSED(set(&bad, 0), "out of order");
    bad = a, bad.values[0] = NAN;
    REFUSED(sparsum_set_values(s, bad.values), "NaN");
    REFUSED(sparsum_set_values(s, NULL), "NULL");
    REFUSED(sparsum_set_coordinates(s, ROWS, 4, b), "2 or 3");
    REFUSED(sparsum_set_near_null_space(s, -1, b), "-1");
    REFUSED(sparsum_solve(s, NULL, x), "NULL");
    REFUSED(sparsum_solve(s, b, NULL), "NULL");
    REFUSED(sparsum_solve_many(s, 0, b, x, 0), "right-hand sides");
    x[3] = INFINITY;
    REFUSED(sparsum_solve(s, x, x), "inf");

    OK(s, sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS));
    CHECK(is_exact(x, 0, ROWS, 1) && !*sparsum_message(s));
    sparsum_destroy(s);
}
