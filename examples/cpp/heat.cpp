// Heat in a square plate with cold edges, by implicit steps that grow longer.
#include <sparsum_eigen.hpp>

#include <cstdio>
#include <vector>

using Matrix = Eigen::SparseMatrix<double>;

int main() {
    const int side = 40, rows = side * side;
    std::vector<Eigen::Triplet<double>> lower;
    for (int row = 0; row < rows; row++) {
        lower.emplace_back(row, row, 4);
        if (row % side) lower.emplace_back(row, row - 1, -1);
        if (row >= side) lower.emplace_back(row, row - side, -1);
    }
    Matrix laplacian(rows, rows), identity(rows, rows);
    laplacian.setFromTriplets(lower.begin(), lower.end());
    laplacian *= (side + 1) * (side + 1);
    identity.setIdentity();

    sparsum::EigenSolver<Matrix, Eigen::Lower> solver("tol=1e-10");
    Eigen::VectorXd heat = Eigen::VectorXd::Ones(rows);
    for (int step = 1; step <= 10; step++) {
        heat = solver.compute(Matrix(identity + 0.001 * step * laplacian)).solve(heat);
        if (solver.info() != Eigen::Success) {
            std::fprintf(stderr, "%s\n", solver.lastErrorMessage().c_str());
            return 1;
        }
    }
    std::printf("%.8f at the centre\n", heat[rows / 2 + side / 2]);
}
