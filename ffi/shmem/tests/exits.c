/* exits HOW STATUS: the last PE leaves in that way. Each PE has a line in its buffer by then. */
#include "check.h"

static void farewell(void) { printf("handler of PE %d\n", me); }

static void finalize_late(void) { shmem_barrier_all(), shmem_finalize(); }

int main(int argc, char **argv) {
    static long never;
    static char buffer[4096];
    CHECK(argc == 3);
    int status = atoi(argv[2]);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (!strcmp(argv[1], "all_finalize_in_handler")) atexit(finalize_late);
    start();
    printf("line of PE %d\n", me);
    if (me == pes - 1) atexit(farewell);
    shmem_barrier_all();
    if (!strcmp(argv[1], "all_global_exit")) shmem_global_exit(status);
    if (!strncmp(argv[1], "all_", 4)) return status;
    if (me == pes - 1) {
        if (!strcmp(argv[1], "global_exit")) shmem_global_exit(status);
        exit(status);
    }
    if (me == 1) shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    if (me == 2) shmem_barrier_all();
    for (volatile unsigned work = 0;;) work++;
}
