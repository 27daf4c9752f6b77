/*
 * -pc_type sparsum: a shell preconditioner under our name. Under -ksp_type preonly an application is a whole
 * solve, and under any other Krylov method the preconditioner that the solver has chosen.
 */
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "matrix.h"

enum { NO_FAILURE = 0, ZERO_PIVOT = 2, OUT_OF_MEMORY = 3, OTHER_FAILURE = 4 };
enum { LONGEST = 1024 };
#define KSP_DEFAULT_TOLERANCE 1e-5

typedef struct {
    sparsum_solver *solver;
    int ranks;
    /* The options that were there when the type was set, since FEniCSx removes its own at once, and their prefix. */
    char *early_options, *early_prefix;
    int has_tolerance, has_linear, is_whole_solve;
    /* Why the last setup failed, and the last setup or application. */
    int broken;
    char message[LONGEST];
    double *coordinates;
    Whole points, dimensions;
} State;

static int state_of(Object pc, State **state) {
    Object container = NULL;
    TRY(petsc.PetscObjectQuery(pc, "sparsum", &container));
    return petsc.PetscContainerGetPointer(container, state);
}

static const char *prefix_of(Object object) {
    const char *prefix = NULL;
    return petsc.PetscObjectGetOptionsPrefix(object, &prefix) || !prefix ? "" : prefix;
}

/* Every -PREFIXpc_sparsum_KEY VALUE as KEY="VALUE", in a string to free. */
static int read_options(Object pc, char **words) {
    char *all = NULL, *rest = NULL, start[LONGEST], value[LONGEST];
    size_t size, len = snprintf(start, sizeof start, "-%spc_sparsum_", prefix_of(pc));
    TRY(petsc.PetscOptionsGetAll(NULL, &all));
    FILE *out = open_memstream(words, &size);
    int fault = !out;
    for (char *name = strtok_r(all, " ", &rest); name && !fault; name = strtok_r(NULL, " ", &rest)) {
        Whole is_set = 0;
        if (strncasecmp(name, start, len)) continue;
        /* Asking marks it as used. */
        fault = petsc.PetscOptionsGetString(NULL, NULL, name, value, sizeof value, &is_set);
        if (is_set) fprintf(out, "%s=\"%s\" ", name + len, *value ? value : "true");
    }
    if (out) fclose(out);
    TRY(petsc.PetscFreeA(1, __LINE__, __func__, __FILE__, &all));
    return fault;
}

static int set_options(Object pc, State *state, const char *words) {
    state->has_tolerance |= strstr(words, "solver.tol=") || strstr(words, " tol=") || !strncmp(words, "tol=", 4);
    state->has_linear |= strstr(words, "linear=") != NULL;
    int code = sparsum_set_options(state->solver, words);
    return code ? raise_error(pc, ERROR_ARGUMENT, "%s", sparsum_message(state->solver)) : 0;
}

/* Sets PETSc's reason for a code of the solver. What no other matrix or vector would mend is an error instead. */
static int conclude(Object pc, State *state, int code, int *reason) {
    const char *status = sparsum_status(state->solver);
    snprintf(state->message, sizeof state->message, "%s", sparsum_message(state->solver));
    if (!strcmp(status, "bad_option") || !strcmp(status, "machine"))
        return raise_error(pc, ERROR_UNSUPPORTED, "%s", state->message);
    *reason = !code ? NO_FAILURE : !strcmp(status, "singular") ? ZERO_PIVOT : code == SPARSUM_MACHINE ? OUT_OF_MEMORY : OTHER_FAILURE;
    return 0;
}

static int set_up(Object pc) {
    State *state;
    Object mat;
    Whole block = 0, first = 0, end = 0;
    TRY(state_of(pc, &state));
    TRY(petsc.PCGetOperators(pc, NULL, &mat));
    TRY(petsc.MatGetBlockSize(mat, &block));
    TRY(petsc.MatGetOwnershipRange(mat, &first, &end));

    char *late = NULL, *words = NULL, of_block[32] = "";
    TRY(read_options(pc, &late));
    if (block > 1) snprintf(of_block, sizeof of_block, "block_size=%d", (int)block);
    const char *early = strcmp(state->early_prefix, prefix_of(pc)) ? "" : state->early_options;
    int fault = asprintf(&words, "%s %s%s", of_block, early, late) < 0 ? ERROR_MEMORY : set_options(pc, state, words);
    free(late);
    free(words);
    TRY(fault);

    int code = 0, vectors = 0;
    TRY(give_rows(mat, state->solver, &code));
    if (!code) TRY(give_near_null_space(mat, state->solver, &vectors, &code));
    /* Only a solid has a use for coordinates. Ranks must agree on that, which takes a block size. */
    int is_solid = block > 1 ? block >= state->dimensions : state->ranks == 1 && state->points * state->dimensions == end - first;
    if (!code && !vectors && state->dimensions > 1 && is_solid)
        code = sparsum_set_coordinates(state->solver, state->points, (int)state->dimensions, state->coordinates);
    TRY(conclude(pc, state, code, &state->broken));
    return petsc.PCSetFailedReason(pc, NO_FAILURE);
}

