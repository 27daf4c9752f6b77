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

/* Keeps the upper triangle. */
static void halve(Grid *a) {
    int kept = 0;
    for (int row = 0, at = 0; row < ROWS; a->offsets[++row] = kept)
        for (; at < a->offsets[row + 1]; at++)
            if (a->columns[at] >= row) a->columns[kept] = a->columns[at], a->values[kept++] = a->values[at];
    a->entries = kept;
}

typedef struct {
    const char *options;
    int base, is_sorted, flags, solve_flags;
} Form;

static const Form FORMS[] = {
    {"", 0, 1, 0, 0},
    {"", 1, 1, 0, 0},
    {"", 0, 1, SPARSUM_BORROW, 0},
    {"", 0, 0, 0, 0},
    {"", 1, 0, SPARSUM_TRIPLETS, 0},
    {"", 1, 0, SPARSUM_SYMMETRIC, 0},
    {"", 0, 0, SPARSUM_TRIPLETS | SPARSUM_HERMITIAN | SPARSUM_BORROW, 0},
    {"", 0, 1, 0, SPARSUM_TRANSPOSE},
    {"method=direct", 0, 1, 0, 0},
};

int main(void) {
    static Grid a;
    static int32_t rows[5 * ROWS];
    static double b[ROWS], x[ROWS];
    cudaStream_t stream;
    CHECK(!cuptiActivityRegisterCallbacks(lend, count) && !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (const Form *form = FORMS; form < FORMS + sizeof FORMS / sizeof *FORMS; form++) {
        const int base = form->base, has_triplets = form->flags & SPARSUM_TRIPLETS, flags = SPARSUM_DEVICE | form->flags;
        make_grid(&a, 0, ROWS, 0.001, 0);
        make_side(&a, b);
        if (form->is_sorted) sort_rows(&a);
        if (flags & (SPARSUM_SYMMETRIC | SPARSUM_HERMITIAN)) halve(&a);
        for (int row = 0; row < ROWS; row++)
            for (int at = a.offsets[row]; at < a.offsets[row + 1]; at++) rows[at] = row + base, a.columns[at] += base;
        for (int row = 0; row <= ROWS; row++) a.offsets[row] += base;
        void *arrays[] = {has_triplets ? send(rows, sizeof rows, stream) : send(a.offsets, sizeof a.offsets, stream),
                          send(a.columns, sizeof a.columns, stream), send(a.values, sizeof a.values, stream),
                          send(b, sizeof b, stream), send(b, sizeof b, stream)};

        sparsum_solver *s;
        OK(s, sparsum_create(&s, "tol=1e-12"));
        OK(s, sparsum_set_options(s, form->options));
        OK(s, sparsum_set_stream(s, stream));
        OK(s, sparsum_set_matrix(s, ROWS, has_triplets ? a.entries : -1, arrays[0], arrays[1], arrays[2], base, flags));
        for (int step = 1; step <= 2; step++) {
            OK(s, sparsum_solve_many(s, 1, arrays[3], arrays[4], SPARSUM_DEVICE | SPARSUM_NO_GUESS | form->solve_flags));
            /* An ordering needs the offsets, the columns and the diagonal, once, and the fronts tell of their pivots. */
            const size_t bytes = newly_fetched(), pattern = *form->options && step == 1 ? sizeof a.columns + 20 * ROWS : 0;
            printf("form %td, step %d: %zu bytes came to the host; the matrix has %zu\n", form - FORMS, step, bytes, sizeof a);
            CHECK(bytes < pattern + sizeof a / 20);
            CHECK(!cudaMemcpy(x, arrays[4], sizeof x, cudaMemcpyDeviceToHost) && newly_fetched() >= sizeof x);
            CHECK(is_exact(x, 0, ROWS, 1.0 / step));
            if (step == 2) break;
            for (int at = 0; at < a.entries; at++) a.values[at] *= 2;
            CHECK(!cudaMemcpyAsync(arrays[2], a.values, sizeof a.values, cudaMemcpyHostToDevice, stream));
            OK(s, sparsum_set_values(s, arrays[2]));
        }
        EXPECT(s, sparsum_solve_many(s, 1, b, x, SPARSUM_DEVICE), SPARSUM_BAD_INPUT, "");
        if (has_triplets) EXPECT(s, sparsum_set_matrix(s, ROWS - 1, a.entries, arrays[0], arrays[1], arrays[2], base, flags), SPARSUM_BAD_INPUT, "outside the matrix");
        if (!form->flags) EXPECT(s, sparsum_set_matrix(s, ROWS, -1, arrays[0], arrays[1], arrays[2], base, flags | SPARSUM_SYMMETRIC), SPARSUM_BAD_INPUT, "both sides");
        OK(s, sparsum_solve_many(s, 1, b, x, SPARSUM_NO_GUESS));
        CHECK(is_exact(x, 0, ROWS, 0.5));
        sparsum_destroy(s);
        for (int at = 0; at < 5; at++) CHECK(!cudaFree(arrays[at]));
        newly_fetched();
    }
}
