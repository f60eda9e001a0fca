/* The floor on one node: memcpy, atomic instructions and a ring, on the pages that tagwire would get. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/trial.h"

enum { RING = 256 << 10 };

/* It follows the receiver's region. A record is its number from 1, and then a message or a tag. */
struct ring {
    _Alignas(128) uint64_t taken, arrived_at_barrier;
    _Alignas(128) char records[RING];
};

static char *peer;
static size_t mapped;
static struct ring *inward, *outward;
static struct cursors {
    size_t record, records, write_at, read_at;
    uint64_t written, limit, read, told;
} ring;

/* Which is faster depends on the processor and on the work. */
static bool pauses;
#define SPIN_WHILE(condition) while (condition) pauses ? pause_core() : (void)0

void start(const char *, const char *variant) { pauses = !strcmp(variant, "pause"); }
void stop(void) {}
void settle(void) { link_meet(NULL); }
bool offers_row(void) { return true; }

static int create_file(size_t length) {
    bool is_large = length >= HUGE_PAGE / 2;
    mapped = round_up(length + sizeof(struct ring), HUGE_PAGE);
    int file = is_large ? memfd_create("floor", MFD_HUGETLB) : -1;
    if (file >= 0 && fallocate(file, 0, 0, mapped) == 0) return file;
    if (file >= 0) close(file);
    CHECK((file = memfd_create("floor", 0)) >= 0 && ftruncate(file, mapped) == 0);
    return file;
}

static char *map(int file, size_t length) {
    char *memory = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(memory != MAP_FAILED);
    if (length >= HUGE_PAGE / 2) madvise(memory, mapped, MADV_HUGEPAGE);
    close(file);
    return memory;
}

char *expose(size_t length) {
    char mine[64] = {0}, theirs[sizeof mine];
    int file = create_file(length);
    snprintf(mine, sizeof mine, "/proc/%d/fd/%d", getpid(), file);
    link_swap(mine, theirs, sizeof mine);
    peer = map(open(theirs, O_RDWR), length);
    link_meet(NULL);
    char *memory = map(file, length);
    inward = (struct ring *)(memory + length), outward = (struct ring *)(peer + length);
    size_t record = round_up(8 + (row.op == MESSAGE ? row.size : 8), row.is_rate ? 8 : 64);
    ring = (struct cursors){.record = record, .records = RING / record};
    memset(inward->records, 0, RING), memset(outward->records, 0, RING);
    return memory;
}

void withdraw(void) { munmap(region, mapped), munmap(peer, mapped); }

/* At the small sizes of the rows, a call of memcpy would cost more than the copy. */
INLINE void copy(void *to, const void *from, size_t size) {
    if (size == 1) memcpy(to, from, 1);
    else if (size == 24) memcpy(to, from, 24);
    else if (size == 100) memcpy(to, from, 100);
    else memcpy(to, from, size);
}

INLINE size_t after(size_t at) { return at + 2 * ring.record > RING ? 0 : at + ring.record; }

INLINE void write_record(const void *bytes, size_t size) {
    while (ring.written == ring.limit) ring.limit = __atomic_load_n(&outward->taken, __ATOMIC_ACQUIRE) + ring.records;
    char *record = outward->records + ring.write_at;
    ring.write_at = after(ring.write_at);
    copy(record + 8, bytes, size);
    __atomic_store_n((uint64_t *)record, ++ring.written, __ATOMIC_RELEASE);
}

INLINE void await_arrivals(enum op op, uint64_t count) {
    while (arrivals.count < count) {
        uint64_t *record = (uint64_t *)(inward->records + ring.read_at);
        SPIN_WHILE(__atomic_load_n(record, __ATOMIC_ACQUIRE) != ring.read + 1);
        if (op == MESSAGE) message_arrived(record + 1, layout.size);
        else tag_arrived(record[1]);
        ring.read_at = after(ring.read_at);
        if (++ring.read - ring.told > ring.records / 4)
            __atomic_store_n(&inward->taken, ring.told = ring.read, __ATOMIC_RELEASE);
    }
}

INLINE void post(enum op op, struct turn turn) {
    uint64_t *word = (uint64_t *)(peer + COUNTER), *old = (uint64_t *)turn.local, value = operand(op, turn);
    if (op == PUT || op == PUT_SIGNAL || op == TAGGED_PUT) copy(peer + turn.remote, turn.local, turn.size);
    if (op == GET) copy(turn.local, peer + turn.remote, turn.size);
    if (op == TAGGED_PUT) write_record(&turn.index, 8);
    if (op == MESSAGE) write_record(turn.local, turn.size);
    if (op == PUT_SIGNAL || op == ADD) __atomic_fetch_add(word, 1, __ATOMIC_RELEASE);
    if (op == FETCH_ADD) *old = __atomic_fetch_add(word, 1, __ATOMIC_ACQ_REL);
    if (op == FETCH_ADD_32) *(uint32_t *)old = __atomic_fetch_add((uint32_t *)word, 1, __ATOMIC_ACQ_REL);
    if (op == SWAP) *old = __atomic_exchange_n(word, value, __ATOMIC_ACQ_REL);
    if (op == COMPARE_SWAP) *old = __sync_val_compare_and_swap(word, turn.number, value);
    __asm__ volatile("" ::: "memory");
}

/* Stores are visible to all only after a fence. */
INLINE void complete(enum op op) {
    if (op != GET && !is_atomic(op)) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

INLINE uint64_t await_change(size_t offset, uint64_t seen) {
    uint64_t word;
    SPIN_WHILE((word = load_word(offset)) == seen);
    return word;
}

static void barrier(uint64_t count) {
    for (; count; count--) {
        __atomic_store_n(&outward->arrived_at_barrier, ++ring.written, __ATOMIC_RELEASE);
        SPIN_WHILE(__atomic_load_n(&inward->arrived_at_barrier, __ATOMIC_ACQUIRE) < ring.written);
    }
}

const struct other others[] = {{"barrier", barrier}, {0}};

#include "harness/loops.h"