static int before_solve(Object pc, Object ksp, Object b, Object x) {
    (void)b, (void)x;
    State *state;
    const char *type;
    TRY(state_of(pc, &state));
    TRY(petsc.PetscObjectGetType(ksp, &type));
    state->is_whole_solve = !strcmp(type, "preonly") || !strcmp(type, "none");
    /* These add to x the very vectors that they multiply by the matrix, so rounding in them does no harm. */
    const char *tolerant[] = {"preonly", "none", "cg", "fcg", "fgmres", "gcr", "fbcgs", "richardson"}, *linear = "linear=true";
    for (size_t at = 0; at < sizeof tolerant / sizeof *tolerant; at++)
        if (!strcmp(type, tolerant[at])) linear = "linear=false";
    if (!state->has_linear && sparsum_set_options(state->solver, linear))
        return raise_error(pc, ERROR_ARGUMENT, "%s", sparsum_message(state->solver));
    if (state->is_whole_solve && !state->has_tolerance) {
        /* Whoever takes preonly and names no tolerance expects a direct solver's accuracy, so ours holds. */
        double tolerance;
        char word[LONGEST] = "tol=";
        Whole is_named = 0;
        TRY(petsc.KSPGetTolerances(ksp, &tolerance, NULL, NULL, NULL));
        /* Under preonly, PETSc itself does not read this option. */
        TRY(petsc.PetscOptionsGetString(NULL, *prefix_of(ksp) ? prefix_of(ksp) : NULL, "-ksp_rtol", word + 4, sizeof word - 4, &is_named));
        if (!is_named) snprintf(word, sizeof word, "tol=%.17g", tolerance == KSP_DEFAULT_TOLERANCE ? 1e-8 : tolerance);
        /* The host's locale may have made a comma of the point. */
        if (strchr(word, ',')) *strchr(word, ',') = '.';
        if (sparsum_set_options(state->solver, word)) return raise_error(pc, ERROR_ARGUMENT, "%s", sparsum_message(state->solver));
    }
    return petsc.PCSetFailedReason(pc, NO_FAILURE);
}

static int apply_as(Object pc, Object in, Object out, unsigned flags) {
    State *state;
    const void *b;
    void *x;
    Object mat;
    Whole first = 0, end = 0;
    TRY(state_of(pc, &state));
    TRY(petsc.PCGetOperators(pc, NULL, &mat));
    TRY(petsc.MatGetOwnershipRange(mat, &first, &end));
    if (flags && !state->is_whole_solve)
        return raise_error(pc, ERROR_UNSUPPORTED, "a transposed solve needs -ksp_type preonly");
    TRY(petsc.VecGetArrayRead(in, &b));
    TRY(petsc.VecGetArrayWrite(out, &x));
    int reason = state->broken, fault = 0;
    if (!reason) {
        int code = state->is_whole_solve ? sparsum_solve_many(state->solver, 1, b, x, SPARSUM_NO_GUESS | flags)
                                         : sparsum_precondition(state->solver, b, x, 0);
        fault = conclude(pc, state, code, &reason);
    }
    /* A Krylov method asks for the reason only when it meets such a value. */
    for (size_t at = 0; reason && at < (end - first) * petsc.scalar / sizeof(double); at++) ((double *)x)[at] = INFINITY;
    TRY(petsc.VecRestoreArrayWrite(out, &x));
    TRY(petsc.VecRestoreArrayRead(in, &b));
    return reason ? petsc.PCSetFailedReason(pc, reason) : fault;
}

static int apply(Object pc, Object in, Object out) { return apply_as(pc, in, out, 0); }

static int apply_transpose(Object pc, Object in, Object out) { return apply_as(pc, in, out, SPARSUM_TRANSPOSE); }

