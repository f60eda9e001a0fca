/* A profiler's routines replace the library's, and see the program's calls and no others. */
#include "check.h"

#include <mpp/pshmem.h>

static int inits, stores, barriers, allocations;

void shmem_init(void) { inits++, pshmem_init(); }
void shmem_long_p(long *dest, long value, int pe) { stores++, pshmem_long_p(dest, value, pe); }
void shmem_barrier_all(void) { barriers++, pshmem_barrier_all(); }
void *shmem_malloc(size_t size) { return allocations++, pshmem_malloc(size); }

int main(void) {
    start();
    long *word = shmem_malloc(sizeof *word);
    shmem_pcontrol(1), shmem_pcontrol(2, "more");
    shmem_long_p(word, 1, right), shmem_fence(), shmem_p(word, 2, right);
    shmem_barrier_all();
    CHECK(*word == 2);
    shmem_free(word), shfree(shmalloc(8)), shmem_finalize();
    CHECK(inits == 1 && stores == 2 && barriers == 1 && allocations == 1);
    return 0;
}
