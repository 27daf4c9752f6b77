/* Unequal shares of the rows on a communicator that is not the world's. With three ranks, one has none. */
#include <mpi.h>

#include "support.h"

int main(int count, char **words) {
    static Grid a;
    static double b[ROWS], x[ROWS];
    int rank, ranks;
    MPI_Comm reversed;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_rank(reversed, &rank);
    MPI_Comm_size(reversed, &ranks);
    const int starts[] = {0, 317, 317}, first = starts[rank], end = rank + 1 < ranks ? starts[rank + 1] : ROWS;

    sparsum_solver *s;
    OK(s, sparsum_create(&s, "tol=1e-11 precond.coarse_enough=50"));
    OK(s, sparsum_set_mpi_comm(s, reversed));
    for (int step = 0; step < 8; step++) {
        make_grid(&a, first, end, 0.1 * (step / 2), 0);
        make_side(&a, b);
        if (step % 4 == 0) OK(s, sparsum_set_csr(s, a.rows, a.offsets, a.columns, a.values, 0));
        if (step % 4 == 2) OK(s, sparsum_set_values(s, a.values));
        OK(s, sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS));
        CHECK(is_exact(x, first, end, 1));
    }

    /* The fault of one rank is that of all, and none hangs. */
    EXPECT(s, sparsum_solve(s, rank ? b : NULL, x), SPARSUM_BAD_INPUT, "NULL");
    if (rank == 0) a.values[5] = NAN, a.columns[5] = ROWS;
    EXPECT(s, sparsum_set_values(s, a.values), SPARSUM_BAD_INPUT, "NaN");
    EXPECT(s, sparsum_set_csr(s, a.rows, a.offsets, a.columns, a.values, 0), SPARSUM_BAD_INPUT, "outside");
    OK(s, sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS));
    CHECK(is_exact(x, first, end, 1));

    OK(s, sparsum_set_options(s, "max_iter=1 solver.type=cg"));
    CHECK(sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS) == SPARSUM_MISSED);
    sparsum_destroy(s);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
}
