/* SHMEM_THREAD_MULTIPLE: shared and private contexts, and threads that block beside each other. */
#include "check.h"

#include <pthread.h>
#include <shmemx.h>

enum { THREADS = 3 };
static shmem_team_t parents[THREADS];
static shmem_ctx_t common;
static long total, baton[THREADS], gate;

static void *work(void *argument) {
    static int parts[THREADS], sums[THREADS], cells[THREADS];
    int id = (int)(intptr_t)argument;
    shmem_ctx_t own;
    CHECK(!shmem_ctx_create(id % 2 ? SHMEM_CTX_PRIVATE : SHMEM_CTX_SERIALIZED, &own));
    shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, common, own};
    EACH(i, 3 * rounds(300)) {
        shmem_ctx_t ctx = contexts[i % 3];
        shmem_ctx_long_atomic_inc(ctx, &total, 0);
        shmem_ctx_int_p(ctx, &cells[id], i, right), shmem_ctx_quiet(ctx);
        CHECK(shmem_ctx_int_g(ctx, &cells[id], right) == i);
    }
    shmem_ctx_destroy(own);

    /* Each waits for a thread that needs the default context meanwhile. */
    if (id > 0) shmem_long_wait_until(&baton[id], SHMEM_CMP_EQ, 1);
    if (id + 1 < THREADS) shmem_long_atomic_set(&baton[id + 1], 1, right);
    CHECK(shmemx_long_wait_then_set(&gate, SHMEM_CMP_EQ, THREADS - 1 - id, THREADS - id, right) == THREADS - 1 - id);

    EACH(i, rounds(40)) {
        shmem_team_t team;
        shmem_ctx_t ctx;
        CHECK(!shmem_team_split_strided(parents[id], 0, 1, pes, NULL, 0, &team));
        CHECK(!shmem_team_create_ctx(team, 0, &ctx));
        parts[id] = id + i;
        CHECK(!shmem_int_sum_reduce(team, &sums[id], &parts[id], 1) && sums[id] == pes * (id + i));
        shmem_team_destroy(team);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int level;
    CHECK(!shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) && level == SHMEM_THREAD_MULTIPLE);
    find_neighbours();
    CHECK(!shmem_ctx_create(0, &common));
    EACH(i, THREADS) CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &parents[i]));
    EACH(i, THREADS) CHECK(!pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i));
    EACH(i, THREADS) pthread_join(threads[i], NULL);
    shmem_barrier_all();
    CHECK(me || total == 3L * rounds(300) * THREADS * pes);
    return finish();
}
