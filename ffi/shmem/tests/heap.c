/* The symmetric heap, whose size in bytes is the argument, and the queries. */
#include "check.h"

static void *symmetric(void *block, size_t length) {
    CHECK(block && shmem_addr_accessible(block, right));
    shmem_char_p((char *)block + length - 1, (char)(me + 1), right);
    shmem_barrier_all();
    CHECK(((char *)block)[length - 1] == left + 1);
    return block;
}

static void alignment(size_t heap) {
    void *small = shmem_malloc(1);
    for (size_t to = sizeof(void *); to <= heap / 4; to *= 4) {
        void *block = symmetric(shmem_align(to, 3), 3);
        CHECK((uintptr_t)block % to == 0);
        shmem_free(block);
    }
    CHECK((uintptr_t)small % 64 == 0 && !shmem_align(24, 8) && !shmem_align(64, 0));
    shmem_free(small);
}

static void reallocation(size_t heap) {
    char *block = shmem_realloc(NULL, 1000), *wall = shmem_malloc(8);
    /* A put that is still on its way must move with the block. */
    char sent[1000];
    fill(sent, 1000, me), shmem_putmem(block, sent, 1000, right);
    CHECK(holds(block = symmetric(shmem_realloc(block, 5000), 5000), 1000, left));
    CHECK(!shmem_realloc(block, heap + 4096) && holds(block, 1000, left));
    CHECK(holds(block = shmem_realloc(block, 100), 100, left));
    shmem_free(wall);
    CHECK(holds(block = symmetric(shmem_realloc(block, heap), heap), 100, left));
    CHECK(!shmem_realloc(block, 0));
}

static void exhaustion(size_t heap) {
    char *blocks[17];
    CHECK(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_malloc(heap + 4096) && !shmem_malloc(SIZE_MAX));
    CHECK(!shmem_calloc(SIZE_MAX / 2 + 2, 2));
    EACH(i, 16) memset(symmetric(blocks[i] = shmem_malloc(heap / 16), heap / 16), 0xff, heap / 16);
    CHECK(!shmem_malloc(heap / 16));
    EACH(i, 16) shmem_free(blocks[i * 7 % 16]);
    long *zeros = shmem_calloc(heap / 8, 8);
    CHECK(zeros && shmem_long_g(zeros + heap / 8 - 1, right) == 0);
    EACH(i, heap / 8) CHECK(!zeros[i]);
    shmem_free(zeros), shmem_free(NULL);
}

int main(int argc, char **argv) {
    char name[SHMEM_MAX_NAME_LEN];
    int major, minor, level;
    start_pes(0), find_neighbours();
    CHECK(argc == 2 && _my_pe() == me && _num_pes() == pes);
    shmem_info_get_version(&major, &minor), shmem_info_get_name(name), shmem_query_thread(&level);
    CHECK(major == 1 && minor == 5 && !strcmp(name, SHMEM_VENDOR_STRING) && level == SHMEM_THREAD_SERIALIZED);
    CHECK(shmem_pe_accessible(pes - 1) && !shmem_pe_accessible(pes) && !shmem_pe_accessible(-1));

    size_t heap = strtoull(argv[1], NULL, 10);
    alignment(heap), reallocation(heap), exhaustion(heap);
    shmem_free(symmetric(shmem_malloc_with_hints(9, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE), 9));
    shfree(symmetric(shrealloc(shmalloc(8), 999), 999)), shfree(symmetric(shmemalign(4096, 5), 5));
    /* As old programs do, it leaves the finalization to exit. */
    return 0;
}
