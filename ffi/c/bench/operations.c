/*
 * Bursts of operations through the C interface, from rank 0 to rank 1, as in `tagwire bench`.
 * Under callgrind, it dumps a profile for each 8-byte operation.
 */
#include "../tests/check.h"

#include <valgrind/callgrind.h>

enum { BURST = 64, ARRIVALS = 0, COUNTER = 0, DATA = 4096, AREA = 1 << 20 };

struct ends {
    tw_context_t *context;
    tw_region_t *region;
    tw_remote_t *peer;
    char *source;
};

/* An operation on words that are not adjacent. */
#define ON_WORDS(name, call)                                              \
    __attribute__((noinline)) static void name(const struct ends *ends) { \
        tw_context_t *context = ends->context;                            \
        const tw_region_t *region = ends->region;                         \
        const tw_remote_t *peer = ends->peer;                             \
        const char *source = ends->source;                                \
        (void)region, (void)peer, (void)source;                           \
        for (size_t at = DATA; at < DATA + BURST * 64; at += 64) {        \
            if (__builtin_expect(call != TW_OK, 0)) CHECK(!#name);        \
        }                                                                 \
    }

ON_WORDS(put, tw_put(context, peer, at, source, 8))
ON_WORDS(tagged_put, tw_put_tagged(context, peer, at, source, 8, ARRIVALS, at))
ON_WORDS(put_signal, tw_put_signal(context, peer, at, source, 8, TW_SIGNAL_ADD, COUNTER, 1))
ON_WORDS(get, tw_get_region(context, peer, at, region, at, 8))
ON_WORDS(fetch_add, tw_fetch_add_region(context, peer, COUNTER, 1, region, at))
ON_WORDS(message, tw_send(context, 1, ARRIVALS, at, source, 8))
ON_WORDS(put_described,
         tw_post(context, &(tw_op_t){.size = sizeof(tw_op_t), .remote = peer, .offset = at,
                                     .bytes = source, .length = 8}))

static const struct operation {
    const char *name;
    void (*burst)(const struct ends *);
    bool is_batched, notifies;
} operations[] = {
    {"put", put, false, false},
    {"tagged-put", tagged_put, false, true},
    {"put-signal", put_signal, false, false},
    {"get", get, false, false},
    {"fetch-add", fetch_add, false, false},
    {"put-batched", put, true, false},
    {"message", message, false, true},
    {"message-batched", message, true, true},
    {"put-described", put_described, false, false},
};

/* Callgrind does not count the wait for the device. */
static void flush_uncounted(tw_context_t *context) {
    tw_flush_t flush;
    tw_error_t outcome;
    OK(tw_flush_start(context, &flush));
    do {
        CALLGRIND_TOGGLE_COLLECT;
        usleep(60000);
        CALLGRIND_TOGGLE_COLLECT;
    } while ((outcome = tw_flush_test(context, &flush)) == TW_WOULD_BLOCK);
    OK(outcome);
}

static void lead(const struct operation *op, const struct ends *ends, int bursts) {
    for (int burst = 0; burst < bursts; burst++) {
        if (op->is_batched) OK(tw_batch_begin(ends->context));
        op->burst(ends);
        if (op->is_batched) OK(tw_batch_end(ends->context));
        flush_uncounted(ends->context);
    }
}

static void follow(const struct operation *op, tw_queue_t *arrivals, int bursts) {
    tw_event_t event;
    for (int left = op->notifies ? bursts * BURST : 0; left; left--) {
        OK(tw_queue_wait(arrivals, NULL, &event));
    }
    OK(tw_queue_release(arrivals));
}

static void count(const struct operation *op, const struct ends *ends, int bursts) {
    CALLGRIND_ZERO_STATS;
    CALLGRIND_TOGGLE_COLLECT;
    lead(op, ends, bursts);
    CALLGRIND_TOGGLE_COLLECT;
}

int main(void) {
    static char source[8];
    alarm(1200);
    struct ends ends = {.source = source};
    tw_engine_t *engine;
    tw_inbox_t *inbox;
    tw_queue_t *arrivals;
    tw_remote_t *remotes[2];
    OK(tw_start(NULL, &engine));
    CHECK(tw_ranks(engine) == 2);
    OK(tw_context_create(engine, 0, &ends.context));
    OK(tw_inbox_open(engine, 0, &inbox));
    OK(tw_inbox_queue(inbox, ARRIVALS, 1024, &arrivals));
    OK(tw_region_allocate(engine, DATA + AREA, 0, &ends.region));
    memset(tw_region_address(ends.region), 1, DATA + AREA);
    OK(tw_exchange(engine, ends.region, NULL, remotes));
    ends.peer = remotes[1];

    for (size_t index = 0; index < sizeof operations / sizeof *operations; index++) {
        const struct operation *op = &operations[index];
        enum { WARM_UP = 4, COUNTED = 16 };
        if (tw_rank(engine) == 1) {
            follow(op, arrivals, WARM_UP + COUNTED);
            continue;
        }
        char label[64];
        snprintf(label, sizeof label, "%s %d", op->name, COUNTED * BURST);
        count(op, &ends, WARM_UP);
        count(op, &ends, COUNTED);
        CALLGRIND_DUMP_STATS_AT(label);
    }
    OK(tw_barrier(engine, NULL));
    tw_context_free(ends.context);
    tw_engine_free(engine);
    return 0;
}
