/*
 * Sparsum: sparse linear systems on the CPU or the GPU. Generated from bindings/c/src/lib.rs.
 *
 * A call returns SPARSUM_OK or another code, and then sparsum_message says why. After any fault the
 * handle stays usable, with the matrix that it had. Nothing is printed. One handle serves one thread
 * at a time. Values are doubles, or pairs of them under SPARSUM_COMPLEX. Messages about values count
 * rows from 1. With a communicator, all ranks make the same calls, and get the same codes.
 */

#ifndef SPARSUM_H
#define SPARSUM_H

#include <stdint.h>

/**
 * Done; after a solve, the residual has been recomputed and meets the tolerance.
 */
#define SPARSUM_OK 0

/**
 * The solve ran, but missed the tolerance or was cancelled. x is the best iterate.
 */
#define SPARSUM_MISSED 1

/**
 * A bad argument, option or value, or a call out of order.
 */
#define SPARSUM_BAD_INPUT 2

/**
 * The machine cannot: no GPU, or too little memory.
 */
#define SPARSUM_MACHINE 3

/**
 * Of a matrix: its indices are int64_t, not int32_t.
 */
#define SPARSUM_INDEX64 1

/**
 * Of a matrix: its values, and all vectors, are complex.
 */
#define SPARSUM_COMPLEX 2

/**
 * Of a matrix: the first array has the row of each entry, not the offset of each row.
 */
#define SPARSUM_TRIPLETS 4

/**
 * Of a matrix: either triangle is given, and the other is its transpose.
 */
#define SPARSUM_SYMMETRIC 8

/**
 * Of a matrix: either triangle is given, and the other is its conjugate transpose.
 */
#define SPARSUM_HERMITIAN 16

/**
 * Of a matrix: its arrays may be read in place. They must then stay as they are until another matrix is
 * set, and the values until new ones are.
 */
#define SPARSUM_BORROW 32

/**
 * Of a matrix or of vectors: the pointers are to the memory of the GPU.
 */
#define SPARSUM_DEVICE 64

/**
 * Of a solve: x holds no guess.
 */
#define SPARSUM_NO_GUESS 128

/**
 * Of a solve: it is with the transpose.
 */
#define SPARSUM_TRANSPOSE 256

/**
 * Of a solve: it is with the conjugate transpose.
 */
#define SPARSUM_ADJOINT 512

/**
 * A solver, with its options, its matrix and its last report.
 */
typedef struct sparsum_solver sparsum_solver;

/**
 * Hears of each iteration, on the caller's thread: the right-hand side from 0, the iterations on it so far,
 * and the estimate of the relative residual. Any result but 0 cancels the solve.
 */
typedef int (*sparsum_callback)(void *data, int column, int iteration, double residual);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Makes a solver. `options` is NULL, or words as for sparsum_set_options. If they are refused, there is a
 * solver all the same, with none of them, to ask for the message and to destroy.
 *
 * `solver` points to room for a handle.
 */
int sparsum_create(sparsum_solver **solver,
                   const char *options);

/**
 * Frees a solver, with its threads and its memory on the host and the GPU. NULL is allowed.
 *
 * The handle must not be used again. With a communicator, this comes before MPI_Finalize.
 */
void sparsum_destroy(sparsum_solver *solver);

/**
 * Adds options: KEY=VALUE, apart by blanks. The keys are backend (auto, cpu, cuda), device, threads,
 * memory (bytes), method (auto, iterative, direct), tol, max_iter, block_size, expects_updates, linear and keeps_rows (true, false),
 * dump (a folder for systems that miss), and every parameter of `solve --list-parameters`. A value may stand
 * in double quotes. Any change but that of the tolerance makes the next solve set up anew.
 *
 * `options` is NULL or a string.
 */
int sparsum_set_options(sparsum_solver *solver,
                        const char *options);

/**
 * Spreads the rows over the ranks of a communicator, given as Fortran's integer, before any matrix is set. Each
 * rank then gives the next run of rows, with global columns, and the same rows of every vector.
 *
 * The communicator is one of the MPI that the library was built with. It is duplicated.
 */
int sparsum_set_communicator(sparsum_solver *solver,
                             int communicator);

/**
 * Names the cudaStream_t whose work must have ended before arrays on the GPU are read; at first, the legacy
 * default stream. Results are complete when a call returns.
 *
 * The stream lives for as long as such arrays are given.
 */
int sparsum_set_stream(sparsum_solver *solver,
                       void *stream);

/**
 * Sets the callback, or with NULL removes it. Either every rank has one or none has.
 *
 * The callback must return, and not jump or throw. Its calls on this solver are refused.
 */
int sparsum_set_callback(sparsum_solver *solver, sparsum_callback callback, void *data);

