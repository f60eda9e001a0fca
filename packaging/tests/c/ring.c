/* An OpenSHMEM program that is C and C++, and needs libm. */
#include <math.h>
#include <mpp/shmem.h>
#include <stdio.h>

static double from_left;

int main(void) {
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    shmem_double_p(&from_left, cbrt(8.0 * pes * pes * pes), (me + 1) % pes);
    shmem_barrier_all();
    if (me == 0) printf("a ring of %.0f\n", from_left / 2);
    shmem_finalize();
    return 0;
}
