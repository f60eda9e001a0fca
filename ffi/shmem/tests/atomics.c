/* Every atomic on every type, and exact totals under contention. */
#include "check.h"
#include "types.h"

#include <shmemx.h>

/* Each word lies between two that must stay zero. Non-blocking results go to both kinds of memory. */
#define BEGIN(T) \
    static T words[3], symmetric; \
    T own, *word = &words[1], *old = ctx == SHMEM_CTX_DEFAULT ? &symmetric : &own, a = VALUE(T, 6); \
    (void)old
#define END(last) SETTLE(); CHECK(words[0] == 0 && *word == (last) && words[2] == 0); SETTLE()
#define POST(N, op, ...) (ON_CTX(N, op, __VA_ARGS__, right), shmem_ctx_quiet(ctx))
#define FETCH(N, op, ...) ON_CTX(N, op, __VA_ARGS__, right)
#define LATER(N, op, ...) (POST(N, op, old, __VA_ARGS__), *old)

#define EXTENDED(T, N) static void extended##N(shmem_ctx_t ctx) { \
    BEGIN(T); \
    POST(N, _atomic_set, word, a); \
    CHECK(FETCH(N, _atomic_fetch, (const T *)word) == a && LATER(N, _atomic_fetch_nbi, word) == a); \
    CHECK(FETCH(N, _atomic_swap, word, a + 1) == a && LATER(N, _atomic_swap_nbi, word, a + 2) == a + 1); \
    END(a + 2); }
#define STANDARD(T, N) static void standard##N(shmem_ctx_t ctx) { \
    BEGIN(T); \
    POST(N, _atomic_set, word, (T)-1), POST(N, _atomic_inc, word), POST(N, _atomic_add, word, a); \
    CHECK(FETCH(N, _atomic_fetch_inc, word) == a && LATER(N, _atomic_fetch_inc_nbi, word) == a + 1); \
    CHECK(FETCH(N, _atomic_fetch_add, word, 5) == a + 2); \
    CHECK(LATER(N, _atomic_fetch_add_nbi, word, (T)-7) == a + 7); \
    CHECK(FETCH(N, _atomic_compare_swap, word, 0, 9) == a && FETCH(N, _atomic_compare_swap, word, a, 9) == a); \
    CHECK(LATER(N, _atomic_compare_swap_nbi, word, a, 1) == 9); \
    CHECK(LATER(N, _atomic_compare_swap_nbi, word, 9, a) == 9); \
    CHECK(NAME(shmemx, N, _wait_then_set)(word, (T)-1 > 0 ? SHMEM_CMP_GT : SHMEM_CMP_LT, 0, 3, right) == a); \
    END(3); }
#define BITWISE_STEPS(N, C, plain, fetching) \
    POST(N, _atomic_set, word, model = a), POST(N, plain, word, (model C##= ~0x13, ~0x13)); \
    CHECK(FETCH(N, fetching, word, ~0x46) == model), model C##= ~0x46; \
    CHECK(LATER(N, fetching##_nbi, word, a + 99) == model), model C##= a + 99; \
    CHECK(FETCH(N, _atomic_fetch, word) == model);
#define BITWISE(T, N) static void bitwise##N(shmem_ctx_t ctx) { \
    BEGIN(T); \
    T model; \
    BITWISE_STEPS(N, &, _atomic_and, _atomic_fetch_and) \
    BITWISE_STEPS(N, |, _atomic_or, _atomic_fetch_or) \
    BITWISE_STEPS(N, ^, _atomic_xor, _atomic_fetch_xor) \
    END(model); }
#define OLD_EXTENDED(T, N) static void old_extended##N(shmem_ctx_t ctx) { \
    BEGIN(T); \
    CALL(N, _set, word, a, right), shmem_quiet(); \
    CHECK(CALL(N, _fetch, word, right) == a && CALL(N, _swap, word, a + 1, right) == a); \
    END(a + 1); }
#define OLD(T, N) static void old##N(shmem_ctx_t ctx) { \
    BEGIN(T); \
    CALL(N, _set, word, a, right), shmem_fence(); \
    CALL(N, _add, word, 4, right), CALL(N, _inc, word, right), shmem_quiet(); \
    CHECK(CALL(N, _fadd, word, 2, right) == a + 5 && CALL(N, _finc, word, right) == a + 7); \
    CHECK(CALL(N, _cswap, word, a + 8, 1, right) == a + 8); \
    END(1); }
AMO_TYPES(EXTENDED) FLOAT_TYPES(EXTENDED) AMO_TYPES(STANDARD) BITWISE_AMO_TYPES(BITWISE)
OLD_AMO_TYPES(OLD_EXTENDED) FLOAT_TYPES(OLD_EXTENDED) OLD_AMO_TYPES(OLD)

/* The owner takes part too, so all ways to a word must be atomic against each other. */
static void contention(void) {
    static int narrow[2];
    static long wide, tickets;
    long times = rounds(500), all = times * pes, drawn = 0;
    EACH(i, times) {
        shmem_int_atomic_inc(&narrow[i % 2], 0);
        drawn += shmem_long_atomic_fetch_inc(&wide, 0);
    }
    shmem_long_atomic_add(&tickets, drawn, 0);
    shmem_barrier_all();
    CHECK(me || (narrow[0] + narrow[1] == all && wide == all && tickets == all * (all - 1) / 2));
}

int main(void) {
    start();
    shmem_ctx_t contexts[2] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
    CHECK(!shmem_ctx_create(SHMEM_CTX_PRIVATE, &contexts[1]));
    EACH(c, 2) {
        size_t seen[3] = {0};
#define RUN_EXTENDED(T, N) if (is_due(&seen[0], sizeof(T))) extended##N(contexts[c]);
#define RUN_STANDARD(T, N) if (is_due(&seen[1], sizeof(T))) standard##N(contexts[c]);
#define RUN_BITWISE(T, N) if (is_due(&seen[2], sizeof(T))) bitwise##N(contexts[c]);
        AMO_TYPES(RUN_EXTENDED) FLOAT_TYPES(RUN_EXTENDED) AMO_TYPES(RUN_STANDARD) BITWISE_AMO_TYPES(RUN_BITWISE)
    }
#define RUN_OLD_EXTENDED(T, N) old_extended##N(SHMEM_CTX_DEFAULT);
#define RUN_OLD(T, N) old##N(SHMEM_CTX_DEFAULT);
    if (!is_reduced()) {
        OLD_AMO_TYPES(RUN_OLD_EXTENDED) FLOAT_TYPES(RUN_OLD_EXTENDED) OLD_AMO_TYPES(RUN_OLD)
    }
    contention();
    return finish();
}
