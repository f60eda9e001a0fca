/* `misuse N` has the last PE make mistake N while the others wait. With no argument it lists the line
 * that each must print on two PEs, as a regular expression. */
#include "check.h"

#include <shmemx.h>

static int chosen = -1, number;

#define MISTAKE(message, ...) \
    if (chosen < 0) puts(message); \
    else if (chosen == number++ && (me == pes - 1)) __VA_ARGS__
#define BAD(routine, cause, ...) MISTAKE(#routine " on PE 1: .*" cause, routine(__VA_ARGS__))

int main(int argc, char **argv) {
    static long word, words[2], sync[SHMEM_SYNC_SIZE];
    static uint64_t signal_word;
    static const long constant = 1;
    long own = 0, *block = NULL, *freed = NULL;
    shmem_ctx_t old_ctx = SHMEM_CTX_INVALID, ctx = old_ctx;
    shmem_team_t old_team = SHMEM_TEAM_INVALID, team = old_team, world = SHMEM_TEAM_WORLD;
    if (argc > 1) chosen = atoi(argv[1]), pes = 1;

    MISTAKE("shmem_long_p: shmem_init has not been called", shmem_long_p(&word, 1, 0));
    MISTAKE("shmem_init_thread: 9 is not a SHMEM_THREAD", shmem_init_thread(9, &number));
    if (chosen >= 0) {
        start();
        block = shmem_malloc(64), shmem_free(freed = shmem_malloc(64));
        /* Their successors take the same slots. */
        shmem_ctx_create(0, &old_ctx), shmem_ctx_destroy(old_ctx);
        shmem_team_split_strided(world, 0, 1, pes, NULL, 0, &old_team), shmem_team_destroy(old_team);
        shmem_team_split_strided(world, pes - 1, 1, 1, NULL, 0, &team), shmem_team_create_ctx(team, 0, &ctx);
    }

    BAD(shmem_long_p, "not symmetric", &own, 1, 0);
    BAD(shmem_long_p, "not symmetric", (long *)&constant, 1, 0);
    BAD(shmem_long_g, "not symmetric", &own, 0);
    BAD(shmem_putmem_nbi, "not symmetric", NULL, &own, 8, 0);
    BAD(shmem_long_iget, "not symmetric", words, &own, 1, 1, 1, 0);
    BAD(shmem_long_atomic_add, "not symmetric", &own, 1, 0);
    BAD(shmem_long_put_signal, "not symmetric", &word, &own, 1, (uint64_t *)&own, 1, SHMEM_SIGNAL_SET, 0);
    BAD(shmem_long_wait_until, "not symmetric", &own, SHMEM_CMP_EQ, 1);
    BAD(shmem_long_test_any, "not symmetric", &own, 1, NULL, SHMEM_CMP_EQ, 1);
    BAD(shmem_set_lock, "not symmetric", &own);
    BAD(shmem_long_sum_reduce, "not symmetric", world, &own, &word, 1);
    BAD(shmem_putmem, "not all symmetric", block, block, (size_t)1 << 40, 0);
    BAD(shmem_long_iput, "not all symmetric", block, words, 1L << 40, 1, 2, 0);
    BAD(shmem_long_get, "too large", block, block, SIZE_MAX / 8 + 2, 0);
    BAD(shmem_long_put, "null", block, NULL, 1, 0);
    BAD(shmem_long_atomic_fetch_nbi, "null", NULL, &word, 0);
    BAD(shmem_long_atomic_inc, "not aligned", (long *)((char *)block + 4), 0);

    BAD(shmem_long_p, "no PE 2", &word, 1, 2);
    BAD(shmem_long_g, "no PE -1", &word, -1);
    BAD(shmem_long_atomic_swap, "no PE 2", &word, 1, 2);
    BAD(shmem_ctx_long_p, "no PE 1 in a team of 1", ctx, &word, 1, 1);
    BAD(shmem_long_broadcast, "no PE 2", world, words, &word, 1, 2);
    BAD(shmemx_putmem_tagged, "no PE 2", &word, &own, 8, 1, 2);

    BAD(shmem_ctx_long_p, "freed", old_ctx, &word, 1, 0);
    BAD(shmem_ctx_quiet, "freed", old_ctx);
    BAD(shmem_ctx_quiet, "never created", (shmem_ctx_t)-1);
    BAD(shmem_ctx_destroy, "freed", old_ctx);
    BAD(shmem_ctx_long_g, "SHMEM_CTX_INVALID", SHMEM_CTX_INVALID, &word, 0);
    BAD(shmem_ctx_destroy, "default context", SHMEM_CTX_DEFAULT);
    BAD(shmem_team_sync, "destroyed", old_team);
    BAD(shmem_team_destroy, "predefined", world);
    BAD(shmem_barrier, "does not fit", 0, 1, 2, sync);
    BAD(shmem_barrier, "does not hold this PE", 0, 0, 1, sync);

    BAD(shmem_free, "not a block", freed);
    BAD(shmem_realloc, "not a block", block + 1, 8);
    BAD(shmem_clear_lock, "not set", &word);
    BAD(shmem_long_test, "not a SHMEM_CMP", &word, 77, 0);
    BAD(shmem_putmem_signal, "neither SHMEM_SIGNAL_SET", &word, &own, 8, &signal_word, 1, 77, 0);

    int is_late = chosen == number;
    if (is_late) shmem_finalize();
    BAD(shmem_long_p, "shmem_finalize has been called", &word, 1, 0);
    if (chosen >= 0 && !is_late) shmem_barrier_all();
    return 0;
}
