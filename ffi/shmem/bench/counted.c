/* The rows of scripts/instructions through OpenSHMEM, from PE 0 to PE 1.
 *
 * A quiet spins, so none is counted. The bursts follow one another without one, and so the posts that find the send
 * queue full retire the completions. */
#include <shmemx.h>

#include "rows.h"

static struct area globals, *heap;

/* Pauses halfway, since a burst of signals would fill the send queue while the device is still at work. */
#define BURST_OF(name, area, call) \
    static void name([[maybe_unused]] size_t size) { \
        union slot *slot = (area)->slots, *middle = slot + BURST / 2, *end = slot + BURST; \
        for (; slot < middle; slot++) call; \
        UNCOUNTED(await_answers()); \
        for (; slot < end; slot++) call; \
    }

BURST_OF(put, heap, shmem_putmem(slot, source, size, 1))
BURST_OF(put_value, heap, shmem_uint64_p(&slot->word, 0x0807060504030201, 1))
BURST_OF(put_global, &globals, shmem_putmem(slot, source, size, 1))
BURST_OF(put_region, heap, shmem_putmem_nbi(slot, slot, size, 1))
BURST_OF(tagged_put, heap, shmemx_putmem_tagged(slot, source, size, OPERAND, 1))
BURST_OF(put_signal, heap, shmem_putmem_signal(slot, source, size, &heap->signal, 1, SHMEM_SIGNAL_ADD, 1))
BURST_OF(get, heap, shmem_getmem_nbi(slot, slot, size, 1))
BURST_OF(fetch_add, heap, shmem_uint64_atomic_fetch_add_nbi(&slot->word, &slot->word, OPERAND, 1))
BURST_OF(fetch_add_32, heap, shmem_uint32_atomic_fetch_add_nbi(&slot->half, &slot->half, OPERAND, 1))
BURST_OF(swap, heap, shmem_uint64_atomic_swap_nbi(&slot->word, &slot->word, OPERAND, 1))
BURST_OF(flip, heap, shmem_uint64_atomic_xor(&slot->word, OPERAND, 1))

static void empty_poll(size_t) {
    shmemx_tag_t arrival;
    for (int i = 0; i < BURST; i++) CHECK(!shmemx_tag_test(&arrival));
}

static const struct row rows[] = {
    {"put/%zu", put, WRITES, INLINE_SIZES},
    {"put/%zu/value", put_value, WRITES, SIZES(8)},
    {"put/%zu/global", put_global, WRITES, SIZES(8)},
    {"put-region/%zu", put_region, WRITES, REGION_SIZES},
    {"tagged-put/%zu", tagged_put, TAGS, INLINE_SIZES},
    {"put-signal/%zu", put_signal, SIGNALS, INLINE_SIZES},
    {"get/%zu", get, READS, INLINE_SIZES},
    {"fetch-add/%zu", fetch_add, FETCH_ADDS, SIZES(8)},
    {"fetch-add/%zu", fetch_add_32, FETCH_ADDS, SIZES(4)},
    {"swap/%zu", swap, SWAPS, SIZES(8)},
    {"xor/%zu", flip, XORS, SIZES(8)},
    {"empty-poll", empty_poll, NOTHING, SIZES(1)},
    {0},
};

static struct area *area(void) { return row->burst == put_global ? &globals : heap; }

/* Only the last round is checked, since only a quiet promises that anything has arrived. */
static void be_sender(bool is_last) {
    if (is_last) shmem_quiet(), meet();
    fill_near(area()), meet();
    COUNTED(row->burst(row_size));
    await_answers();
    if (is_last) shmem_quiet(), check_near(area());
    meet();
}

static void be_receiver(bool is_last) {
    if (is_last) meet();
    fill_far(area()), meet(), meet();
    for (int i = 0; row->effect == TAGS && i < BURST; i++) {
        shmemx_tag_t arrival;
        shmemx_tag_wait(&arrival);
        CHECK(arrival.tag == OPERAND && arrival.nelems == row_size);
    }
    if (is_last) check_far(area());
    await_device();
}

int main(int, char **arguments) {
    prefixes = arguments + 1;
    shmem_init();
    heap = shmem_align(_Alignof(struct area), sizeof *heap);
    CHECK(heap && shmem_n_pes() == 2);
    measure_rows(rows, shmem_my_pe() == 0 ? be_sender : be_receiver);
    shmem_finalize();
}