static int view(Object pc, Object viewer) {
    State *state;
    const char *type;
    TRY(state_of(pc, &state));
    TRY(petsc.PetscObjectGetType(viewer, &type));
    if (strcmp(type, "ascii")) return 0;
    TRY(petsc.PetscViewerASCIIPrintf(viewer, "Sparsum %s, as %s\n", sparsum_version(), state->is_whole_solve ? "the whole solver" : "a preconditioner"));
    for (const char *line = sparsum_summary(state->solver), *end; (end = strchr(line, '\n')); line = end + 1)
        TRY(petsc.PetscViewerASCIIPrintf(viewer, "%.*s\n", (int)(end - line), line));
    return *state->message ? petsc.PetscViewerASCIIPrintf(viewer, "Failure: %s\n", state->message) : 0;
}

static int set_coordinates(Object pc, Whole dimensions, Whole points, const double *coordinates) {
    State *state;
    TRY(state_of(pc, &state));
    size_t bytes = argument(points) * argument(dimensions) * sizeof(double);
    double *copy = malloc(bytes + 1);
    if (!copy) return raise_error(pc, ERROR_MEMORY, "no memory for a copy of the coordinates");
    free(state->coordinates);
    state->coordinates = bytes ? memcpy(copy, coordinates, bytes) : copy;
    state->points = argument(points);
    state->dimensions = argument(dimensions);
    return 0;
}

static int destroy(Object pc) {
    State *state;
    TRY(state_of(pc, &state));
    sparsum_destroy(state->solver);
    free(state->early_options);
    free(state->early_prefix);
    free(state->coordinates);
    free(state);
    TRY(petsc.PetscObjectComposeFunction_Private(pc, "PCSetCoordinates_C", NULL));
    return petsc.PetscObjectCompose(pc, "sparsum", NULL);
}

static int create(Object pc) {
    Object comm = NULL, container = NULL;
    int ranks = 1;
    TRY(petsc.PetscObjectGetComm(pc, &comm));
    if (petsc.MPI_Comm_size) petsc.MPI_Comm_size(comm, &ranks);
    if (petsc.real != sizeof(double))
        return raise_error(pc, ERROR_UNSUPPORTED, "this PETSc has reals of %zu bits, and the solver takes 64", 8 * petsc.real);
    if (ranks > 1 && strcmp(petsc.mpi, sparsum_mpi()))
        return raise_error(pc, ERROR_UNSUPPORTED, "this PETSc runs on %s, and the solver was built with %s; install it again with --mpi and this MPI's mpicc, or run one rank",
                           petsc.mpi, *sparsum_mpi() ? sparsum_mpi() : "no MPI");

    TRY(petsc.PCSetType(pc, "shell"));
    State *state = calloc(1, sizeof *state);
    if (!state) return raise_error(pc, ERROR_MEMORY, "no memory");
    TRY(petsc.PetscContainerCreate(comm, &container));
    TRY(petsc.PetscContainerSetPointer(container, state));
    TRY(petsc.PetscObjectCompose(pc, "sparsum", container));
    TRY(petsc.PetscContainerDestroy(&container));
    TRY(petsc.PCShellSetDestroy(pc, destroy));
    TRY(petsc.PCShellSetSetUp(pc, set_up));
    TRY(petsc.PCShellSetPreSolve(pc, before_solve));
    TRY(petsc.PCShellSetApply(pc, apply));
    TRY(petsc.PCShellSetApplyTranspose(pc, apply_transpose));
    TRY(petsc.PCShellSetView(pc, view));
    /* A view would else say "no name". */
    TRY(petsc.PCShellSetName(pc, "a sparse linear solver"));
    TRY(petsc.PetscObjectComposeFunction_Private(pc, "PCSetCoordinates_C", (void (*)(void))set_coordinates));
    /* Else the next PCSetFromOptions would make it anew. */
    TRY(petsc.PetscObjectChangeTypeName(pc, "sparsum"));

    state->ranks = ranks;
    state->early_prefix = strdup(prefix_of(pc));
    TRY(read_options(pc, &state->early_options));
    int code = sparsum_create(&state->solver, "linear=true");
    if (!code && ranks > 1) code = sparsum_set_communicator(state->solver, petsc.MPI_Comm_c2f ? petsc.MPI_Comm_c2f(comm) : (int)(intptr_t)comm);
    return code ? raise_error(pc, ERROR_UNSUPPORTED, "%s", sparsum_message(state->solver)) : 0;
}

/* PETSc calls this when it loads libsparsum_petsc. */
__attribute__((visibility("default"))) int PetscDLLibraryRegister_sparsum_petsc(void) {
    const char *missing = find_petsc(__builtin_return_address(0));
    if (!missing) return petsc.PCRegister("sparsum", create);
    /* PETSc's own way of reporting is not to be had. */
    fprintf(stderr, "Sparsum: this PETSc has no %s; the plug-in needs a shared library of version 3.18 or later\n", missing);
    return ERROR_UNSUPPORTED;
}
