/*
 * The PETSc that has loaded the plug-in, reached without its headers. Its public functions keep their
 * signatures from one release to the next, and its structs and type widths do not.
 */
#ifndef SPARSUM_PETSC_HOST_H
#define SPARSUM_PETSC_HOST_H

#include <stddef.h>
#include <stdint.h>

/* Any of PETSc's objects, or an MPI_Comm of either family. */
typedef void *Object;

/*
 * A PetscInt or a PetscBool of any width, on a little-endian machine that passes arguments in registers.
 * A variable that PETSc fills must be zero before.
 */
typedef int64_t Whole;

enum { ERROR_MEMORY = 55, ERROR_UNSUPPORTED = 56, ERROR_ARGUMENT = 62 };

#define HOST_FUNCTIONS(X)                                                                          \
    X(KSPGetTolerances, Object, double *, double *, double *, Whole *)                             \
    X(MatConvert, Object, const char *, int, Object *)                                             \
    X(MatDestroy, Object *)                                                                        \
    X(MatGetBlockSize, Object, Whole *)                                                            \
    X(MatGetNearNullSpace, Object, Object *)                                                       \
    X(MatGetNullSpace, Object, Object *)                                                           \
    X(MatGetOwnershipRange, Object, Whole *, Whole *)                                              \
    X(MatGetRow, Object, Whole, Whole *, const void **, const void **)                             \
    X(MatGetSize, Object, Whole *, Whole *)                                                        \
    X(MatNullSpaceGetVecs, Object, Whole *, Whole *, const Object **)                              \
    X(MatRestoreRow, Object, Whole, Whole *, const void **, const void **)                         \
    X(PCGetOperators, Object, Object *, Object *)                                                  \
    X(PCRegister, const char *, int (*)(Object))                                                   \
    X(PCSetFailedReason, Object, int)                                                              \
    X(PCSetType, Object, const char *)                                                             \
    X(PCShellSetApply, Object, int (*)(Object, Object, Object))                                    \
    X(PCShellSetApplyTranspose, Object, int (*)(Object, Object, Object))                           \
    X(PCShellSetDestroy, Object, int (*)(Object))                                                  \
    X(PCShellSetPreSolve, Object, int (*)(Object, Object, Object, Object))                         \
    X(PCShellSetSetUp, Object, int (*)(Object))                                                    \
    X(PCShellSetName, Object, const char *)                                                        \
    X(PCShellSetView, Object, int (*)(Object, Object))                                             \
    X(PetscContainerCreate, Object, Object *)                                                      \
    X(PetscContainerDestroy, Object *)                                                             \
    X(PetscContainerGetPointer, Object, void *)                                                    \
    X(PetscContainerSetPointer, Object, void *)                                                    \
    X(PetscDataTypeFromString, const char *, int *, Whole *)                                       \
    X(PetscDataTypeGetSize, int, size_t *)                                                         \
    X(PetscError, Object, int, const char *, const char *, int, int, const char *, ...)            \
    X(PetscFreeA, int, int, const char *, const char *, void *, ...)                               \
    X(PetscGetVersionNumber, Whole *, Whole *, Whole *, Whole *)                                   \
    X(PetscObjectChangeTypeName, Object, const char *)                                             \
    X(PetscObjectCompose, Object, const char *, Object)                                            \
    X(PetscObjectComposeFunction_Private, Object, const char *, void (*)(void))                    \
    X(PetscObjectGetComm, Object, Object *)                                                        \
    X(PetscObjectGetOptionsPrefix, Object, const char **)                                          \
    X(PetscObjectGetType, Object, const char **)                                                   \
    X(PetscObjectQuery, Object, const char *, Object *)                                            \
    X(PetscOptionsGetAll, Object, char **)                                                         \
    X(PetscOptionsGetString, Object, const char *, const char *, char *, size_t, Whole *)          \
    X(PetscViewerASCIIPrintf, Object, const char *, ...)                                           \
    X(VecGetArrayRead, Object, const void **)                                                      \
    X(VecGetArrayWrite, Object, void **)                                                           \
    X(VecRestoreArrayRead, Object, const void **)                                                  \
    X(VecRestoreArrayWrite, Object, void **)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);

extern struct Host {
    HOST_FUNCTIONS(DECLARE)
    /* Both are null in a PETSc without MPI, and the second under MPICH, whose handles are Fortran's. */
    int (*MPI_Comm_size)(Object, int *);
    int (*MPI_Comm_c2f)(Object);
    const char *mpi;
    /* The bytes of a PetscInt, a PetscReal and a PetscScalar. */
    size_t index, real, scalar;
} petsc;

/* Fills `petsc` from the library that holds an address. Gives the name of a function that it lacks, or null. */
const char *find_petsc(const void *address);

/* A PetscInt that came by value, whose high half may hold anything. */
static inline Whole argument(Whole given) { return petsc.index == 4 ? (int32_t)given : given; }

/* Raises one of PETSc's errors on all ranks of an object, and gives its code. */
int raise_error(Object object, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int code_ = (call);                                                                        \
        if (code_) return code_;                                                                   \
    } while (0)

#endif
