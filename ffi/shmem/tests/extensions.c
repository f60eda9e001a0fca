/* shmemx.h under contention. atomics.c has wait-then-set on each type. */
#include "check.h"

#include <mpp/shmemx.h>

static void take_turns(void) {
    static int turn, count;
    EACH(i, rounds(50)) {
        int mine = i * pes + me;
        CHECK(shmemx_int_wait_then_set(&turn, SHMEM_CMP_EQ, mine, -1, 0) == mine);
        CHECK(shmem_int_atomic_fetch_inc(&count, pes - 1) == mine);
        shmem_int_atomic_set(&turn, mine + 1, 0);
    }
}

static void tags(void) {
    enum { PUTS = 100, STEP = 150 };
    const uint64_t high = 0xfedcba9800000000u;
    char(*far)[PUTS * STEP] = shmem_malloc(PUTS * sizeof *far), mine[PUTS * STEP];
    shmemx_tag_t arrival;
    shmem_ctx_t ctx;
    CHECK(!shmem_ctx_create(0, &ctx) && !shmemx_tag_test(&arrival));
    EACH(form, 2) {
        shmem_barrier_all();
        EACH(i, rounds(PUTS)) {
            fill(mine, i * STEP, me + i + form);
            if (form) shmemx_ctx_putmem_tagged(ctx, far[i], mine, i * STEP, high + i, right);
            else shmemx_putmem_tagged(far[i], mine, i * STEP, i, right);
        }
        EACH(i, rounds(PUTS)) {
            if (i % 2) shmemx_tag_wait(&arrival);
            else while (!shmemx_tag_test(&arrival)) continue;
            CHECK(arrival.tag == form * high + i && arrival.pe == left && arrival.nelems == (size_t)i * STEP);
            CHECK(holds(far[i], i * STEP, left + i + form));
        }
    }
}

int main(void) {
    start();
    take_turns(), tags();
    return finish();
}
