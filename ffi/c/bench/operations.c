/*
 * Bursts of operations through the C interface, from rank 0 to rank 1, as in `tagwire bench`.
 *
 *   operations               under callgrind: dumps a profile for each 8-byte operation
 *   operations OP BYTES      prints the median nanoseconds for each operation
 */
#include "../tests/check.h"

#include <time.h>
#include <valgrind/callgrind.h>

enum { BURST = 64, ARRIVALS = 0, COUNTER = 0, DATA = 4096, AREA = 1 << 20 };

struct ends {
    tw_context_t *context;
    tw_region_t *region;
    tw_remote_t *peer;
    char *source;
    size_t length;
};

/* An operation on words that are not adjacent, or on slots of `length` bytes. */
#define ON_WORDS(name, call) BURST_OF(name, DATA + BURST * 64, at += 64, call)
#define ON_SLOTS(name, call) BURST_OF(name, DATA + BURST * length, at += length, call)
#define BURST_OF(name, end, step, call)                                              \
    __attribute__((noinline)) static void name(const struct ends *ends) {            \
        tw_context_t *context = ends->context;                                       \
        const tw_region_t *region = ends->region;                                    \
        const tw_remote_t *peer = ends->peer;                                        \
        const char *source = ends->source;                                           \
        size_t length = ends->length;                                                \
        (void)region, (void)peer, (void)source, (void)length;                        \
        for (size_t at = DATA; at < end; step) {                                     \
            if (__builtin_expect(call != TW_OK, 0)) CHECK(!#name);                   \
        }                                                                            \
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
ON_SLOTS(long_put, tw_put_region(context, peer, DATA + (at - DATA) % AREA, region,
                                 DATA + (at - DATA) % AREA, length))
ON_SLOTS(long_get, tw_get_region(context, peer, DATA + (at - DATA) % AREA, region,
                                 DATA + (at - DATA) % AREA, length))
ON_SLOTS(long_message, tw_send(context, 1, ARRIVALS, at, source, length))

static const struct operation {
    const char *name;
    void (*word)(const struct ends *), (*longer)(const struct ends *);
    bool is_batched, notifies;
} operations[] = {
    {"put", put, long_put, false, false},
    {"tagged-put", tagged_put, NULL, false, true},
    {"put-signal", put_signal, NULL, false, false},
    {"get", get, long_get, false, false},
    {"fetch-add", fetch_add, NULL, false, false},
    {"put-batched", put, NULL, true, false},
    {"message", message, long_message, false, true},
    {"message-batched", message, NULL, true, true},
    {"put-described", put_described, NULL, false, false},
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

static void lead(const struct operation *op, const struct ends *ends, int bursts, bool counts) {
    for (int burst = 0; burst < bursts; burst++) {
        if (op->is_batched) OK(tw_batch_begin(ends->context));
        (ends->length == 8 ? op->word : op->longer)(ends);
        if (op->is_batched) OK(tw_batch_end(ends->context));
        if (counts) flush_uncounted(ends->context);
        else OK(tw_flush(ends->context));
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
    lead(op, ends, bursts, true);
    CALLGRIND_TOGGLE_COLLECT;
}

static double time_of(const struct operation *op, const struct ends *ends, int bursts) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    lead(op, ends, bursts, false);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / bursts / BURST;
}

static int ascending(const void *left, const void *right) {
    return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

int main(int argc, char **argv) {
    static char source[TW_MAX_MESSAGE];
    alarm(1200);
    struct ends ends = {.source = source, .length = argc == 3 ? strtoul(argv[2], NULL, 0) : 8};
    CHECK((argc == 1 || argc == 3) && ends.length > 0 && AREA % ends.length == 0);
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
        enum { WARM_UP = 4, COUNTED = 16, TRIALS = 101 };
        int bursts = ends.length == 8 ? 1000 : 4;
        if (argc == 3 && strcmp(argv[1], op->name)) continue;
        CHECK(ends.length == 8 || op->longer);
        if (tw_rank(engine) == 1) {
            follow(op, arrivals, argc == 1 ? WARM_UP + COUNTED : TRIALS * bursts);
        } else if (argc == 1) {
            char label[64];
            snprintf(label, sizeof label, "%s %d", op->name, COUNTED * BURST);
            count(op, &ends, WARM_UP);
            count(op, &ends, COUNTED);
            CALLGRIND_DUMP_STATS_AT(label);
        } else {
            double times[TRIALS];
            for (int trial = 0; trial < TRIALS; trial++) times[trial] = time_of(op, &ends, bursts);
            qsort(times, TRIALS, sizeof *times, ascending);
            printf("%s %zu B: %.2f ns\n", op->name, ends.length, times[TRIALS / 2]);
        }
    }
    OK(tw_barrier(engine, NULL));
    tw_context_free(ends.context);
    tw_engine_free(engine);
    return 0;
}
