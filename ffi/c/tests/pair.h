/* Two ranks, each with a context, an inbox and a region that the other has imported. */
#ifndef PAIR_H
#define PAIR_H

#include "check.h"

enum { REGION_BYTES = 1 << 17 };

static tw_engine_t *engine;
static tw_context_t *context;
static tw_inbox_t *inbox;
static tw_region_t *region;
static tw_remote_t *remotes[2], *peer;
static uint64_t *words;
static size_t me, other;

static inline void begin(const tw_settings_t *settings) {
    OK(tw_start(settings, &engine));
    CHECK(tw_ranks(engine) == 2);
    me = tw_rank(engine);
    other = 1 - me;
    OK(tw_context_create(engine, 0, &context));
    OK(tw_inbox_open(engine, 0, &inbox));
    OK(tw_region_allocate(engine, REGION_BYTES, 0, &region));
    OK(tw_exchange(engine, region, NULL, remotes));
    peer = remotes[other];
    words = (uint64_t *)tw_region_address(region);
}

/* After this, each rank sees all that the other has posted. */
static inline void meet(void) {
    OK(tw_flush(context));
    OK(tw_barrier(engine, TW_DRIVING(context)));
}

static inline void release(void) {
    tw_remote_free(remotes[0]);
    tw_remote_free(remotes[1]);
    tw_region_free(region);
    tw_inbox_free(inbox);
    tw_context_free(context);
    tw_engine_free(engine);
}

static inline int end(void) {
    meet();
    release();
    return 0;
}

#define OP(...) (&(tw_op_t){.size = sizeof(tw_op_t), __VA_ARGS__})
#define BRIEFLY (&(tw_wait_t){.size = sizeof(tw_wait_t), .timeout_ns = 1000000})

/* Repeats a call while it says "not yet". */
#define EVENTUALLY(call)                                    \
    do {                                                    \
        tw_error_t outcome;                                 \
        while ((outcome = (call)) == TW_WOULD_BLOCK) {      \
            OK(tw_progress(context, NULL));                 \
            usleep(50);                                     \
        }                                                   \
        check(outcome == TW_OK, #call, __FILE__, __LINE__); \
    } while (0)

#endif
