/* Null and invalid arguments, and structs of other sizes. scripts/test-c also passes zeros to every
 * function. */
#include "pair.h"

#define INVALID(call) FAILS(TW_INVALID_ARGUMENT, call)

static void pointers(void) {
    uint64_t word = 0;
    INVALID(tw_put(NULL, peer, 0, &word, 8));
    INVALID(tw_put(context, NULL, 0, &word, 8));
    INVALID(tw_put(context, peer, 0, NULL, 8));
    CHECK(!strcmp(tw_last_message(), "the argument `bytes` is null"));
    INVALID(tw_put(context, peer, 0, &word, SIZE_MAX));
    INVALID(tw_get(context, peer, 0, NULL, 8));
    INVALID(tw_get_region(context, peer, 0, NULL, 0, 8));
    INVALID(tw_post(context, NULL));
    INVALID(tw_post(context, OP(.action = TW_GET, .remote = peer, .bytes = &word, .length = 8)));
    INVALID(tw_request(context, OP(.remote = peer), NULL));
    INVALID(tw_inbox_handler(inbox, 0, NULL, NULL));
    CHECK(tw_rank(NULL) == TW_NONE && tw_last_error() == TW_INVALID_ARGUMENT);
}

static void values(void) {
    tw_region_t *made = region;
    tw_stride_t stride = {0, 0, 0, 0};
    INVALID(tw_region_allocate(engine, 8, 1 << 20, &made));
    CHECK(!made);
    INVALID(tw_post(context, OP(.action = 99, .remote = peer)));
    INVALID(tw_post(context, OP(.signal = -1, .remote = peer)));
    INVALID(tw_post(context, OP(.action = TW_ADD, .type = TW_U16, .remote = peer)));
    INVALID(tw_post(context, OP(.action = TW_ADD, .signal = TW_SIGNAL_TAG, .remote = peer)));
    INVALID(tw_post(context, OP(.remote = peer, .stride = &stride, .piece_count = 1)));
    INVALID(tw_post(context, OP(.remote = peer, .region = region, .bytes = "")));
    INVALID(tw_put_signal(context, peer, 0, "1234567", 8, TW_SIGNAL_TAG, 8, 1));
    INVALID(tw_atomic(context, peer, 0, TW_PUT, TW_U64, 0, 0, NULL));
    INVALID(tw_word_test(region, 0, 6, TW_EQUAL, 0, NULL));
    INVALID(tw_word_test(region, 0, TW_U64, 6, 0, NULL));
    FAILS(TW_OUT_OF_RANGE, tw_put(context, peer, SIZE_MAX, "1234567", 8));
    INVALID(tw_atomic_region(context, peer, 0, TW_GET, TW_U64, 0, 0, region, 0));
    FAILS(TW_MISALIGNED, tw_fetch_add_region(context, peer, 4, 1, region, 0));
    FAILS(TW_UNKNOWN_RANK, tw_send(context, TW_NONE, 0, 0, NULL, 0));
    FAILS(TW_UNKNOWN_TARGET, tw_put_tagged(context, peer, 0, "1234567", 8, 5, 0));
}

static void sizes(void) {
    struct {
        tw_op_t op;
        uint64_t later;
    } newer = {*OP(.remote = peer), 0};
    newer.op.size = 0;
    INVALID(tw_post(context, &newer.op));
    newer.op.size = sizeof newer;
    OK(tw_post(context, &newer.op));
    newer.later = 1;
    INVALID(tw_post(context, &newer.op));
}

static void several_contexts(void) {
    tw_context_t *others[2] = {NULL, context};
    tw_request_t request;
    TW_INIT(tw_wait_t, wait);
    OK(tw_context_create(engine, 0, &others[0]));
    OK(tw_request(others[0], OP(.action = TW_FETCH, .remote = peer), &request));
    wait.context = context, wait.others = others, wait.other_count = 2;
    INVALID(tw_request_wait(&request, &wait, NULL));
    wait.other_count = 1;
    OK(tw_request_wait(&request, &wait, NULL));
    tw_context_free(others[0]);
}

int main(void) {
    begin(NULL);
    pointers();
    values();
    sizes();
    several_contexts();
    return end();
}
