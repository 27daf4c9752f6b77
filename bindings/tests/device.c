/* A matrix and vectors that lie on the GPU. CUPTI counts the bytes that come to the host. */
#include <cuda_runtime_api.h>
#include <cupti.h>

#define SIDE 700
#include "support.h"

static size_t fetched;

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *records) { *buffer = malloc(*size = 1 << 22), *records = 0; }

static void CUPTIAPI count(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        const CUpti_ActivityMemcpy6 *copy = (void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY && copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH) fetched += copy->bytes;
    }
    free(buffer);
}

static size_t newly_fetched(void) {
    CHECK(!cudaDeviceSynchronize() && !cuptiActivityFlushAll(1));
    size_t bytes = fetched;
    return fetched = 0, bytes;
}

static void *send(const void *host, size_t bytes, cudaStream_t stream) {
    void *card;
    CHECK(!cudaMalloc(&card, bytes) && !cudaMemcpyAsync(card, host, bytes, cudaMemcpyHostToDevice, stream));
    return card;
}

static void sort_rows(Grid *a) {
    for (int row = 0; row < ROWS; row++)
        for (int at = a->offsets[row]; at + 1 < a->offsets[row + 1] && a->columns[at] > a->columns[at + 1]; at++) {
            double value = a->values[at];
            a->columns[at] = a->columns[at + 1], a->values[at] = a->values[at + 1];
            a->columns[at + 1] = row, a->values[at + 1] = value;
        }
}

int main(void) {
    static Grid a;
    static double b[ROWS], x[ROWS];
    cudaStream_t stream;
    CHECK(!cuptiActivityRegisterCallbacks(lend, count) && !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int form = 0; form < 4; form++) {
        const int base = form == 1, is_sorted = form < 3;
        make_grid(&a, 0, ROWS, 0.001, 0);
        make_side(&a, b);
        if (is_sorted) sort_rows(&a);
        for (int at = 0; at < a.entries; at++) a.columns[at] += base;
        for (int row = 0; row <= ROWS; row++) a.offsets[row] += base;
        void *arrays[] = {send(a.offsets, sizeof a.offsets, stream), send(a.columns, sizeof a.columns, stream),
                          send(a.values, sizeof a.values, stream), send(b, sizeof b, stream), send(b, sizeof b, stream)};

        sparsum_solver *s;
        OK(s, sparsum_create(&s, "tol=1e-12"));
        OK(s, sparsum_set_stream(s, stream));
        OK(s, sparsum_set_matrix(s, ROWS, -1, arrays[0], arrays[1], arrays[2], base, SPARSUM_DEVICE | (form == 2 ? SPARSUM_BORROW : 0)));
        for (int step = 1; step <= 2; step++) {
            OK(s, sparsum_solve_many(s, 1, arrays[3], arrays[4], SPARSUM_DEVICE | SPARSUM_NO_GUESS));
            size_t bytes = newly_fetched();
            printf("form %d, step %d: %zu bytes came to the host; the matrix has %zu\n", form, step, bytes, sizeof a);
            CHECK(is_sorted ? bytes < sizeof a / 20 : bytes > sizeof a / 2);
            CHECK(!cudaMemcpy(x, arrays[4], sizeof x, cudaMemcpyDeviceToHost) && newly_fetched() >= sizeof x);
            CHECK(is_exact(x, 0, ROWS, 1.0 / step));
            if (step == 2) break;
            for (int at = 0; at < a.entries; at++) a.values[at] *= 2;
            CHECK(!cudaMemcpyAsync(arrays[2], a.values, sizeof a.values, cudaMemcpyHostToDevice, stream));
            OK(s, sparsum_set_values(s, arrays[2]));
        }
        EXPECT(s, sparsum_solve_many(s, 1, b, x, SPARSUM_DEVICE), SPARSUM_BAD_INPUT, "");
        OK(s, sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS));
        CHECK(is_exact(x, 0, ROWS, 0.5));
        sparsum_destroy(s);
        for (int at = 0; at < 5; at++) CHECK(!cudaFree(arrays[at]));
        newly_fetched();
    }
}
