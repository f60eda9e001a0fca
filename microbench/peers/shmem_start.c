/* The least OpenSHMEM program, whose whole launch is timed. */
#include <shmem.h>

int main(void) {
    shmem_init();
    shmem_finalize();
    return 0;
}
