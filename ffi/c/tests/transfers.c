/* Puts, gets, layouts, signal words, batches and flushes. */
#include "pair.h"

static void short_forms(void) {
    uint64_t word = 100 + me, got = 0;
    OK(tw_connect(context, other));
    /* The first of each may connect, and the second goes at its first attempt. */
    for (int round = 0; round < 2; round++) {
        OK(tw_put(context, peer, 0, &word, 8));
        OK(tw_put(context, peer, 8, "abc", 4));
        OK(tw_put(context, peer, 0, NULL, 0));
        OK(tw_fence(context));
        OK(tw_put_signal(context, peer, 16, &word, 8, TW_SIGNAL_ADD, 24, 2));
    }
    OK(tw_put_signal(context, peer, 32, "xy", 3, TW_SIGNAL_SET, 40, 9));
    OK(tw_word_wait(region, 40, TW_U64, TW_EQUAL, 9, TW_DRIVING(context), NULL));
    CHECK(!strcmp((char *)&words[4], "xy"));
    meet();
    CHECK(words[0] == 100 + other && !strcmp((char *)&words[1], "abc"));
    CHECK(words[2] == 100 + other && words[3] == 4);

    OK(tw_get(context, peer, 0, &got, 8));
    OK(tw_get_region(context, peer, 0, region, 48, 8));
    OK(tw_put_region(context, peer, 56, region, 0, 8));
    meet();
    CHECK(got == word && words[6] == word && words[7] == word);
}

static void long_buffers(void) {
    static char sent[40000], got[sizeof sent];
    for (size_t at = 0; at < sizeof sent; at++) sent[at] = (char)(at % 251 + me);
    tw_op_t *op = OP(.remote = peer, .offset = 4096, .bytes = sent, .length = sizeof sent);
    FAILS(TW_TOO_LARGE, tw_try_post(context, op));
    OK(tw_post(context, op));
    OK(tw_flush(context));
    OK(tw_get(context, peer, 4096, got, sizeof got));
    CHECK(!memcmp(sent, got, sizeof sent));
}

static void layouts(void) {
    uint64_t source[] = {1, 2, 3};
    tw_stride_t stride = {.block = 8, .count = 3, .remote_step = 16, .local_step = 8};
    tw_piece_t pieces[] = {{.remote = 32, .local = 0, .length = 8}, {0, 16, 8}};
    OK(tw_post(context, OP(.remote = peer, .offset = 80, .bytes = source, .length = 24,
                           .stride = &stride, .signal = TW_SIGNAL_ADD, .signal_offset = 128,
                           .signal_remote = peer, .value = 5)));
    meet();
    CHECK(words[10] == 1 && !words[11] && words[12] == 2 && words[14] == 3 && words[16] == 5);
    OK(tw_post(context, OP(.action = TW_GET, .remote = peer, .offset = 80, .region = region,
                           .region_offset = 160, .length = 24, .pieces = pieces, .piece_count = 2,
                           .signal = TW_SIGNAL_SET, .signal_offset = 136, .value = 6)));
    meet();
    CHECK(words[20] == 3 && !words[21] && words[22] == 1 && words[17] == 6);
}

static void batches(void) {
    tw_flush_t flush;
    FAILS(TW_MISUSE, tw_batch_end(context));
    OK(tw_batch_begin(context));
    FAILS(TW_MISUSE, tw_batch_begin(context));
    for (uint64_t word = 100; word < 400; word++) OK(tw_put(context, peer, word * 8, &word, 8));
    OK(tw_put(context, peer, 3200, "end", 4));
    FAILS(TW_MISUSE, tw_flush(context));
    FAILS(TW_MISUSE, tw_fetch_add(context, peer, 0, 1, NULL));
    FAILS(TW_MISUSE, tw_barrier(engine, TW_DRIVING(context)));
    OK(tw_batch_end(context));
    OK(tw_flush_start(context, &flush));
    EVENTUALLY(tw_flush_test(context, &flush));
    EVENTUALLY(tw_try_barrier(engine));
    for (uint64_t word = 100; word < 400; word++) CHECK(words[word] == word);

    tw_context_t *second;
    OK(tw_context_create(engine, 0, &second));
    FAILS(TW_MISUSE, tw_flush_test(second, &flush));
    OK(tw_batch_begin(second));
    OK(tw_put(second, peer, 3208, "freed", 6));
    tw_context_free(second);
    meet();
    CHECK(!strcmp((char *)&words[400], "end") && !strcmp((char *)&words[401], "freed"));
}

static void room_and_cost(void) {
    tw_room_t room;
    tw_cost_t cost;
    tw_transport_t transport;
    OK(tw_transport_to(engine, other, &transport));
    OK(tw_room(context, other, &room));
    CHECK(room.requests > 2);
    tw_op_t *op = OP(.remote = peer, .bytes = "12345678", .length = 8);
    OK(tw_cost(context, op, &cost));
    CHECK(cost.requests == (transport == TW_TRANSPORT_VERBS) && cost.target_cpu == TW_CPU_UNUSED);
    EVENTUALLY(tw_try_post(context, op));
    op->signal = TW_SIGNAL_TAG;
    OK(tw_cost(context, op, &cost));
    CHECK(cost.target_cpu == TW_CPU_POLLS);
}

int main(void) {
    begin(NULL);
    short_forms();
    long_buffers();
    layouts();
    batches();
    room_and_cost();
    return end();
}
