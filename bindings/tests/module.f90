! The Fortran module on the ranks of a communicator: wide indices, complex values, sections and refusals.
module watching
    use, intrinsic :: iso_c_binding
    implicit none
contains
    integer(c_int) function count_calls(data, column, iteration, residual) bind(c)
        type(c_ptr), value :: data
        integer(c_int), value :: column, iteration
        real(c_double), value :: residual
        integer, pointer :: calls
        call c_f_pointer(data, calls)
        if (column == 1 .and. iteration > 0 .and. residual >= 0) calls = calls + 1
        count_calls = 0
    end function
end module

program checks
    use mpi_f08
    use sparsum
    use watching
    implicit none
    integer(c_int64_t), parameter :: own = 200
    integer(c_int64_t) :: row, first, rows(2 * own), columns(2 * own)
    complex(c_double_complex) :: values(2 * own), b(own, 2), x(2 * own, 2), exact(own)
    real(c_double) :: reals(own)
    integer :: rank, ranks, stat
    integer, target :: calls = 0
    type(sparsum_solver) :: solver

    call mpi_init()
    call mpi_comm_rank(MPI_COMM_WORLD, rank)
    call mpi_comm_size(MPI_COMM_WORLD, ranks)
    first = rank * own
    ! Each unknown is tied to the next one, round a ring.
    rows = [(row, row, row=1, own)]
    columns = [(first + row, mod(first + row, ranks * own) + 1, row=1, own)]
    values = [((3, 1), (-1, 0), row=1, own)]
    exact = columns(1::2)
    b(:, 1) = values(1::2) * exact + values(2::2) * columns(2::2)
    b(:, 2) = (0, 2) * b(:, 1)

    call solver%solve(b, b, stat=stat)
    if (stat /= SPARSUM_BAD_INPUT) error stop "a solver that was not created"
    call solver%create("tol=1e-12")
    call solver%set_communicator(MPI_COMM_WORLD%mpi_val)
    call solver%set_matrix(own, rows, columns(2:), values, SPARSUM_TRIPLETS, stat)
    if (stat /= SPARSUM_BAD_INPUT .or. index(solver%message(), "differ in length") == 0) error stop "short columns"
    call solver%set_matrix(own, rows, columns, values, SPARSUM_TRIPLETS)
    call solver%set_callback(count_calls, c_loc(calls))

    x = 0
    call solver%solve(b, x(1::2, :))
    if (maxval(abs(x(1::2, 1) - exact)) > 1e-7 .or. maxval(abs(x(1::2, 2) - (0, 2) * exact)) > 1e-7) error stop "x"
    if (maxval(abs(x(2::2, :))) > 0) error stop "the gaps of a section"
    if (calls == 0 .or. solver%iterations() < 1 .or. solver%residual() > 1e-12) error stop "the callback"
    if (index(solver%report(), '"converged"') == 0) error stop "the report"

    call solver%solve(reals, reals, stat=stat)
    if (stat /= SPARSUM_BAD_INPUT .or. index(solver%message(), "complex") == 0) error stop "a real vector"
    call solver%solve(b(:, 1), x(:own + rank, 1), stat=stat)
    if (ranks > 1 .and. stat /= SPARSUM_BAD_INPUT) error stop "a long vector on one rank"

    call solver%set_values(2 * values)
    call solver%solve(b(:, 1), x(:own, 1), SPARSUM_NO_GUESS)
    if (maxval(abs(2 * x(:own, 1) - exact)) > 1e-7) error stop "new values"
    call solver%destroy()
    call mpi_finalize()
end program
