#include "matrix.h"

#include <stdlib.h>
#include <string.h>

enum { INITIAL_MATRIX = 0 };

/* A null space of fewer vectors is a constant or a pressure, which the solver finds itself, and no solid's motions. */
enum { FEWEST_MOTIONS = 3 };

typedef struct {
    char *offsets, *columns, *values;
    size_t entries, room;
} Rows;

static int make_room(Rows *rows, size_t room) {
    char *columns = realloc(rows->columns, room * petsc.index);
    if (columns) rows->columns = columns;
    char *values = realloc(rows->values, room * petsc.scalar);
    if (values) rows->values = values;
    rows->room = room;
    return !columns || !values;
}

static int copy_rows(Object mat, Whole first, Whole count, Rows *rows) {
    if (!(rows->offsets = calloc(count + 1, petsc.index)) || make_room(rows, 8 * count + 1)) return -1;
    for (Whole row = 0; row < count; row++) {
        Whole len = 0;
        const void *columns, *values;
        TRY(petsc.MatGetRow(mat, first + row, &len, &columns, &values));
        size_t end = rows->entries + len;
        int is_full = end > rows->room && make_room(rows, 2 * end);
        if (len && !is_full) {
            memcpy(rows->columns + rows->entries * petsc.index, columns, len * petsc.index);
            memcpy(rows->values + rows->entries * petsc.scalar, values, len * petsc.scalar);
        }
        TRY(petsc.MatRestoreRow(mat, first + row, &len, &columns, &values));
        if (is_full) return -1;
        rows->entries = end;
        memcpy(rows->offsets + (row + 1) * petsc.index, &end, petsc.index);
    }
    return 0;
}

int give_rows(Object mat, sparsum_solver *solver, int *code) {
    Whole size[2] = {0}, first = 0, end = 0;
    const char *type;
    TRY(petsc.MatGetSize(mat, size, size + 1));
    TRY(petsc.MatGetOwnershipRange(mat, &first, &end));
    TRY(petsc.PetscObjectGetType(mat, &type));
    if (size[0] != size[1]) return raise_error(mat, ERROR_ARGUMENT, "the matrix is not square");
    if (!strcmp(type, "shell") || !strcmp(type, "mffd") || !strcmp(type, "schurcomplement"))
        return raise_error(mat, ERROR_UNSUPPORTED, "a matrix of type %s has no entries; give the KSP an assembled one to precondition with", type);

    /* Half of each row of an SBAIJ matrix lies in other rows, and perhaps on other ranks. */
    Object converted = NULL;
    if (!strstr(type, "aij") || strstr(type, "sbaij")) TRY(petsc.MatConvert(mat, "aij", INITIAL_MATRIX, &converted));
    Rows rows = {0};
    int fault = copy_rows(converted ? converted : mat, first, end - first, &rows);
    if (!fault) {
        unsigned flags = (petsc.index == 8 ? SPARSUM_INDEX64 : 0) | (petsc.scalar == 16 ? SPARSUM_COMPLEX : 0);
        *code = sparsum_set_matrix(solver, end - first, -1, rows.offsets, rows.columns, rows.values, 0, flags);
    }
    free(rows.offsets);
    free(rows.columns);
    free(rows.values);
    TRY(petsc.MatDestroy(&converted));
    return fault < 0 ? raise_error(mat, ERROR_MEMORY, "no memory for a copy of the matrix") : fault;
}

int give_near_null_space(Object mat, sparsum_solver *solver, int *count, int *code) {
    Object near = NULL, exact = NULL;
    Whole has_constant = 0, vectors = 0, first = 0, end = 0;
    const Object *each = NULL;
    TRY(petsc.MatGetNearNullSpace(mat, &near));
    TRY(petsc.MatGetNullSpace(mat, &exact));
    TRY(petsc.MatGetOwnershipRange(mat, &first, &end));
    if (near || exact) TRY(petsc.MatNullSpaceGetVecs(near ? near : exact, &has_constant, &vectors, &each));
    *count = vectors < (near ? 1 : FEWEST_MOTIONS) ? 0 : (int)vectors + !!has_constant;

    size_t bytes = (end - first) * petsc.scalar;
    char *all = calloc(*count * bytes + 1, 1);
    if (!all) return raise_error(mat, ERROR_MEMORY, "no memory for a copy of the near-null space");
    int fault = 0;
    for (int at = 0; at < *count && !fault; at++) {
        const void *values;
        if (at == vectors) {
            for (size_t place = 0; place < bytes; place += petsc.scalar) *(double *)(all + at * bytes + place) = 1;
        } else if (!(fault = petsc.VecGetArrayRead(each[at], &values))) {
            if (bytes) memcpy(all + at * bytes, values, bytes);
            fault = petsc.VecRestoreArrayRead(each[at], &values);
        }
    }
    if (!fault) *code = sparsum_set_near_null_space(solver, *count, all);
    free(all);
    return fault;
}
