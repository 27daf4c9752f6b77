/* Mocks of NVIDIA's libraries, one for each of the macros below. VERSION is the major version.
   Each notes the use of its own file in MOCK_LOG. With DAMAGED, a function is missing. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DOES_NOTHING(name) int name() { return 0; }
#define TELLS_VERSION(name) int name(int which, int *number) { *number = which ? 0 : VERSION; return 0; }

static int used(void) {
    Dl_info self;
    FILE *log = getenv("MOCK_LOG") ? fopen(getenv("MOCK_LOG"), "a") : NULL;
    if (log && dladdr(used, &self)) fprintf(log, "%s\n", realpath(self.dli_fname, NULL));
    return log ? fclose(log) : 0;
}

/* cuBLASLt and NVRTC's built-ins. */
#ifdef HELPER
int help(void) { return used(); }
#endif

#ifdef BLAS
int help(void);
TELLS_VERSION(cublasGetProperty) DOES_NOTHING(cublasDestroy_v2)
int cublasCreate_v2() { return used() + help(); }
#ifndef DAMAGED
DOES_NOTHING(cublasSetStream_v2)
#endif
#endif

#ifdef SOLVER
TELLS_VERSION(cusolverGetProperty) DOES_NOTHING(cusolverDnSetStream) DOES_NOTHING(cusolverDnDestroy)
DOES_NOTHING(cusolverDnCreateParams) DOES_NOTHING(cusolverDnXgetrf_bufferSize)
int cusolverDnCreate() { return used(); }
#endif

/* It refuses to start. */
#ifdef SOLVER_MG
int cusolverMgCreate() { return used() + 7; }
#endif

#ifdef NVRTC
#define TEXT(number) #number
#define BUILTINS(major) "libnvrtc-builtins.so." TEXT(major) ".0"
DOES_NOTHING(nvrtcCreateProgram) DOES_NOTHING(nvrtcDestroyProgram) DOES_NOTHING(nvrtcGetProgramLog)
int nvrtcVersion(int *major, int *minor) { *major = VERSION, *minor = 0; return 0; }
static const int KNOWN[] = {90, 89, 80, 75, 70}, COUNT = VERSION < 13 ? 5 : 4;
int nvrtcGetNumSupportedArchs(int *count) { *count = COUNT; return 0; }
int nvrtcGetSupportedArchs(int *known) { memcpy(known, KNOWN, COUNT * sizeof(int)); return 0; }
int nvrtcCompileProgram() {
    void *builtins = dlopen(BUILTINS(VERSION), RTLD_NOW);
    return builtins ? used() + ((int (*)(void))dlsym(builtins, "help"))() : 7;
}
int nvrtcGetProgramLogSize(void *program, size_t *size) { *size = 0; return 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { *size = 4; return 0; }
#ifndef DAMAGED
DOES_NOTHING(nvrtcGetCUBIN)
#endif
#endif

#ifdef NVML
int nvmlInit_v2() { return used(); }
#ifndef DAMAGED
DOES_NOTHING(nvmlShutdown)
#endif
#endif
