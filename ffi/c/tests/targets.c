/* Counters, queues and handlers, in inboxes and contexts. */
#include "pair.h"

enum { COUNTER, QUEUE, ANNOUNCED, RELEASED, FETCHED };

static tw_counter_t *arrived, *ended;
static tw_queue_t *letters, *endings;
static int released, fetched;
static tw_request_t reply;

/* As a task runtime does: the message names a tile, and a tagged get tells its owner to free it. */
static void on_announcement(tw_poster_t *poster, const tw_event_t *event, void *data) {
    tw_handle_t handle;
    tw_remote_t *tile;
    CHECK(event->arrival == TW_ARRIVAL_MESSAGE && event->payload_length == sizeof handle);
    memcpy(&handle, event->payload, sizeof handle);
    OK(tw_import(data, &handle, &tile));
    OK(tw_poster_post(poster, OP(.action = TW_GET, .remote = tile, .region = region,
                                 .region_offset = 64, .length = tw_remote_length(tile),
                                 .signal = TW_SIGNAL_TAG, .target = RELEASED, .tag = event->tag)));
    tw_remote_free(tile);
    FAILS(TW_IN_HANDLER, tw_barrier(data, NULL));
}

static void on_release(tw_poster_t *poster, const tw_event_t *event, void *data) {
    (void)poster;
    CHECK(event->arrival == TW_ARRIVAL_GET && event->tag == 77 && event->length == 8);
    ++*(int *)data;
}

static void on_fetch(tw_poster_t *poster, const tw_event_t *event, void *data) {
    CHECK(event->error == TW_OK && event->arrival == TW_ARRIVAL_NONE && event->user_data == 5);
    OK(tw_poster_request(poster, OP(.action = TW_FETCH, .remote = peer, .offset = 56), &reply));
    ++*(int *)data;
}

static void counters(void) {
    uint64_t count;
    tw_op_t *op = OP(.remote = peer, .signal = TW_SIGNAL_SET_SLOT, .target = COUNTER, .value = 10,
                     .has_completion = true, .completion = COUNTER);
    OK(tw_post(context, op));
    op->signal = TW_SIGNAL_ADD_SLOT;
    OK(tw_post(context, op));
    OK(tw_put_tagged(context, peer, 0, "1234567", 8, COUNTER, 0));
    OK(tw_counter_wait(ended, TW_AT_LEAST, 2, TW_DRIVING(context), &count));
    OK(tw_counter_wait(arrived, TW_EQUAL, 21, TW_DRIVING(context), NULL));
    CHECK(count == 2 && tw_counter_value(arrived) == 21);
}

static void queues(void) {
    static char letter[TW_MAX_MESSAGE];
    tw_event_t event;
    FAILS(TW_WOULD_BLOCK, tw_queue_pop(endings, &event));
    OK(tw_post(context, OP(.remote = peer, .bytes = "abc", .length = 3, .signal = TW_SIGNAL_TAG,
                           .target = QUEUE, .tag = UINT64_MAX, .metadata = "meta",
                           .metadata_length = 5, .has_completion = true, .completion = QUEUE,
                           .user_data = 9)));
    OK(tw_queue_wait(letters, TW_DRIVING(context), &event));
    CHECK(event.arrival == TW_ARRIVAL_PUT && event.rank == other && event.tag == UINT64_MAX);
    CHECK(event.length == 3 && event.payload_length == 5 && !strcmp(event.payload, "meta"));
    EVENTUALLY(tw_queue_pop(endings, &event));
    CHECK(event.error == TW_OK && event.user_data == 9 && event.payload_length == 0);

    /* More than a ring holds, so each must give its room back. */
    for (int round = 0; round < 8; round++) {
        memset(letter, round, sizeof letter);
        OK(tw_send(context, other, QUEUE, round, letter, sizeof letter));
        OK(tw_queue_wait(letters, TW_DRIVING(context), &event));
        CHECK(event.tag == (uint64_t)round && event.payload_length == sizeof letter);
        CHECK(!memcmp(event.payload, letter, sizeof letter));
        if (round % 2) OK(tw_queue_release(letters));
    }
    OK(tw_post(context, OP(.action = TW_MESSAGE, .rank = other, .target = QUEUE, .bytes = "hi",
                           .length = 3, .tag = 4)));
    OK(tw_queue_wait(letters, TW_DRIVING(context), &event));
    CHECK(event.tag == 4 && !strcmp(event.payload, "hi"));
}

static void handlers(void) {
    tw_handle_t handle;
    tw_status_t status;
    words[7] = 500 + me;
    OK(tw_region_handle(region, &handle));
    OK(tw_handle_slice(&handle, 56, 8));
    OK(tw_send(context, other, ANNOUNCED, 77, &handle, sizeof handle));
    OK(tw_flush(context));
    while (!released) {
        OK(tw_inbox_progress(inbox, NULL));
        usleep(50);
    }
    meet();
    CHECK(words[8] == 500 + other);

    OK(tw_post(context, OP(.action = TW_GET, .remote = peer, .region = region, .length = 8,
                           .region_offset = 72, .has_completion = true, .completion = FETCHED,
                           .user_data = 5)));
    OK(tw_flush(context));
    OK(tw_request_wait(&reply, TW_DRIVING(context), &status));
    CHECK(fetched == 1 && status.value == 500 + other);
}

int main(void) {
    begin(NULL);
    OK(tw_inbox_counter(inbox, COUNTER, &arrived));
    OK(tw_inbox_queue(inbox, QUEUE, 16, &letters));
    OK(tw_inbox_handler(inbox, ANNOUNCED, on_announcement, engine));
    OK(tw_inbox_handler(inbox, RELEASED, on_release, &released));
    FAILS(TW_TARGET_TAKEN, tw_inbox_handler(inbox, QUEUE, on_release, NULL));
    OK(tw_context_counter(context, COUNTER, &ended));
    OK(tw_context_queue(context, QUEUE, 16, &endings));
    OK(tw_context_handler(context, FETCHED, on_fetch, &fetched));
    meet();
    counters();
    queues();
    handlers();
    tw_counter_free(arrived);
    tw_counter_free(ended);
    tw_queue_free(letters);
    tw_queue_free(endings);
    return end();
}
