/* Operations finish while the target, and then the initiator too, stays out of the library. */
#include "check.h"

enum { LARGE = 1 << 20 };
static long flag, answer, wide, lock;
static int narrow;
static uint64_t signal_word;

#define COMPUTE_UNTIL(word, value) while (__atomic_load_n(&(word), __ATOMIC_ACQUIRE) != (value)) usleep(200)

int main(void) {
    start();
    int last = pes - 1;
    char *far = shmem_malloc(LARGE), *sources[] = {shmem_malloc(LARGE), malloc(LARGE)};
    if (me == 0) {
        shmem_long_atomic_set(&flag, 1, last);
        COMPUTE_UNTIL(answer, 1);
        shmem_int_atomic_set(&narrow, 1, last);
        COMPUTE_UNTIL(answer, 2);
        shmem_uint64_atomic_or(&signal_word, 1, last);
        COMPUTE_UNTIL(answer, 3);
        EACH(i, 4) {
            fill(sources[i % 2], LARGE, i);
            shmem_putmem_signal_nbi(far, sources[i % 2], LARGE, &signal_word, i < 2 ? 2 + i : 1,
                                    i < 2 ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD, last);
            COMPUTE_UNTIL(answer, 4 + i);
            shmem_quiet();
        }
        shmem_getmem(sources[1], far, LARGE, last);
        CHECK(holds(sources[1], LARGE, 3) && shmem_int_atomic_swap(&narrow, 5, last) == 1);
        shmem_set_lock(&lock), shmem_clear_lock(&lock);
        /* More than a queue holds. */
        EACH(i, 1000) shmem_long_atomic_inc(&wide, last);
        COMPUTE_UNTIL(answer, 8);
    } else if (me == last) {
        COMPUTE_UNTIL(flag, 1);
        shmem_long_p(&answer, 1, 0);
        COMPUTE_UNTIL(narrow, 1);
        shmem_long_atomic_inc(&answer, 0);
        COMPUTE_UNTIL(signal_word, 1);
        shmem_long_atomic_set(&answer, 3, 0);
        EACH(i, 4) {
            COMPUTE_UNTIL(signal_word, 2u + i);
            CHECK(holds(far, LARGE, i));
            shmem_long_atomic_set(&answer, 4 + i, 0);
        }
        COMPUTE_UNTIL(wide, 1000);
        shmem_long_atomic_set(&answer, 8, 0);
    }
    return finish();
}
