/* Bursts of 8-byte operations from PE 0 to PE 1, for scripts/instructions. Under callgrind it dumps a
 * profile for each operation. */
#define _GNU_SOURCE
#include <sched.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { BURST = 64, STEP = 8, WARM_UP = 4, COUNTED = 16 };

static uint64_t globals[BURST * STEP + 1];

/* An operation on words that are not adjacent. */
#define BURST_OF(name, call) \
    __attribute__((noinline)) static void name(uint64_t *words, uint64_t *signal) { \
        (void)signal; \
        for (uint64_t *word = words; word < words + BURST * STEP; word += STEP) call; \
    }

BURST_OF(put, shmem_uint64_p(word, 1, 1))
BURST_OF(put_signal, shmem_uint64_put_signal(word, signal, 1, signal, 1, SHMEM_SIGNAL_ADD, 1))
BURST_OF(add, shmem_uint64_atomic_add(word, 1, 1))

static void count(void (*burst)(uint64_t *, uint64_t *), uint64_t *words, int bursts) {
    CALLGRIND_ZERO_STATS;
    while (bursts--) {
        CALLGRIND_TOGGLE_COLLECT;
        burst(words, words + BURST * STEP);
        CALLGRIND_TOGGLE_COLLECT;
        usleep(60000);
        CALLGRIND_TOGGLE_COLLECT;
        shmem_quiet();
        CALLGRIND_TOGGLE_COLLECT;
    }
}

static void dump(const char *name, void (*burst)(uint64_t *, uint64_t *), uint64_t *words) {
    char label[64];
    snprintf(label, sizeof label, "%s %d", name, COUNTED * BURST);
    count(burst, words, WARM_UP);
    count(burst, words, COUNTED);
    CALLGRIND_DUMP_STATS_AT(label);
}

int main(void) {
    shmem_init();
    uint64_t *heap = shmem_calloc(1, sizeof globals);
    if (!heap || shmem_n_pes() != 2) shmem_global_exit(2);
    if (shmem_my_pe() == 0) {
        /* A quiet then finds the device's answer at its first poll. */
        if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0})) shmem_global_exit(3);
        dump("put", put, heap);
        dump("put-global", put, globals);
        dump("put-signal", put_signal, heap);
        dump("add", add, heap);
    }
    shmem_barrier_all();
    int bursts = WARM_UP + COUNTED;
    int is_right = globals[STEP] == 1 && heap[STEP] == (uint64_t)bursts &&
                   heap[BURST * STEP] == (uint64_t)bursts * BURST;
    return shmem_my_pe() == 1 && !is_right;
}
