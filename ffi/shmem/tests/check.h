/* What every test shares. Include it first. A test ends with status 0 on every PE if it passes. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(claim) ((claim) ? (void)0 : failed(__FILE__, __LINE__, __func__, #claim))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(i, count) for (int i = 0; i < (int)(count); i++)

/* PEs write to the right, and so hear from the left. */
static int me, pes, left, right;

static inline void failed(const char *file, int line, const char *function, const char *claim) {
    fprintf(stderr, "%s:%d: in %s on PE %d of %d: not %s\n", file, line, function, me, pes, claim);
    _exit(99);
}

static inline void find_neighbours(void) {
    me = shmem_my_pe(), pes = shmem_n_pes();
    left = (me + pes - 1) % pes, right = (me + 1) % pes;
}

static inline void start(void) {
    shmem_init();
    find_neighbours();
}

static inline int finish(void) {
    shmem_finalize();
    return 0;
}

/* An emulated guest is slow, so it does less, and without --full less still. */
static inline int is_guest(void) { return getenv("SOFT_ROCE_GUEST") != NULL; }
static inline int is_reduced(void) { return getenv("REDUCED") != NULL; }
static inline int rounds(int full) { return is_guest() ? full / 20 + 2 : full; }

/* Data that differs by sender, round and position. */
static inline unsigned char pattern(int seed, size_t index) {
    return (unsigned char)((((uint32_t)index + 7919u * (uint32_t)seed) * 2654435761u) >> 24);
}

static inline void fill(void *bytes, size_t length, int seed) {
    for (size_t i = 0; i < length; i++) ((unsigned char *)bytes)[i] = pattern(seed, i);
}

static inline int holds(const void *bytes, size_t length, int seed) {
    for (size_t i = 0; i < length; i++)
        if (((const unsigned char *)bytes)[i] != pattern(seed, i)) return 0;
    return 1;
}
