/* The rows of scripts/instructions through the C interface. Rank 0 is counted, and rank 1 is its peer. */
#include <stddef.h>
#include <tagwire.h>

#include "rows.h"

#define OK(call) (__builtin_expect((call) == TW_OK, 1) ? (void)0 : fail())

enum { ARRIVALS = 0, SIGNAL = offsetof(struct area, signal), STEP = sizeof(union slot) };
enum { FIRST = offsetof(struct area, slots), MIDDLE = FIRST + BURST / 2 * STEP, END = FIRST + BURST * STEP };

static struct {
    tw_context_t *context;
    tw_region_t *region;
    tw_remote_t *peer;
    tw_queue_t *arrivals;
    struct area *area;
    size_t rank, peer_rank;
} my;

static _Noreturn void fail(void) {
    fprintf(stderr, "%s: %s\n", tw_error_name(tw_last_error()), tw_last_message());
    _exit(1);
}

/* Pauses halfway, since a burst of signals would fill the send queue while the device is still at work. */
#define BURST_OF(name, call) \
    static void name([[maybe_unused]] size_t size) { \
        for (size_t at = FIRST; at < MIDDLE; at += STEP) OK(call); \
        UNCOUNTED(await_answers()); \
        for (size_t at = MIDDLE; at < END; at += STEP) OK(call); \
    }

/* A descriptor is filled in once, and then only what varies. */
#define POSTS_OF(name, change, ...) \
    static void name(size_t size) { \
        tw_op_t op = {.size = sizeof op, .remote = my.peer, .length = size, __VA_ARGS__}; \
        for (size_t at = FIRST; at < END; at += STEP) change = at, OK(tw_post(my.context, &op)); \
    }

BURST_OF(put, tw_put(my.context, my.peer, at, source, size))
BURST_OF(put_region, tw_put_region(my.context, my.peer, at, my.region, at, size))
BURST_OF(tagged_put, tw_put_tagged(my.context, my.peer, at, source, size, ARRIVALS, at))
BURST_OF(put_signal, tw_put_signal(my.context, my.peer, at, source, size, TW_SIGNAL_ADD, SIGNAL, 1))
BURST_OF(message, tw_send(my.context, my.peer_rank, ARRIVALS, at, source, size))
BURST_OF(get, tw_get_region(my.context, my.peer, at, my.region, at, size))
BURST_OF(fetch_add, tw_fetch_add_region(my.context, my.peer, at, OPERAND, my.region, at))
BURST_OF(fetch_add_32, tw_atomic_region(my.context, my.peer, at, TW_ADD, TW_U32, 0, OPERAND, my.region, at))
BURST_OF(swap, tw_atomic_region(my.context, my.peer, at, TW_SWAP, TW_U64, 0, OPERAND, my.region, at))
BURST_OF(empty_poll, tw_progress(my.context, NULL))
POSTS_OF(post_put, op.offset, .bytes = source)
POSTS_OF(post_tagged_put, op.offset = op.tag, .bytes = source, .signal = TW_SIGNAL_TAG, .target = ARRIVALS)
POSTS_OF(flip, op.offset, .action = TW_XOR, .type = TW_U64, .value = OPERAND)
POSTS_OF(post_get, op.offset = op.region_offset, .action = TW_GET, .region = my.region)

static void put_batched(size_t size) {
    OK(tw_batch_begin(my.context));
    put(size);
    OK(tw_batch_end(my.context));
}

static const struct row sent[] = {
    {"put/%zu", put, WRITES, INLINE_SIZES},
    {"put/%zu/tw_post", post_put, WRITES, SIZES(8, 100)},
    {"put-region/%zu", put_region, WRITES, REGION_SIZES},
    {"put-batched/%zu", put_batched, WRITES, SIZES(8)},
    {"tagged-put/%zu", tagged_put, TAGS, INLINE_SIZES},
    {"tagged-put/%zu/tw_post", post_tagged_put, TAGS, SIZES(8)},
    {"put-signal/%zu", put_signal, SIGNALS, INLINE_SIZES},
    {"message/%zu", message, SENDS, INLINE_SIZES},
    {"get/%zu", get, READS, INLINE_SIZES},
    {"get/%zu/tw_post", post_get, READS, SIZES(8)},
    {"fetch-add/%zu", fetch_add, FETCH_ADDS, SIZES(8)},
    {"fetch-add/%zu", fetch_add_32, FETCH_ADDS, SIZES(4)},
    {"swap/%zu", swap, SWAPS, SIZES(8)},
    {"xor/%zu", flip, XORS, SIZES(8)},
    {"empty-poll", empty_poll, NOTHING, SIZES(1)},
    {0},
};
static const struct row received[] = {{"receive-message/%zu", message, SENDS, SIZES(8)}, {0}};

static void flush(void) {
    tw_flush_t flush;
    tw_error_t outcome;
    OK(tw_flush_start(my.context, &flush));
    do UNCOUNTED(await_answers());
    while ((outcome = tw_flush_test(my.context, &flush)) == TW_WOULD_BLOCK);
    OK(outcome);
}

static void receive(void) {
    tw_event_t event;
    for (size_t at = FIRST; at < END; at += STEP) {
        OK(tw_queue_wait(my.arrivals, NULL, &event));
        CHECK(event.tag == at);
    }
    CHECK(row->effect != SENDS || !memcmp(event.payload, source, row_size));
    OK(tw_queue_release(my.arrivals));
}

static void be_sender(bool) {
    fill_near(my.area), meet();
    COUNTED(row->burst(row_size));
    if (row->effect != NOTHING) COUNTED(flush());
    check_near(my.area), meet();
}

static void be_receiver(bool) {
    fill_far(my.area), meet(), meet();
    if (row->effect == TAGS || row->effect == SENDS) COUNTED(receive());
    check_far(my.area), await_device();
}

int main(int, char **arguments) {
    tw_engine_t *engine;
    tw_inbox_t *inbox;
    tw_remote_t *remotes[2];
    prefixes = arguments + 1;
    OK(tw_start(NULL, &engine));
    CHECK(tw_ranks(engine) == 2);
    my.rank = tw_rank(engine), my.peer_rank = 1 - my.rank;
    OK(tw_context_create(engine, 0, &my.context));
    OK(tw_inbox_open(engine, 0, &inbox));
    OK(tw_inbox_queue(inbox, ARRIVALS, 4 * BURST, &my.arrivals));
    OK(tw_region_allocate(engine, sizeof(struct area), 0, &my.region));
    OK(tw_exchange(engine, my.region, NULL, remotes));
    my.area = tw_region_address(my.region), my.peer = remotes[my.peer_rank];
    /* So that an empty poll has a connection to look at. */
    OK(tw_connect(my.context, my.peer_rank));

    measure_rows(sent, my.rank == 0 ? be_sender : be_receiver);
    measure_rows(received, my.rank == 0 ? be_receiver : be_sender);
    OK(tw_barrier(engine, NULL));
    tw_context_free(my.context);
    tw_engine_free(engine);
}
