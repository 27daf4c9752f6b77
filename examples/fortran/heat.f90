! Heat in a square plate with cold edges, by implicit steps that grow longer.
program plate
    use, intrinsic :: iso_fortran_env, only: real64
    use sparsum
    implicit none
    integer, parameter :: side = 40, rows = side * side
    integer :: offsets(rows + 1), columns(3 * rows), row, step
    real(real64) :: values(3 * rows), old(rows), heat(rows)
    type(sparsum_solver) :: solver

    call solver%create("tol=1e-10")
    heat = 1
    do step = 1, 10
        call assemble(0.001_real64 * step * (side + 1)**2)
        if (step == 1) then
            call solver%set_matrix(rows, offsets, columns, values, SPARSUM_SYMMETRIC)
        else
            call solver%set_values(values)
        end if
        old = heat
        call solver%solve(old, heat)
    end do
    print "(f10.8, a)", heat(rows / 2 + side / 2 + 1), " at the centre"
    call solver%destroy()

contains

    ! The lower triangle of the identity plus a multiple of the five-point Laplacian.
    subroutine assemble(coupling)
        real(real64), intent(in) :: coupling
        offsets(1) = 1
        do row = 1, rows
            offsets(row + 1) = offsets(row)
            if (row > side) call add(row - side, -coupling)
            if (mod(row, side) /= 1) call add(row - 1, -coupling)
            call add(row, 1 + 4 * coupling)
        end do
    end subroutine

    subroutine add(column, value)
        integer, intent(in) :: column
        real(real64), intent(in) :: value
        columns(offsets(row + 1)) = column
        values(offsets(row + 1)) = value
        offsets(row + 1) = offsets(row + 1) + 1
    end subroutine
end program
