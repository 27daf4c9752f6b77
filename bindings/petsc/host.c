/* Finds the functions and the types of the PETSc that has loaded the plug-in. */
#define _GNU_SOURCE
#include "host.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

struct Host petsc;

static size_t size_of(const char *name) {
    int type = 0;
    Whole is_known = 0;
    size_t size = 0;
    if (!petsc.PetscDataTypeFromString(name, &type, &is_known) && is_known) petsc.PetscDataTypeGetSize(type, &size);
    return size;
}

const char *find_petsc(const void *address) {
    /* Python loads PETSc privately, so its names are not among the global ones. */
    Dl_info caller;
    void *library = dladdr(address, &caller) ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library || !dlsym(library, "PCRegister")) library = RTLD_DEFAULT;
#define FIND(name, ...)                                                                            \
    if (!(*(void **)&petsc.name = dlsym(library, #name))) return #name;
    HOST_FUNCTIONS(FIND)

    Whole version[4] = {-1, -1, -1, -1};
    petsc.PetscGetVersionNumber(version, version + 1, version + 2, version + 3);
    petsc.index = version[0] < 0 ? 4 : 8;
    petsc.real = size_of("real");
    petsc.scalar = size_of("scalar");

    /* This search leaves out the MPI that came with the plug-in. */
    int is_open_mpi = dlsym(library, "ompi_mpi_comm_world") && !dlsym(library, "MPII_Version_string");
    int is_serial = dlsym(library, "Petsc_MPI_Init") || dlsym(library, "MPIUNI_Abort");
    *(void **)&petsc.MPI_Comm_size = is_serial ? NULL : dlsym(library, "MPI_Comm_size");
    *(void **)&petsc.MPI_Comm_c2f = is_open_mpi ? dlsym(library, "MPI_Comm_c2f") : NULL;
    petsc.mpi = is_open_mpi ? "Open MPI" : "MPICH";
    return NULL;
}

int raise_error(Object object, int code, const char *format, ...) {
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    Object comm = NULL;
    TRY(petsc.PetscObjectGetComm(object, &comm));
    petsc.PetscError(comm, __LINE__, "PC sparsum", __FILE__, code, 0, "Sparsum: %s", message);
    return code;
}
