// Sparsum for C++17: a solver that frees itself, takes containers, and throws. sparsum.h describes each call.
#ifndef SPARSUM_HPP
#define SPARSUM_HPP

#include <sparsum.h>

#include <complex>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace sparsum {

// Any code but SPARSUM_OK. After SPARSUM_MISSED, x is the best iterate.
struct Error : std::runtime_error {
    int code;
    Error(int code, const std::string &message) : std::runtime_error(message), code(code) {}
};

// The flags that describe arrays of these types.
template <class Scalar, class Index> constexpr unsigned type_flags() {
    static_assert(std::is_same_v<Scalar, double> || std::is_same_v<Scalar, std::complex<double>>,
                  "values are double or std::complex<double>");
    static_assert(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                  "indices are integers of 32 or 64 bits");
    return (sizeof(Index) == 8 ? SPARSUM_INDEX64 : 0u) | (std::is_same_v<Scalar, double> ? 0u : SPARSUM_COMPLEX);
}

// Arrays are anything contiguous with std::data and std::size.
template <class Scalar = double> class Solver {
  public:
    explicit Solver(const std::string &options = "") {
        sparsum_solver *made = nullptr;
        int code = sparsum_create(&made, options.c_str());
        handle_.reset(made);
        check(code);
    }

    void set_options(const std::string &options) { check(sparsum_set_options(handle(), options.c_str())); }

    // Compressed rows, with indices from `base`. `flags` may name a triangle, or SPARSUM_BORROW.
    template <class Offsets, class Columns, class Values>
    void set_csr(const Offsets &offsets, const Columns &columns, const Values &values, int base = 0, unsigned flags = 0) {
        set(length(offsets) - 1, offsets, columns, values, base, flags);
    }

    template <class Rows, class Columns, class Values>
    void set_triplets(int64_t size, const Rows &rows, const Columns &columns, const Values &values, int base = 0, unsigned flags = 0) {
        require(length(rows) == length(values), "the rows and the values differ in length");
        set(size, rows, columns, values, base, flags | SPARSUM_TRIPLETS);
    }

    template <class Values> void set_values(const Values &values) {
        require(rows_ < 0 || length(values) == entries_, "the values are not as many as the matrix has");
        check(sparsum_set_values(handle(), scalars(values)));
    }

    // One point after another.
    template <class Values> void set_coordinates(int dimensions, const Values &coordinates) {
        require(dimensions > 0 && length(coordinates) % dimensions == 0, "the coordinates are not those of whole points");
        check(sparsum_set_coordinates(handle(), length(coordinates) / dimensions, dimensions, std::data(coordinates)));
    }

    // One vector after another, here and in solve.
    template <class Values> void set_near_null_space(const Values &vectors) {
        check(sparsum_set_near_null_space(handle(), count(vectors), scalars(vectors)));
    }

    // x holds the guess.
    template <class Known, class Unknown> void solve(const Known &b, Unknown &&x, unsigned flags = 0) {
        require(length(x) == length(b), "x and b differ in length");
        check(sparsum_solve_many(handle(), count(b), scalars(b), static_cast<Scalar *>(std::data(x)), flags));
    }

    template <class Known, class Unknown> void precondition(const Known &r, Unknown &&z) {
        require(count(r) == 1 && length(z) == length(r), "r and z must be one vector each");
        check(sparsum_precondition(handle(), scalars(r), static_cast<Scalar *>(std::data(z)), 0));
    }

    int iterations() const { return sparsum_iterations(handle()); }
    double residual() const { return sparsum_residual(handle()); }
    std::string report() const { return sparsum_report(handle()); }
    std::string summary() const { return sparsum_summary(handle()); }

    // For the other calls of sparsum.h, whose codes `check` turns into exceptions.
    sparsum_solver *handle() const { return handle_.get(); }
    void check(int code) const {
        if (code != SPARSUM_OK) throw Error(code, sparsum_message(handle()));
    }

  private:
    template <class Array> static int64_t length(const Array &array) { return static_cast<int64_t>(std::size(array)); }
    template <class Array> static const Scalar *scalars(const Array &array) { return std::data(array); }
    static void require(bool holds, const char *message) {
        if (!holds) throw Error(SPARSUM_BAD_INPUT, message);
    }

    template <class Array> int count(const Array &vectors) const {
        if (rows_ <= 0) return 1;
        require(length(vectors) % rows_ == 0, "the length of a vector is not the number of rows");
        return static_cast<int>(length(vectors) / rows_);
    }

    template <class First, class Columns, class Values>
    void set(int64_t rows, const First &first, const Columns &columns, const Values &values, int base, unsigned flags) {
        using Index = std::decay_t<decltype(*std::data(columns))>;
        const Index *starts = std::data(first);
        require(length(columns) == length(values), "the columns and the values differ in length");
        check(sparsum_set_matrix(handle(), rows, length(values), starts, std::data(columns), scalars(values), base,
                                 flags | type_flags<Scalar, Index>()));
        rows_ = rows;
        entries_ = length(values);
    }

    std::unique_ptr<sparsum_solver, void (*)(sparsum_solver *)> handle_{nullptr, sparsum_destroy};
    int64_t rows_ = -1, entries_ = 0;
};

} // namespace sparsum

#endif
