/* A matrix to solve, and checks that do not rely on the solver's own word. */
#include <math.h>
#include <sparsum.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define EXPECT(solver, call, code, words)                                                          \
    (((call) == (code) && strstr(sparsum_message(solver), words))                                  \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #call, sparsum_message(solver)), exit(1)))
#define OK(solver, call) EXPECT(solver, call, SPARSUM_OK, "")

#ifndef SIDE
#define SIDE 30
#endif
enum { ROWS = SIDE * SIDE };

typedef struct {
    int32_t rows, entries, offsets[ROWS + 1], columns[5 * ROWS];
    double values[5 * ROWS];
} Grid;

/* Some rows of diffusion on a square, with a wind that makes it nonsymmetric. The diagonal comes first. */
static inline void make_grid(Grid *a, int first, int end, double shift, double wind) {
    a->rows = end - first, a->entries = a->offsets[0] = 0;
    for (int row = first; row < end; row++) {
        const int beside[] = {row, row - SIDE, row % SIDE ? row - 1 : -1, (row + 1) % SIDE ? row + 1 : -1, row + SIDE};
        for (int k = 0; k < 5; k++) {
            if (beside[k] < 0 || beside[k] >= ROWS) continue;
            a->columns[a->entries] = beside[k];
            a->values[a->entries++] = k == 0 ? 4 + shift + wind : k == 2 ? -1 - wind : -1;
        }
        a->offsets[row - first + 1] = a->entries;
    }
}

static inline double exact(int row) { return 1 + sin(0.37 * row); }

/* The rows of A times the exact solution. */
static inline void make_side(const Grid *a, double *b) {
    for (int row = 0; row < a->rows; row++) {
        b[row] = 0;
        for (int at = a->offsets[row]; at < a->offsets[row + 1]; at++) b[row] += a->values[at] * exact(a->columns[at]);
    }
}

static inline int is_exact(const double *x, int first, int end, double factor) {
    for (int row = first; row < end; row++)
        if (!(fabs(x[row - first] - factor * exact(row)) < 1e-6)) return 0;
    return 1;
}
