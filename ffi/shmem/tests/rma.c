/* Puts and gets of every type and width. */
#include "check.h"
#include "types.h"

static uint64_t signal_word;

#define TYPED(T, N) \
    static void rma##N(shmem_ctx_t ctx) { \
        static T far[8][6]; \
        T mine[6], got[4][6] = {{0}}; \
        EACH(i, 6) mine[i] = VALUE(T, me * 8 + i + 1); \
        memset(far, 0, sizeof far), signal_word = 0; \
        shmem_barrier_all(); \
        ON_CTX(N, _p, far[0], mine[0], right); \
        ON_CTX(N, _put, far[1], mine, 5, right); \
        ON_CTX(N, _put_nbi, far[2], mine, 5, right); \
        ON_CTX(N, _iput, far[3], mine, 3, 2, 2, right); \
        ON_CTX(N, _put_signal, far[4], mine, 5, &signal_word, 40, SHMEM_SIGNAL_SET, right); \
        shmem_ctx_fence(ctx); \
        ON_CTX(N, _put_signal_nbi, far[5], mine, 5, &signal_word, 2, SHMEM_SIGNAL_ADD, right); \
        CHECK(shmem_signal_wait_until(&signal_word, SHMEM_CMP_GT, 40) == 42); \
        EACH(i, 6) { \
            T sent = i < 5 ? VALUE(T, left * 8 + i + 1) : 0; \
            CHECK(far[0][i] == (i ? 0 : sent)); \
            CHECK(far[1][i] == sent && far[2][i] == sent && far[4][i] == sent && far[5][i] == sent); \
            CHECK(far[3][i] == (i % 3 ? 0 : VALUE(T, left * 8 + i / 3 * 2 + 1))); \
        } \
        SETTLE(); \
        CHECK(ON_CTX(N, _g, (const T *)&far[1][3], right) == mine[3]); \
        ON_CTX(N, _get, got[0], far[1], 4, right); \
        ON_CTX(N, _get_nbi, got[1], far[1], 4, right); \
        ON_CTX(N, _get_nbi, far[6], far[1], 4, right); \
        ON_CTX(N, _iget, got[2], far[1], 3, 2, 2, right); \
        SETTLE(); \
        EACH(i, 6) { \
            T wanted = i < 4 ? mine[i] : 0; \
            CHECK(got[0][i] == wanted && got[1][i] == wanted && far[6][i] == wanted); \
            CHECK(got[2][i] == (i % 3 ? 0 : mine[i / 3 * 2])); \
        } \
    }
RMA_TYPES(TYPED)

#define SIZED_CALL(op, ...) \
    (ctx == SHMEM_CTX_DEFAULT ? shmem##op(__VA_ARGS__) : shmem_ctx##op(ctx, __VA_ARGS__))
#define CONTIGUOUS(S, W) \
    static void contiguous##S(shmem_ctx_t ctx) { \
        static unsigned char far[4][64]; \
        unsigned char mine[64], got[2][64] = {{0}}; \
        fill(mine, 64, me), memset(far, 0, sizeof far), signal_word = 0; \
        shmem_barrier_all(); \
        SIZED_CALL(_put##S, far[0], mine, 3, right); \
        SIZED_CALL(_put##S##_nbi, far[1], mine, 3, right); \
        SIZED_CALL(_put##S##_signal, far[2], mine, 3, &signal_word, 1, SHMEM_SIGNAL_ADD, right); \
        SIZED_CALL(_put##S##_signal_nbi, far[3], mine, 3, &signal_word, 2, SHMEM_SIGNAL_ADD, right); \
        SETTLE(); \
        CHECK(shmem_signal_fetch(&signal_word) == 3); \
        EACH(i, 4) CHECK(holds(far[i], 3 * W, left) && !far[i][3 * W]); \
        SIZED_CALL(_get##S, got[0], far[0], 2, right); \
        SIZED_CALL(_get##S##_nbi, got[1], far[0], 2, right); \
        SETTLE(); \
        EACH(i, 2) CHECK(holds(got[i], 2 * W, me) && !got[i][2 * W]); \
    }
#define SIZED(S, W) CONTIGUOUS(S, W) \
    static void strided##S(shmem_ctx_t ctx) { \
        static unsigned char far[8][W]; \
        unsigned char mine[8][W], got[8][W] = {{0}}; \
        EACH(i, 8) fill(mine[i], W, me * 8 + i); \
        SIZED_CALL(_iput##S, far, mine, 3, 2, 3, right); \
        SETTLE(); \
        EACH(i, 8) CHECK(i % 3 ? !far[i][0] : holds(far[i], W, left * 8 + i / 3 * 2)); \
        SIZED_CALL(_iget##S, got, far, 2, 3, 3, right); \
        EACH(i, 6) CHECK(i % 2 ? !got[i][0] : holds(got[i], W, me * 8 + i)); \
        SETTLE(); \
        memset(far, 0, sizeof far); \
        contiguous##S(ctx); \
    }
CONTIGUOUS(mem, 1) SIZED(8, 1) SIZED(16, 2) SIZED(32, 4) SIZED(64, 8) SIZED(128, 16)

int main(void) {
    start();
    shmem_ctx_t contexts[2] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
    CHECK(!shmem_ctx_create(0, &contexts[1]));
    EACH(c, 2) {
        shmem_ctx_t ctx = contexts[c];
        size_t seen = 0;
#define RUN(T, N) if (is_due(&seen, sizeof(T))) rma##N(ctx);
        RMA_TYPES(RUN)
        if (is_reduced()) break;
        contiguousmem(ctx), strided8(ctx), strided16(ctx), strided32(ctx), strided64(ctx), strided128(ctx);
    }
    return finish();
}
