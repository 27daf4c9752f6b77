! Sparsum for Fortran 2008: ordinary arrays, with indices from 1. sparsum.h describes each call.
!
! A call that fails stops the program with its message, unless it is given the argument `stat`.
module sparsum
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    private
    public :: sparsum_solver, sparsum_callback

    integer, parameter, public :: SPARSUM_OK = 0, SPARSUM_MISSED = 1, SPARSUM_BAD_INPUT = 2, SPARSUM_MACHINE = 3
    integer, parameter, public :: SPARSUM_TRIPLETS = 4, SPARSUM_SYMMETRIC = 8, SPARSUM_HERMITIAN = 16
    integer, parameter, public :: SPARSUM_NO_GUESS = 128, SPARSUM_TRANSPOSE = 256, SPARSUM_ADJOINT = 512
    integer, parameter :: INDEX64 = 1, COMPLEX_VALUES = 2

    ! Assignment does not copy a solver: both names then mean the same one.
    type :: sparsum_solver
        ! For the calls of sparsum.h that take pointers to the GPU.
        type(c_ptr) :: handle = c_null_ptr
        ! C sees no lengths and no types, so they are checked here.
        integer(c_int64_t), private :: rows = -1, entries = -1
        logical, private :: is_complex = .false.
        character(:), allocatable, private :: refusal
    contains
        procedure :: create, destroy, set_options, set_communicator, set_callback
        procedure :: set_coordinates, message, report, summary, iterations, residual
        procedure, private :: matrix_r4, matrix_r8, matrix_c4, matrix_c8, values_r, values_c, null_r, null_c
        procedure, private :: solve_r1, solve_r2, solve_c1, solve_c2, precondition_r, precondition_c
        generic :: set_matrix => matrix_r4, matrix_r8, matrix_c4, matrix_c8
        generic :: set_values => values_r, values_c
        generic :: set_near_null_space => null_r, null_c
        generic :: solve => solve_r1, solve_r2, solve_c1, solve_c2
        generic :: precondition => precondition_r, precondition_c
    end type

    abstract interface
        ! Columns count from 0. Any result but 0 cancels the solve.
        integer(c_int) function sparsum_callback(data, column, iteration, residual) bind(c)
            import
            type(c_ptr), value :: data
            integer(c_int), value :: column, iteration
            real(c_double), value :: residual
        end function
    end interface

    interface
        integer(c_int) function c_create(solver, options) bind(c, name="sparsum_create")
            import
            type(c_ptr), intent(out) :: solver
            character(kind=c_char), intent(in) :: options(*)
        end function
        subroutine c_destroy(solver) bind(c, name="sparsum_destroy")
            import
            type(c_ptr), value :: solver
        end subroutine
        integer(c_int) function c_set_options(solver, options) bind(c, name="sparsum_set_options")
            import
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: options(*)
        end function
        integer(c_int) function c_set_communicator(solver, communicator) bind(c, name="sparsum_set_communicator")
            import
            type(c_ptr), value :: solver
            integer(c_int), value :: communicator
        end function
        integer(c_int) function c_set_callback(solver, callback, data) bind(c, name="sparsum_set_callback")
            import
            type(c_ptr), value :: solver, data
            type(c_funptr), value :: callback
        end function
        integer(c_int) function c_set_matrix(solver, rows, entries, first, columns, values, base, flags) &
            bind(c, name="sparsum_set_matrix")
            import
            type(c_ptr), value :: solver, first, columns, values
            integer(c_int64_t), value :: rows, entries
            integer(c_int), value :: base, flags
        end function
        integer(c_int) function c_set_values(solver, values) bind(c, name="sparsum_set_values")
            import
            type(c_ptr), value :: solver, values
        end function
        integer(c_int) function c_set_coordinates(solver, points, dimensions, coordinates) &
            bind(c, name="sparsum_set_coordinates")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: points
            integer(c_int), value :: dimensions
            real(c_double), intent(in) :: coordinates(*)
        end function
        integer(c_int) function c_set_near_null_space(solver, count, vectors) bind(c, name="sparsum_set_near_null_space")
            import
            type(c_ptr), value :: solver, vectors
            integer(c_int), value :: count
        end function
        integer(c_int) function c_solve(solver, count, b, x, flags) bind(c, name="sparsum_solve_many")
            import
            type(c_ptr), value :: solver, b, x
            integer(c_int), value :: count, flags
        end function
        integer(c_int) function c_precondition(solver, r, z, flags) bind(c, name="sparsum_precondition")
            import
            type(c_ptr), value :: solver, r, z
            integer(c_int), value :: flags
        end function
        type(c_ptr) function c_message(solver) bind(c, name="sparsum_message")
            import
            type(c_ptr), value :: solver
        end function
        type(c_ptr) function c_report(solver) bind(c, name="sparsum_report")
            import
            type(c_ptr), value :: solver
        end function
        type(c_ptr) function c_summary(solver) bind(c, name="sparsum_summary")
            import
            type(c_ptr), value :: solver
        end function
        integer(c_int) function c_iterations(solver) bind(c, name="sparsum_iterations")
            import
            type(c_ptr), value :: solver
        end function
        real(c_double) function c_residual(solver) bind(c, name="sparsum_residual")
            import
            type(c_ptr), value :: solver
        end function
        integer(c_size_t) function c_length(string) bind(c, name="strlen")
            import
            type(c_ptr), value :: string
        end function
    end interface

    contains

    subroutine create(self, options, stat)
        class(sparsum_solver), intent(inout) :: self
        character(*), intent(in), optional :: options
        integer, intent(out), optional :: stat
        call self%destroy()
        call conclude(self, c_create(self%handle, c_null_char), stat)
        if (present(options)) call self%set_options(options, stat)
    end subroutine

    subroutine destroy(self)
        class(sparsum_solver), intent(inout) :: self
        call c_destroy(self%handle)
        self%handle = c_null_ptr
        self%rows = -1
        if (allocated(self%refusal)) deallocate (self%refusal)
    end subroutine

    subroutine set_options(self, options, stat)
        class(sparsum_solver), intent(inout) :: self
        character(*), intent(in) :: options
        integer, intent(out), optional :: stat
        call conclude(self, c_set_options(self%handle, options//c_null_char), stat)
    end subroutine

    ! With mpi_f08, give comm%mpi_val.
    subroutine set_communicator(self, communicator, stat)
        class(sparsum_solver), intent(inout) :: self
        integer, intent(in) :: communicator
        integer, intent(out), optional :: stat
        call conclude(self, c_set_communicator(self%handle, int(communicator, c_int)), stat)
    end subroutine

    ! Without a callback, it removes the one that there is.
    subroutine set_callback(self, callback, data, stat)
        class(sparsum_solver), intent(inout) :: self
        procedure(sparsum_callback), optional :: callback
        type(c_ptr), intent(in), optional :: data
        integer, intent(out), optional :: stat
        type(c_funptr) :: address
        type(c_ptr) :: given
        address = c_null_funptr
        given = c_null_ptr
        if (present(callback)) address = c_funloc(callback)
        if (present(data)) given = data
        call conclude(self, c_set_callback(self%handle, address, given), stat)
    end subroutine

    ! `first` has the offset of each row and one more, or under SPARSUM_TRIPLETS the row of each entry.
    subroutine matrix_r4(self, rows, first, columns, values, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows
        integer(c_int32_t), intent(in), contiguous, target :: first(:), columns(:)
        real(c_double), intent(in), contiguous, target :: values(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: last
        last = 0
        if (rows >= 0 .and. rows < size(first, kind=c_int64_t)) last = first(rows + 1)
        call matrix(self, int(rows, c_int64_t), last, [c_loc(first), c_loc(columns), c_loc(values)], &
                    [shape(first, c_int64_t), shape(columns, c_int64_t), shape(values, c_int64_t)], &
                    ior(or_zero(flags), 0), stat)
    end subroutine

    subroutine matrix_r8(self, rows, first, columns, values, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows
        integer(c_int64_t), intent(in), contiguous, target :: first(:), columns(:)
        real(c_double), intent(in), contiguous, target :: values(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: last
        last = 0
        if (rows >= 0 .and. rows < size(first, kind=c_int64_t)) last = first(rows + 1)
        call matrix(self, int(rows, c_int64_t), last, [c_loc(first), c_loc(columns), c_loc(values)], &
                    [shape(first, c_int64_t), shape(columns, c_int64_t), shape(values, c_int64_t)], &
                    ior(or_zero(flags), INDEX64), stat)
    end subroutine

    subroutine matrix_c4(self, rows, first, columns, values, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows
        integer(c_int32_t), intent(in), contiguous, target :: first(:), columns(:)
        complex(c_double_complex), intent(in), contiguous, target :: values(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: last
        last = 0
        if (rows >= 0 .and. rows < size(first, kind=c_int64_t)) last = first(rows + 1)
        call matrix(self, int(rows, c_int64_t), last, [c_loc(first), c_loc(columns), c_loc(values)], &
                    [shape(first, c_int64_t), shape(columns, c_int64_t), shape(values, c_int64_t)], &
                    ior(or_zero(flags), COMPLEX_VALUES), stat)
    end subroutine

    subroutine matrix_c8(self, rows, first, columns, values, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows
        integer(c_int64_t), intent(in), contiguous, target :: first(:), columns(:)
        complex(c_double_complex), intent(in), contiguous, target :: values(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: last
        last = 0
        if (rows >= 0 .and. rows < size(first, kind=c_int64_t)) last = first(rows + 1)
        call matrix(self, int(rows, c_int64_t), last, [c_loc(first), c_loc(columns), c_loc(values)], &
                    [shape(first, c_int64_t), shape(columns, c_int64_t), shape(values, c_int64_t)], &
                    ior(or_zero(flags), INDEX64 + COMPLEX_VALUES), stat)
    end subroutine

    subroutine matrix(self, rows, last_offset, arrays, lengths, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows, last_offset, lengths(3)
        type(c_ptr), intent(in) :: arrays(3)
        integer, intent(in) :: flags
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: entries
        integer(c_int) :: code
        character(:), allocatable :: fault
        fault = ""
        if (iand(flags, SPARSUM_TRIPLETS) /= 0) then
            entries = lengths(3)
            if (any(lengths /= entries)) fault = "the rows, columns and values of triplets differ in length"
        else
            entries = last_offset - 1
            if (any(lengths(2:) < entries)) fault = "the offsets count more entries than there are columns or values"
            if (lengths(1) <= rows) fault = "there must be an offset for each row, and one more"
        end if
        code = c_set_matrix(self%handle, merge(rows, -1_c_int64_t, fault == ""), entries, &
                            arrays(1), arrays(2), arrays(3), 1, flags)
        if (code == SPARSUM_OK) then
            self%rows = rows
            self%entries = entries
            self%is_complex = iand(flags, COMPLEX_VALUES) /= 0
        end if
        call conclude(self, code, stat, fault)
    end subroutine

    subroutine values_r(self, values, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in), contiguous, target :: values(:)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .false., size(values, kind=c_int64_t) >= self%entries)
        call conclude(self, c_set_values(self%handle, unless(fault, c_loc(values))), stat, fault)
    end subroutine

    subroutine values_c(self, values, stat)
        class(sparsum_solver), intent(inout) :: self
        complex(c_double_complex), intent(in), contiguous, target :: values(:)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .true., size(values, kind=c_int64_t) >= self%entries)
        call conclude(self, c_set_values(self%handle, unless(fault, c_loc(values))), stat, fault)
    end subroutine

    ! A column for each point.
    subroutine set_coordinates(self, coordinates, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in) :: coordinates(:, :)
        integer, intent(out), optional :: stat
        call conclude(self, c_set_coordinates(self%handle, size(coordinates, 2, c_int64_t), size(coordinates, 1), &
                                              coordinates), stat)
    end subroutine

    subroutine null_r(self, vectors, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in), contiguous, target :: vectors(:, :)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .false., size(vectors, 1) == self%rows)
        call conclude(self, c_set_near_null_space(self%handle, size(vectors, 2), unless(fault, c_loc(vectors))), stat, fault)
    end subroutine

    subroutine null_c(self, vectors, stat)
        class(sparsum_solver), intent(inout) :: self
        complex(c_double_complex), intent(in), contiguous, target :: vectors(:, :)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .true., size(vectors, 1) == self%rows)
        call conclude(self, c_set_near_null_space(self%handle, size(vectors, 2), unless(fault, c_loc(vectors))), stat, fault)
    end subroutine

    subroutine solve_r1(self, b, x, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in), contiguous, target :: b(:)
        real(c_double), intent(inout), contiguous, target :: x(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .false., size(b, 1) == self%rows .and. all(shape(x) == shape(b)))
        call conclude(self, c_solve(self%handle, 1, unless(fault, c_loc(b)), c_loc(x), or_zero(flags)), stat, fault)
    end subroutine

    subroutine solve_r2(self, b, x, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in), contiguous, target :: b(:, :)
        real(c_double), intent(inout), contiguous, target :: x(:, :)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .false., size(b, 1) == self%rows .and. all(shape(x) == shape(b)))
        call conclude(self, c_solve(self%handle, size(b, 2), unless(fault, c_loc(b)), c_loc(x), or_zero(flags)), stat, fault)
    end subroutine

    subroutine solve_c1(self, b, x, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        complex(c_double_complex), intent(in), contiguous, target :: b(:)
        complex(c_double_complex), intent(inout), contiguous, target :: x(:)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .true., size(b, 1) == self%rows .and. all(shape(x) == shape(b)))
        call conclude(self, c_solve(self%handle, 1, unless(fault, c_loc(b)), c_loc(x), or_zero(flags)), stat, fault)
    end subroutine

    subroutine solve_c2(self, b, x, flags, stat)
        class(sparsum_solver), intent(inout) :: self
        complex(c_double_complex), intent(in), contiguous, target :: b(:, :)
        complex(c_double_complex), intent(inout), contiguous, target :: x(:, :)
        integer, intent(in), optional :: flags
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .true., size(b, 1) == self%rows .and. all(shape(x) == shape(b)))
        call conclude(self, c_solve(self%handle, size(b, 2), unless(fault, c_loc(b)), c_loc(x), or_zero(flags)), stat, fault)
    end subroutine

    subroutine precondition_r(self, r, z, stat)
        class(sparsum_solver), intent(inout) :: self
        real(c_double), intent(in), contiguous, target :: r(:)
        real(c_double), intent(out), contiguous, target :: z(:)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .false., size(r) == self%rows .and. size(z) == self%rows)
        call conclude(self, c_precondition(self%handle, unless(fault, c_loc(r)), c_loc(z), 0), stat, fault)
    end subroutine

    subroutine precondition_c(self, r, z, stat)
        class(sparsum_solver), intent(inout) :: self
        complex(c_double_complex), intent(in), contiguous, target :: r(:)
        complex(c_double_complex), intent(out), contiguous, target :: z(:)
        integer, intent(out), optional :: stat
        character(:), allocatable :: fault
        fault = misfit(self, .true., size(r) == self%rows .and. size(z) == self%rows)
        call conclude(self, c_precondition(self%handle, unless(fault, c_loc(r)), c_loc(z), 0), stat, fault)
    end subroutine

    function message(self)
        class(sparsum_solver), intent(in) :: self
        character(:), allocatable :: message
        message = text(c_message(self%handle))
        if (allocated(self%refusal)) message = self%refusal
    end function

    function report(self)
        class(sparsum_solver), intent(in) :: self
        character(:), allocatable :: report
        report = text(c_report(self%handle))
    end function

    function summary(self)
        class(sparsum_solver), intent(in) :: self
        character(:), allocatable :: summary
        summary = text(c_summary(self%handle))
    end function

    integer function iterations(self)
        class(sparsum_solver), intent(in) :: self
        iterations = c_iterations(self%handle)
    end function

    real(c_double) function residual(self)
        class(sparsum_solver), intent(in) :: self
        residual = c_residual(self%handle)
    end function

    ! Why an array does not suit the matrix, or nothing.
    function misfit(self, is_complex, is_of_size)
        class(sparsum_solver), intent(in) :: self
        logical, intent(in) :: is_complex, is_of_size
        character(:), allocatable :: misfit
        misfit = ""
        if (self%rows < 0) return
        if (.not. is_of_size) misfit = "the size of an array does not fit the matrix"
        if (is_complex .neqv. self%is_complex) misfit = "one of the matrix and the array is real, and the other complex"
    end function

    ! C refuses a null pointer on all ranks together, so that none waits for another.
    type(c_ptr) function unless(fault, array)
        character(*), intent(in) :: fault
        type(c_ptr), intent(in) :: array
        unless = c_null_ptr
        if (fault == "") unless = array
    end function

    subroutine conclude(self, code, stat, fault)
        class(sparsum_solver), intent(inout) :: self
        integer(c_int), intent(in) :: code
        integer, intent(out), optional :: stat
        character(*), intent(in), optional :: fault
        if (allocated(self%refusal)) deallocate (self%refusal)
        if (present(fault) .and. code /= SPARSUM_OK) then
            if (fault /= "") self%refusal = fault
        end if
        if (present(stat)) then
            stat = code
        else if (code /= SPARSUM_OK) then
            write (error_unit, "(2a)") "Sparsum: ", self%message()
            error stop
        end if
    end subroutine

    integer function or_zero(flags)
        integer, intent(in), optional :: flags
        or_zero = 0
        if (present(flags)) or_zero = flags
    end function

    function text(string)
        type(c_ptr), intent(in) :: string
        character(:), allocatable :: text
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(string, letters, [c_length(string)])
        allocate (character(size(letters)) :: text)
        text = transfer(letters, text)
    end function
end module