/**
 * Sets a real square matrix in compressed rows, which are copied. They may be unsorted and have duplicates,
 * which are summed. Indices count from `base`, 0 or 1. A matrix with the pattern of the one before is an update.
 *
 * There are rows + 1 offsets, and as many columns and values as those say.
 */
int sparsum_set_csr(sparsum_solver *solver,
                    int32_t rows,
                    const int32_t *offsets,
                    const int32_t *columns,
                    const double *values,
                    int base);

/**
 * The same for any kind of matrix, as `flags` describe it. For compressed rows, `entries` may be -1.
 *
 * On the GPU, compressed rows that are whole, sorted and free of duplicates stay there. Others are put in
 * order on the host.
 *
 * The arrays have those lengths, and the types and the place that the flags name.
 */
int sparsum_set_matrix(sparsum_solver *solver,
                       int64_t rows,
                       int64_t entries,
                       const void *offsets_or_rows,
                       const void *columns,
                       const void *values,
                       int base,
                       unsigned int flags);

/**
 * Takes new values in the same pattern. The next solve keeps what it can of the setup.
 *
 * They are as many as those of the matrix, in their order, of their type and in their kind of memory.
 */
int sparsum_set_values(sparsum_solver *solver,
                       const void *values);

/**
 * Gives the places of a solid's nodes or unknowns, from which its rigid-body modes are made. They are copied,
 * and replace any near-null space. No dimensions remove them.
 *
 * `coordinates` is on the host, with the 2 or 3 of one point after those of another.
 */
int sparsum_set_coordinates(sparsum_solver *solver,
                            int64_t points,
                            int dimensions,
                            const double *coordinates);

/**
 * Gives vectors that the matrix nearly annihilates, after the matrix. They are copied, and replace any
 * coordinates. A count of 0 removes them.
 *
 * `vectors` is on the host, with one whole vector after another.
 */
int sparsum_set_near_null_space(sparsum_solver *solver,
                                int count,
                                const void *vectors);

/**
 * Solves A x = b, from the guess in x. The first solve does the setup.
 *
 * Both are on the host, with a value for each row.
 */
int sparsum_solve(sparsum_solver *solver, const void *b, void *x);

/**
 * The same for `count` right-hand sides, and with `flags`. Factors take many at once under SPARSUM_NO_GUESS.
 *
 * Both hold one whole vector after another, where the flags say. They may be the same array.
 */
int sparsum_solve_many(sparsum_solver *solver,
                       int count,
                       const void *b,
                       void *x,
                       unsigned int flags);

/**
 * Applies the preconditioner of the next solve alone: z is about the inverse of A times r. Nothing judges
 * z. `flags` is 0 or SPARSUM_DEVICE. It is linear to single precision, or with the option linear=true to double.
 *
 * Both have a value for each row, where the flags say.
 */
int sparsum_precondition(sparsum_solver *solver,
                         const void *r,
                         void *z,
                         unsigned int flags);

/**
 * Why the last call did not return SPARSUM_OK, or an empty string.
 *
 * Like every string here, it belongs to the solver, and lasts until the next call that returns a code.
 */
const char *sparsum_message(const sparsum_solver *solver);

/**
 * The same in one word: "ok", the status of a solve that missed, "bad_option", "bad_input", "singular",
 * "breakdown", "out_of_memory" or "machine".
 *
 * See sparsum_message.
 */
const char *sparsum_status(const sparsum_solver *solver);

/**
 * The last solve's report, as `solve --json` prints it and with its "warnings"; "{}" before the first.
 *
 * See sparsum_message.
 */
const char *sparsum_report(const sparsum_solver *solver);

/**
 * The gist of that report in a few lines. After sparsum_precondition alone, it has the method and its reason.
 *
 * See sparsum_message.
 */
const char *sparsum_summary(const sparsum_solver *solver);

/**
 * The iterations of the last solve, over all its right-hand sides; -1 before the first.
 *
 * The handle is NULL or live.
 */
int sparsum_iterations(const sparsum_solver *solver);

/**
 * Its recomputed relative residual, of the worst right-hand side; -1 before the first.
 *
 * The handle is NULL or live.
 */
double sparsum_residual(const sparsum_solver *solver);

/**
 * The library's version, such as "0.1.0".
 */
const char *sparsum_version(void);

/**
 * The family of the MPI that it was built with: "Open MPI", "MPICH", or an empty string for none.
 */
const char *sparsum_mpi(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SPARSUM_H */

/* After mpi.h, there is sparsum_set_communicator for a C handle too. */
#if defined(MPI_VERSION) && !defined(sparsum_set_mpi_comm)
#define sparsum_set_mpi_comm(solver, comm) sparsum_set_communicator(solver, MPI_Comm_c2f(comm))
#endif
