/* OpenSHMEM 1.4 has no put-with-signal, so there it is a put, a fence and an add. */
#pragma once
#include <shmem.h>

#include "harness/trial.h"

#define PEER ((int)leads)

INLINE void put_signal(void *to, const void *from, size_t size) {
#if SHMEM_MAJOR_VERSION > 1 || SHMEM_MINOR_VERSION >= 5
    shmem_putmem_signal(to, from, size, (uint64_t *)(region + COUNTER), 1, SHMEM_SIGNAL_ADD, PEER);
#else
    shmem_putmem_nbi(to, from, size, PEER);
    shmem_fence();
    shmem_ulong_atomic_add((unsigned long *)(region + COUNTER), 1, PEER);
#endif
}
