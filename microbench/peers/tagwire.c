/* tagwire, through its C interface. */
#include <tagwire.h>

#include "harness/trial.h"

#define OK(call) (__builtin_expect((call) != TW_OK, 0) ? fail("%s: %s", #call, tw_last_message()) : (void)0)
/* Longer registered bytes go with a tag or a signal through a descriptor, which saves a copy on verbs. */
enum { ARRIVALS = 0, SHORT = 1024 };

static tw_engine_t *engine;
static tw_context_t *context;
static tw_queue_t *queue;
static tw_region_t *memory;
static tw_remote_t *remotes[2], *peer;

static int allgather(const void *mine, void *all, size_t length, void *) {
    memcpy((char *)all + !leads * length, mine, length);
    link_swap(mine, (char *)all + leads * length, length);
    return 0;
}

void start(const char *, const char *) {
    tw_inbox_t *inbox;
    OK(tw_join(&(tw_host_t){.size = sizeof(tw_host_t), .rank = !leads, .ranks = 2, .allgather = allgather}, NULL,
               &engine));
    OK(tw_context_create(engine, 0, &context));
    OK(tw_inbox_open(engine, 0, &inbox));
    OK(tw_inbox_queue(inbox, ARRIVALS, 1024, &queue));
    OK(tw_connect(context, leads));
}

void stop(void) {
    OK(tw_barrier(engine, NULL));
    tw_context_free(context);
    tw_engine_free(engine);
}

bool offers_row(void) { return !row.is_special; }

void settle(void) {
    OK(tw_queue_release(queue));
    OK(tw_flush(context));
    link_meet(NULL);
}

char *expose(size_t length) {
    OK(tw_region_allocate(engine, length, 0, &memory));
    OK(tw_exchange(engine, memory, NULL, remotes));
    peer = remotes[leads];
    return tw_region_address(memory);
}

void withdraw(void) {
    tw_remote_free(remotes[0]), tw_remote_free(remotes[1]);
    link_meet(NULL);
    OK(tw_region_deregister(memory));
}

INLINE uint32_t action(enum op op) {
    return op == SWAP ? TW_SWAP : op == COMPARE_SWAP ? TW_COMPARE_SWAP : TW_ADD;
}

INLINE uint32_t type(enum op op) { return op == FETCH_ADD_32 ? TW_U32 : TW_U64; }

/* A put from a region with a tag or a signal has no function of its own. */
INLINE void post_described(enum op op, struct turn turn) {
    tw_op_t described = {.size = sizeof described,
                         .remote = peer,
                         .offset = turn.remote,
                         .region = memory,
                         .region_offset = turn.local - region,
                         .length = turn.size,
                         .value = 1};
    if (op == PUT_SIGNAL) described.signal = TW_SIGNAL_ADD, described.signal_offset = COUNTER;
    if (op == TAGGED_PUT) described.signal = TW_SIGNAL_TAG, described.target = ARRIVALS, described.tag = turn.index;
    OK(tw_post(context, &described));
}

INLINE void fetch_now(enum op op, struct turn turn) {
    uint64_t *old = (uint64_t *)turn.local, value = operand(op, turn);
    if (op == FETCH_ADD) OK(tw_fetch_add(context, peer, COUNTER, 1, old));
    else if (op == COMPARE_SWAP) OK(tw_compare_swap(context, peer, COUNTER, turn.number, value, old));
    else OK(tw_atomic(context, peer, COUNTER, action(op), type(op), 0, value, old));
}

/* Whether the post waits for its own end. */
INLINE bool is_blocking(enum op op, size_t size, bool is_alone) {
    return op == GET ? !row.is_registered || (is_alone && size == 8) : op > ADD && is_alone;
}

INLINE void post(enum op op, struct turn turn) {
    size_t at = turn.remote, size = turn.size, local = turn.local - region;
    bool is_borrowed = size <= (op == PUT ? 8 : SHORT) || !row.is_registered;
    if (is_blocking(op, size, turn.is_last && !row.is_rate))
        op == GET ? OK(tw_get(context, peer, at, turn.local, size)) : fetch_now(op, turn);
    else if (op == GET) OK(tw_get_region(context, peer, at, memory, local, size));
    else if (op == PUT && is_borrowed) OK(tw_put(context, peer, at, turn.local, size));
    else if (op == PUT) OK(tw_put_region(context, peer, at, memory, local, size));
    else if (op == PUT_SIGNAL && is_borrowed)
        OK(tw_put_signal(context, peer, at, turn.local, size, TW_SIGNAL_ADD, COUNTER, 1));
    else if (op == TAGGED_PUT && is_borrowed)
        OK(tw_put_tagged(context, peer, at, turn.local, size, ARRIVALS, turn.index));
    else if (op == MESSAGE) OK(tw_send(context, leads, ARRIVALS, turn.index, turn.local, size));
    else if (op == ADD) OK(tw_add(context, peer, COUNTER, 1));
    else if (op == FETCH_ADD) OK(tw_fetch_add_region(context, peer, COUNTER, 1, memory, local));
    else if (is_atomic(op))
        OK(tw_atomic_region(context, peer, COUNTER, action(op), type(op), turn.number, operand(op, turn), memory, local));
    else post_described(op, turn);
}

INLINE void complete(enum op op) {
    if (!is_blocking(op, row.size, !row.is_rate)) OK(tw_flush(context));
}

INLINE void await_arrivals(enum op op, uint64_t count) {
    while (arrivals.count < count) {
        tw_event_t event;
        OK(tw_queue_wait(queue, NULL, &event));
        if (op == MESSAGE) message_arrived(event.payload, event.payload_length);
        else tag_arrived(event.tag);
    }
}

INLINE uint64_t await_change(size_t offset, uint64_t seen) {
    OK(tw_word_wait(memory, offset, TW_U64, TW_NOT_EQUAL, seen, NULL, &seen));
    return seen;
}

static void barrier(uint64_t count) {
    while (count--) OK(tw_barrier(engine, NULL));
}

static void empty_poll(uint64_t count) {
    while (leads && count--) OK(tw_progress(context, NULL));
}

static void register_memory(uint64_t count) {
    while (leads && count--) {
        tw_region_t *registered;
        OK(tw_region_register(engine, buffers + PAGE, row.size, 0, &registered));
        OK(tw_region_deregister(registered));
    }
}

const struct other others[] = {{"barrier", barrier}, {"empty-poll", empty_poll}, {"register", register_memory}, {0}};

#include "harness/loops.h"
