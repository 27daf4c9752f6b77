// The two C++ classes, against Eigen's own LU.
#include <sparsum_eigen.hpp>

#include <array>
#include <vector>

#include "support.h"

template <class Work> int code_of(Work work) {
    try {
        work();
    } catch (const sparsum::Error &error) {
        return error.code;
    }
    return SPARSUM_OK;
}

static void containers() {
    CHECK(code_of([] { sparsum::Solver<>("no.such=1"); }) == SPARSUM_BAD_INPUT);
    sparsum::Solver<> first;
    first.set_csr(std::vector<long>{0, 2, 3}, std::vector<long>{0, 1, 1}, std::array{2.0, 1.0, 4.0});
    sparsum::Solver<> solver = std::move(first);
    std::vector<double> b{4, 8, 2, 0}, x(4), odd(3);
    solver.solve(b, x);
    CHECK(fabs(x[0] - 1) + fabs(x[1] - 2) + fabs(x[2] - 1) + fabs(x[3]) < 1e-12);
    CHECK(code_of([&] { solver.solve(odd, odd); }) == SPARSUM_BAD_INPUT);
    CHECK(code_of([&] { solver.set_values(b); }) == SPARSUM_BAD_INPUT);
    solver.set_triplets(2, std::array{1, 2}, std::array{1, 2}, std::array{1.0, 1.0}, 1);
    solver.set_values(std::array{4.0, 2.0});
    solver.solve(b, x);
    CHECK(fabs(x[0] - 1) + fabs(x[1] - 4) < 1e-12 && solver.residual() < 1e-12);
}

template <class Scalar, int Order> void like_eigen(Scalar above) {
    using Matrix = Eigen::SparseMatrix<Scalar, Order>;
    const int rows = 300;
    Matrix a(rows, rows);
    for (int row = 0; row < rows; row++) {
        a.insert(row, row) = 3;
        a.insert(row, (row + 7) % rows) = above;
    }
    using Vectors = typename sparsum::EigenSolver<Matrix>::Vectors;
    const Vectors b = Vectors::Random(rows, 3);
    const Vectors expected = Eigen::SparseLU<Eigen::SparseMatrix<Scalar>>(a).solve(b);

    sparsum::EigenSolver<Matrix> solver(a);
    Vectors x = solver.solve(b);
    CHECK(solver.info() == Eigen::Success && x.isApprox(expected, 1e-7));
    CHECK(solver.solveWithGuess(b, expected).isApprox(expected) && solver.iterations() == 0);
    const Eigen::SparseMatrix<Scalar> sides = b.sparseView(), solutions = solver.solve(sides);
    CHECK(Vectors(solutions).isApprox(expected, 1e-7));

    x = solver.compute(Matrix(rows, rows + 1)).solve(b);
    CHECK(solver.info() == Eigen::InvalidInput);
    x = solver.analyzePattern(a).factorize(Matrix(a * Scalar(0))).solve(b);
    CHECK(solver.info() != Eigen::Success && !solver.lastErrorMessage().empty());
}

int main() {
    containers();
    like_eigen<double, Eigen::ColMajor>(-1);
    like_eigen<std::complex<double>, Eigen::RowMajor>({1, 2});
}
