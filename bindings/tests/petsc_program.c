/*
 * An ordinary PETSc program that knows nothing of Sparsum: a plane truss with two unknowns at each node, solved
 * twice with new values between. For each solve it prints the reason, the iterations and the error.
 */
#include <petscksp.h>

enum { SIDE = 40 };

static PetscBool flag(const char *name) {
    PetscBool is_set = PETSC_FALSE;
    return PetscOptionsHasName(NULL, NULL, name, &is_set) ? PETSC_FALSE : is_set;
}

/* Bars join neighbours along the axes and the diagonals. Unless it is free, the left edge is on springs. */
static PetscErrorCode assemble(Mat a, PetscInt first, PetscInt end, double stiffness) {
    const PetscBool is_free = flag("-free");
    for (PetscInt node = first; node < end; node++) {
        PetscScalar own[4] = {0};
        if (node % SIDE == 0 && !is_free) own[0] = own[3] = 10;
        for (int way = 0; way < 9; way++) {
            const int dx = way % 3 - 1, dy = way / 3 - 1, i = node % SIDE + dx, j = node / SIDE + dy;
            if (way == 4 || i < 0 || j < 0 || i >= SIDE || j >= SIDE) continue;
            const PetscScalar bar[4] = {-stiffness * dx * dx, -stiffness * dx * dy, -stiffness * dx * dy, -stiffness * dy * dy};
            const PetscInt other = j * SIDE + i;
            for (int k = 0; k < 4; k++) own[k] -= bar[k];
            PetscCall(MatSetValuesBlocked(a, 1, &node, 1, &other, bar, INSERT_VALUES));
        }
        PetscCall(MatSetValuesBlocked(a, 1, &node, 1, &node, own, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY);
}

int main(int count, char **words) {
    Mat a;
    Vec x, b, exact, places;
    KSP ksp;
    PC pc;
    MatNullSpace motions;
    PetscInt first, end, iterations, blocks[SIDE * SIDE];
    PetscScalar *place;
    PetscCall(PetscInitialize(&count, &words, NULL, NULL));
    PetscCall(MatCreate(PETSC_COMM_WORLD, &a));
    PetscCall(MatSetSizes(a, PETSC_DECIDE, PETSC_DECIDE, 2 * SIDE * SIDE, 2 * SIDE * SIDE));
    PetscCall(MatSetBlockSize(a, 2));
    PetscCall(MatSetFromOptions(a));
    for (int node = 0; node < SIDE * SIDE; node++) blocks[node] = 9;
    PetscCall(MatXAIJSetPreallocation(a, 2, blocks, blocks, blocks, blocks));
    PetscCall(MatGetOwnershipRange(a, &first, &end));
    PetscCall(MatCreateVecs(a, &x, &b));
    PetscCall(VecDuplicate(x, &exact));
    PetscCall(VecDuplicate(x, &places));
    PetscCall(VecSetRandom(exact, NULL));
    PetscCall(VecGetArray(places, &place));
    for (PetscInt row = first; row < end; row++) place[row - first] = row % 2 ? row / 2 / SIDE : row / 2 % SIDE;
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, a, a));
    PetscCall(KSPSetFromOptions(ksp));
    PetscCall(KSPGetPC(ksp, &pc));
    if (flag("-coordinates")) PetscCall(PCSetCoordinates(pc, 2, (end - first) / 2, place));
    PetscCall(VecRestoreArray(places, &place));
    PetscCall(MatNullSpaceCreateRigidBody(places, &motions));
    if (flag("-motions")) PetscCall(MatSetNearNullSpace(a, motions));
    if (flag("-free")) PetscCall(MatSetNullSpace(a, motions));

    for (int step = 1; step <= 2; step++) {
        KSPConvergedReason reason;
        PetscReal error;
        PetscCall(assemble(a, first / 2, end / 2, step));
        PetscCall(MatMult(a, exact, b));
        PetscCall(KSPSolve(ksp, b, x));
        PetscCall(KSPGetConvergedReason(ksp, &reason));
        PetscCall(KSPGetIterationNumber(ksp, &iterations));
        PetscCall(VecAXPY(x, -1, exact));
        if (flag("-free")) PetscCall(MatNullSpaceRemove(motions, x));
        PetscCall(VecNorm(x, NORM_INFINITY, &error));
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result %s %d %g\n", KSPConvergedReasons[reason], (int)iterations, (double)error));
    }
    PetscCall(MatNullSpaceDestroy(&motions));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(MatDestroy(&a));
    Vec *vectors[] = {&x, &b, &exact, &places};
    for (int at = 0; at < 4; at++) PetscCall(VecDestroy(vectors[at]));
    return PetscFinalize();
}
