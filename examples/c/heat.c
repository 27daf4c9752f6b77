/* Heat in a square plate with cold edges, by implicit steps that grow longer. */
#include <sparsum.h>
#include <stdio.h>

enum { SIDE = 40, ROWS = SIDE * SIDE };
static int32_t offsets[ROWS + 1], columns[5 * ROWS];
static double values[5 * ROWS], old[ROWS], heat[ROWS];

/* The identity plus dt times the five-point Laplacian. */
static void assemble(double dt) {
    const double coupling = dt * (SIDE + 1) * (SIDE + 1);
    int32_t at = 0;
    for (int row = 0; row < ROWS; row++) {
        const int beside[] = {row - SIDE, row % SIDE ? row - 1 : -1, row, (row + 1) % SIDE ? row + 1 : -1, row + SIDE};
        for (int k = 0; k < 5; k++) {
            if (beside[k] < 0 || beside[k] >= ROWS) continue;
            columns[at] = beside[k];
            values[at++] = beside[k] == row ? 1 + 4 * coupling : -coupling;
        }
        offsets[row + 1] = at;
    }
}

int main(void) {
    sparsum_solver *solver;
    int code = sparsum_create(&solver, "tol=1e-10");
    for (int row = 0; row < ROWS; row++) heat[row] = 1;

    for (int step = 1; step <= 10 && !code; step++) {
        assemble(0.001 * step);
        code = step == 1 ? sparsum_set_csr(solver, ROWS, offsets, columns, values, 0) : sparsum_set_values(solver, values);
        for (int row = 0; row < ROWS; row++) old[row] = heat[row];
        if (!code) code = sparsum_solve(solver, old, heat);
    }

    if (code) fprintf(stderr, "%s\n", sparsum_message(solver));
    else printf("%.8f at the centre\n", heat[ROWS / 2 + SIDE / 2]);
    sparsum_destroy(solver);
    return code;
}
