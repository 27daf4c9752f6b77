// Sparsum as one of Eigen's sparse solvers.
#ifndef SPARSUM_EIGEN_HPP
#define SPARSUM_EIGEN_HPP

#include <sparsum.hpp>

#include <Eigen/Sparse>

namespace sparsum {

// With Eigen::Lower or Eigen::Upper as UpLo, it reads that triangle of a self-adjoint matrix. As with Eigen's own
// solvers, info() tells of a failure. The setup runs in the first solve, so ask after solving too.
template <class MatrixType_, int UpLo = Eigen::Lower | Eigen::Upper>
class EigenSolver : public Eigen::SparseSolverBase<EigenSolver<MatrixType_, UpLo>> {
    using Base = Eigen::SparseSolverBase<EigenSolver>;

  public:
    using MatrixType = MatrixType_;
    using Scalar = typename MatrixType::Scalar;
    using RealScalar = typename MatrixType::RealScalar;
    using StorageIndex = typename MatrixType::StorageIndex;
    using Vectors = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
    enum { ColsAtCompileTime = MatrixType::ColsAtCompileTime, MaxColsAtCompileTime = MatrixType::MaxColsAtCompileTime };
    using Base::_solve_impl;

    // Options that are refused throw.
    explicit EigenSolver(const std::string &options = "") : solver_(options) {}
    template <class Derived> explicit EigenSolver(const Eigen::SparseMatrixBase<Derived> &a) { compute(a); }

    // The method depends on the values, so all is left to factorize.
    template <class Derived> EigenSolver &analyzePattern(const Eigen::SparseMatrixBase<Derived> &a) {
        rows_ = a.rows();
        return *this;
    }

    // A matrix with the pattern of the one before is an update.
    template <class Derived> EigenSolver &factorize(const Eigen::SparseMatrixBase<Derived> &a) {
        Eigen::SparseMatrix<Scalar, Eigen::RowMajor, StorageIndex> by_rows;
        unsigned flags = type_flags<Scalar, StorageIndex>();
        if constexpr (UpLo == (Eigen::Lower | Eigen::Upper)) {
            by_rows = a.derived();
        } else {
            by_rows = a.derived().template triangularView<UpLo>();
            flags |= SPARSUM_HERMITIAN;
        }
        by_rows.makeCompressed();
        rows_ = a.rows();
        this->m_isInitialized = true;
        if (a.rows() != a.cols()) {
            refuse("the matrix is not square");
        } else {
            note(sparsum_set_matrix(solver_.handle(), rows_, by_rows.nonZeros(), by_rows.outerIndexPtr(),
                                    by_rows.innerIndexPtr(), by_rows.valuePtr(), 0, flags));
        }
        has_matrix_ = info_ == Eigen::Success;
        return *this;
    }

    template <class Derived> EigenSolver &compute(const Eigen::SparseMatrixBase<Derived> &a) { return factorize(a); }

    template <class Known, class Guess> Vectors solveWithGuess(const Eigen::MatrixBase<Known> &b, const Guess &guess) const {
        return solved(b, guess, 0);
    }

    template <class Known, class Unknown> void _solve_impl(const Eigen::MatrixBase<Known> &b, Eigen::MatrixBase<Unknown> &x) const {
        x = solved(b, Vectors::Zero(b.rows(), b.cols()), SPARSUM_NO_GUESS);
    }

    Eigen::ComputationInfo info() const { return info_; }
    const std::string &lastErrorMessage() const { return message_; }
    Eigen::Index rows() const { return rows_; }
    Eigen::Index cols() const { return rows_; }
    Eigen::Index iterations() const { return solver_.iterations(); }
    RealScalar error() const { return solver_.residual(); }

    // For options, coordinates and the report.
    Solver<Scalar> &solver() { return solver_; }

  private:
    Vectors solved(const Vectors &b, Vectors x, unsigned flags) const {
        // Else the matrix before would answer, and hide the failure.
        if (!has_matrix_) return x;
        if (b.rows() != rows_ || x.rows() != rows_ || x.cols() != b.cols()) {
            refuse("the size of a vector does not fit the matrix");
        } else {
            note(sparsum_solve_many(solver_.handle(), static_cast<int>(b.cols()), b.data(), x.data(), flags));
        }
        return x;
    }

    void refuse(const char *message) const {
        info_ = Eigen::InvalidInput;
        message_ = message;
    }

    void note(int code) const {
        const std::string status = sparsum_status(solver_.handle());
        message_ = sparsum_message(solver_.handle());
        info_ = code == SPARSUM_OK                                ? Eigen::Success
                : code == SPARSUM_MISSED                          ? Eigen::NoConvergence
                : status == "bad_input" || status == "bad_option" ? Eigen::InvalidInput
                                                                  : Eigen::NumericalIssue;
    }

    Solver<Scalar> solver_;
    Eigen::Index rows_ = 0;
    bool has_matrix_ = false;
    mutable Eigen::ComputationInfo info_ = Eigen::InvalidInput;
    mutable std::string message_ = "no matrix has been set";
};

} // namespace sparsum

#endif
