/* Lengths on both sides of each change of method, between every kind of memory. */
#include "check.h"

enum { MOST = 70001 };
static unsigned char global[2][MOST + 2];
static uint64_t arrived;

static void moves(unsigned char *far, unsigned char *near, size_t length) {
    static int seed;
    EACH(form, 4) {
        uint64_t next = arrived + 1;
        far[length] = near[length] = 0x5a, seed += pes;
        fill(near, length, seed + me);
        shmem_barrier_all();
        if (form == 0) shmem_putmem(far, near, length, right);
        if (form == 1) shmem_putmem_nbi(far, near, length, right);
        if (form == 2) shmem_putmem_signal(far, near, length, &arrived, next, SHMEM_SIGNAL_SET, right);
        if (form == 3) shmem_putmem_signal_nbi(far, near, length, &arrived, 1, SHMEM_SIGNAL_ADD, right);
        if (form % 2) shmem_quiet();
        /* The source is ours again. */
        memset(near, 0, length);
        if (form < 2) shmem_fence(), shmem_uint64_atomic_inc(&arrived, right);
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, next);
        CHECK(holds(far, length, seed + left) && far[length] == 0x5a);
        shmem_barrier_all();
        if (form % 2) shmem_getmem_nbi(near, far, length, right), shmem_quiet();
        else shmem_getmem(near, far, length, right);
        CHECK(holds(near, length, seed + me) && near[length] == 0x5a);
        shmem_barrier_all();
    }
}

/* More elements than a send queue holds. */
static void long_strides(void) {
    enum { N = 600 };
    static int far[3 * N];
    int near[2 * N];
    EACH(i, 2 * N) near[i] = me + i;
    shmem_int_iput(far, near, 3, 2, N, right);
    memset(near, 0, sizeof near);
    shmem_barrier_all();
    EACH(i, 3 * N) CHECK(far[i] == (i % 3 ? 0 : left + i / 3 * 2));
    shmem_int_iget(near, far, 2, 3, N, right);
    EACH(i, 2 * N) CHECK(near[i] == (i % 2 ? 0 : me + i));
}

int main(void) {
    static const size_t lengths[] = {0, 1, 9, 256, 255, 16383, 16385, 65535, 65536, MOST};
    start();
    unsigned char *heap = shmem_malloc(2 * (MOST + 2)), *own = malloc(MOST + 2);
    EACH(i, COUNT(lengths)) {
        if (is_reduced() && i % 3) continue;
        moves(heap + 1, own, lengths[i]);
        moves(heap, global[0] + 1, lengths[i]);
        moves(global[1], heap + MOST + 2, lengths[i]);
    }
    shmem_putmem(NULL, NULL, 0, right), shmem_getmem(NULL, NULL, 0, right);
    shmem_int_iput(NULL, NULL, 1, 1, 0, right), shmem_int_iget(NULL, NULL, 1, 1, 0, right);
    long_strides();
    free(own);
    return finish();
}
