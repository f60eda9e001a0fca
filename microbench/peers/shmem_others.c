/* The work that only OpenSHMEM has: typed and strided transfers, global variables, locks and
 * collectives. These are on active sets, which version 1.4 has. */
#include "shmem_signal.h"

enum { SPACING = 4 };

static long global_words[MOST_SLOTS], global_lock, syncs[2][SHMEM_SYNC_SIZE];
static int global_count;

__attribute__((constructor)) static void clear_syncs(void) {
    for (int index = 0; index < SHMEM_SYNC_SIZE; index++) syncs[0][index] = syncs[1][index] = SHMEM_SYNC_VALUE;
}

static long *target(void) { return (long *)(region + incoming(layout)); }
static long *source(void) { return (long *)(region + outgoing(layout, 0)); }
static size_t scattered(uint64_t number) { return number * SCATTER % MOST_SLOTS; }

/* A word of the peer's source, for a check that is not timed. */
static long peers_word(size_t index) {
    double begun = now_ns();
    long word = shmem_long_g(source() + index, PEER);
    untimed_ns += now_ns() - begun;
    return word;
}

static void put_int(uint64_t count) {
    int *ints = (int *)target();
    if (!leads) return;
    for (uint64_t number = 0; number < count; number++) shmem_int_p(ints + scattered(number), number, PEER);
    shmem_quiet();
    CHECK(shmem_int_g(ints + scattered(count - 1), PEER) == (int)(count - 1));
}

static void put_strided(uint64_t count) {
    size_t words = row.size / 8;
    if (!leads) return;
    while (count--) shmem_long_iput(target(), source(), SPACING, 1, words, PEER);
    shmem_quiet();
    CHECK(shmem_long_g(target() + SPACING * (words - 1), PEER) == source()[words - 1]);
}

static void get_strided(uint64_t count) {
    size_t words = row.size / 8;
    if (!leads) return;
    while (count--) shmem_long_iget(target(), source(), 1, SPACING, words, PEER);
    CHECK(target()[words - 1] == peers_word(SPACING * (words - 1)));
}

/* Unlike the rate of put-signal, its target watches the word. */
static void signal_stream(uint64_t count) {
    if (!leads) return shmem_uint64_wait_until((uint64_t *)(region + COUNTER), SHMEM_CMP_GE, count);
    for (uint64_t number = 0; number < count; number++) put_signal(target() + scattered(number), source(), 8);
    shmem_quiet();
}

static void global_put(uint64_t count) {
    if (!leads) return;
    for (uint64_t number = 0; number < count; number++) shmem_long_p(global_words + scattered(number), number, PEER);
    shmem_quiet();
    CHECK(shmem_long_g(global_words + scattered(count - 1), PEER) == (long)count - 1);
}

static void global_fetch_add_32(uint64_t count) {
    static int expected;
    while (leads && count--) CHECK(shmem_int_atomic_fetch_add(&global_count, 1, PEER) == expected++);
}

static void lock(uint64_t count) {
    while (leads && count--) shmem_set_lock(&global_lock), shmem_clear_lock(&global_lock);
}

static void lock_contended(uint64_t count) {
    for (uint64_t number = 0; number < count; number++) {
        shmem_set_lock(&global_lock);
        shmem_long_p(target(), shmem_long_g(target(), 0) + 1, 0);
        shmem_clear_lock(&global_lock);
    }
    shmem_barrier_all();
    CHECK(!leads || *target() == 2 * (long)count);
}

static void barrier(uint64_t count) {
    while (count--) shmem_barrier_all();
}

/* The root takes turns, so that each broadcast waits for the last. */
static void broadcast(uint64_t count) {
    size_t words = row.size / 8;
    for (uint64_t number = 0; number < count; number++)
        shmem_broadcast64(target(), source(), words, number % 2, 0, 0, 2, syncs[number % 2]);
    CHECK(count < 2 || target()[words - 1] == peers_word(words - 1));
}

static void sum(uint64_t count) {
    size_t words = row.size / 8, room = words / 2 + SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1;
    CHECK(words + 2 * room <= layout.area / 8);
    for (uint64_t number = 0; number < count; number++)
        shmem_long_sum_to_all(target(), source(), words, 0, 0, 2, target() + words + number % 2 * room,
                              syncs[number % 2]);
    CHECK((uint64_t)target()[words - 1] == (uint64_t)source()[words - 1] + peers_word(words - 1));
}

const struct other others[] = {
    {"put-int", put_int},
    {"iput", put_strided},
    {"iget", get_strided},
    {"signal-stream", signal_stream},
    {"global-put", global_put},
    {"global-fetch-add-32", global_fetch_add_32},
    {"lock", lock},
    {"lock-contended", lock_contended},
    {"barrier", barrier},
    {"broadcast", broadcast},
    {"sum", sum},
    {0},
};
