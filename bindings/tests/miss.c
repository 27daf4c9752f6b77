/* A solve that misses, under the options in the argument. It prints the report. */
#include "support.h"

int main(int count, char **words) {
    static Grid a;
    static double b[ROWS], x[ROWS] = {1, 2, 3};
    sparsum_solver *s;
    OK(s, sparsum_create(&s, count > 1 ? words[1] : NULL));
    make_grid(&a, 0, ROWS, 0, 0);
    make_side(&a, b);
    OK(s, sparsum_set_csr(s, ROWS, a.offsets, a.columns, a.values, 0));
    EXPECT(s, sparsum_solve(s, b, x), SPARSUM_MISSED, "replay.sh");
    puts(sparsum_report(s));
    sparsum_destroy(s);
}
