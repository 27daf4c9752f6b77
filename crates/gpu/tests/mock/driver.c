/* A mock of the CUDA driver. Device memory is host memory, and hardly any kernel does anything.

   VERSION is its CUDA version. With STUB it is a toolkit's stub. MOCK_CARDS has a letter for each
   card, and with MOCK_HANG a card takes a minute to open. */

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NO_MEMORY = 2, IS_STUB = 34, NO_DEVICE = 100, NO_CONTEXT = 201, LAUNCH_FAILED = 701 };

static const struct Card {
    char letter;
    const char *name;
    int major, minor, multiprocessors, ratio;
    size_t bytes;
} CARDS[] = {
    {'h', "H100", 9, 0, 132, 2, 80e9},
    {'r', "RTX 4070", 8, 9, 46, 64, 12e9},
    {'v', "V100", 7, 0, 80, 2, 16e9},
    {'m', "A100 instance", 8, 0, 14, 2, 5e9},
};

static const struct Card *card(int device) {
    const struct Card *found = CARDS;
    while (found->letter != getenv("MOCK_CARDS")[device]) found++;
    return found;
}

/* What tests look at: the objects and arrays that exist, and the launches so far. */
atomic_long mock_objects, mock_launches, mock_graph_launches, mock_fails_launches;

/* A context is its device's number plus one. */
static _Thread_local intptr_t current;

#define IN_CONTEXT if (!current) return NO_CONTEXT
#define DOES_NOTHING(name) int name() { IN_CONTEXT; return 0; }
#define MAKES(name) int name(void **made) { IN_CONTEXT; *made = malloc(1); mock_objects++; return 0; }
#define DESTROYS(name) int name(void *made) { IN_CONTEXT; free(made); mock_objects--; return 0; }

int cuInit(unsigned flags) {
#ifdef STUB
    return IS_STUB;
#endif
    return *getenv("MOCK_CARDS") ? 0 : NO_DEVICE;
}
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = strlen(getenv("MOCK_CARDS")); return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int room, int device) { strcpy(name, card(device)->name); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    const struct Card *it = card(device);
    *value = which == 75 ? it->major : which == 76 ? it->minor : which == 16 ? it->multiprocessors : which == 87 ? it->ratio : 1;
    return 0;
}
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xab, 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, card(device)->letter == 'm' ? 0xcd : 0xab, 16); return 0; }

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) {
    if (getenv("MOCK_HANG")) sleep(60);
    *context = device + 1;
    mock_objects++;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { mock_objects--; return 0; }
int cuCtxGetCurrent(intptr_t *context) { *context = current; return 0; }
int cuCtxSetCurrent(intptr_t context) { current = context; return 0; }
/* A stream of the caller's is the number of its context, times 16. */
int cuStreamGetCtx(intptr_t stream, intptr_t *context) { *context = stream ? stream / 16 : current; return 0; }

MAKES(cuStreamCreate) DESTROYS(cuStreamDestroy_v2) DOES_NOTHING(cuStreamSynchronize) DOES_NOTHING(cuStreamQuery)
MAKES(cuEventCreate) DESTROYS(cuEventDestroy_v2) DOES_NOTHING(cuEventRecord) DOES_NOTHING(cuEventSynchronize)
MAKES(cuMemPoolCreate) DESTROYS(cuMemPoolDestroy) DOES_NOTHING(cuMemPoolTrimTo)
DOES_NOTHING(cuMemPoolSetAttribute) DOES_NOTHING(cuMemPoolGetAttribute)
MAKES(cuModuleLoadData) DESTROYS(cuModuleUnload)
MAKES(cuGraphCreate) DESTROYS(cuGraphDestroy) DOES_NOTHING(cuGraphAddKernelNode_v2)
DOES_NOTHING(cuGraphAddDependencies_v2) MAKES(cuGraphInstantiateWithFlags) DESTROYS(cuGraphExecDestroy)
DESTROYS(cuMemFreeAsync) DESTROYS(cuMemFreeHost)

int cuMemAllocFromPoolAsync(void **memory, size_t bytes) {
    IN_CONTEXT;
    if (bytes > card(current - 1)->bytes || !(*memory = malloc(bytes))) return NO_MEMORY;
    mock_objects++;
    return 0;
}
int cuMemHostAlloc(void **memory, size_t bytes) { return cuMemAllocFromPoolAsync(memory, bytes); }
int cuMemGetInfo_v2(size_t *free, size_t *total) { IN_CONTEXT; *free = *total = card(current - 1)->bytes; return 0; }
int cuMemsetD8Async(void *to, char value, size_t bytes) { IN_CONTEXT; memset(to, value, bytes); return 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { IN_CONTEXT; memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { IN_CONTEXT; memcpy(to, from, bytes); return 0; }

int cuModuleGetFunction(intptr_t *function, void *module, const char *name) {
    *function = 1 + !strcmp(name, "count_differences") + 2 * !strcmp(name, "post");
    return 0;
}
int cuLaunchKernel(intptr_t function, int gx, int gy, int gz, int bx, int by, int bz, int shared, void *stream, void **arguments) {
    IN_CONTEXT;
    if (mock_fails_launches) return LAUNCH_FAILED;
    mock_launches++;
    if (function == 2) {
        uint32_t *x = *(uint32_t **)arguments[1], *y = *(uint32_t **)arguments[2];
        for (int64_t i = 0; i < *(int64_t *)arguments[0]; i++) **(uint64_t **)arguments[3] += x[i] != y[i];
    }
    for (int64_t i = 0; function == 3 && i < *(int64_t *)arguments[0]; i++)
        (*(uint64_t **)arguments[2])[i] = *(uint64_t *)arguments[3] << 32 | (*(uint32_t **)arguments[1])[i];
    return 0;
}
int cuGraphLaunch() { IN_CONTEXT; mock_graph_launches++; return 0; }
