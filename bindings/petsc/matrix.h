/* Hands a Mat, with what is attached to it, to a solver. */
#ifndef SPARSUM_PETSC_MATRIX_H
#define SPARSUM_PETSC_MATRIX_H

#include <sparsum.h>

#include "host.h"

/* Each gives PETSc's code, and sets `code` to the solver's. */
int give_rows(Object mat, sparsum_solver *solver, int *code);
/* `count` is set to the number of vectors given. */
int give_near_null_space(Object mat, sparsum_solver *solver, int *count, int *code);

#endif
