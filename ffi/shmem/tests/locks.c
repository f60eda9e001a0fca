/* A lock excludes, completes its holder's puts, and can be tested. */
#include "check.h"

static void count_under(long *lock) {
    static int count;
    count = 0;
    shmem_barrier_all();
    EACH(i, rounds(200)) {
        if (i % 4) shmem_set_lock(lock);
        else while (shmem_test_lock(lock)) continue;
        shmem_int_p(&count, shmem_int_g(&count, pes - 1) + 1, pes - 1);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    CHECK(shmem_int_g(&count, pes - 1) == rounds(200) * pes);
    if (me == 0) CHECK(!shmem_test_lock(lock));
    shmem_barrier_all();
    if (me != 0) CHECK(shmem_test_lock(lock));
    shmem_barrier_all();
    if (me == 0) shmem_clear_lock(lock);
}

int main(void) {
    static long global;
    start();
    long *locks = shmem_calloc(pes, sizeof(long));
    count_under(&global), count_under(&locks[pes - 1]);
    /* Neighbours in an array are separate locks. */
    shmem_barrier_all();
    shmem_set_lock(&locks[me]), shmem_barrier_all(), shmem_clear_lock(&locks[me]);
    return finish();
}
