/*
 * The only file that calls tagwire. A tile moves in three steps:
 *
 *   owner                               reader
 *   comm_announce holds the tile
 *              ------- message ------>  on_announced takes a buffer
 *              <----- tagged get -----
 *   on_read releases the tile           on_fetched hands the copy over, and releases it
 *
 * Workers only queue commands. One pinned thread owns the context, and runs the handlers.
 */
#define _GNU_SOURCE
#include "comm.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <tagwire.h>
#include <unistd.h>

/* An inbox and a context number their targets apart. */
enum { ANNOUNCED, READ };
enum { FETCHED };

struct tile {
    atomic_int references;
    uint64_t name; /* of a fetched copy */
    struct tile *next_free;
};

struct command {
    tw_op_t op;
    uint64_t name; /* an announcement's bytes */
    struct command *next;
};

static tw_engine_t *engine;
static tw_context_t *context;
static tw_listener_t *listener;
static comm_arrival *arrival;
static pthread_t progress_thread;
static int doorbell;
static atomic_bool is_finishing;
static atomic_size_t unread; /* announcements whose tile has not been fetched yet */
static struct comm_totals totals;

/* One region holds all tiles, so a tile's index names it, and nothing is registered later. */
static struct {
    pthread_mutex_t lock;
    tw_region_t *region;
    tw_remote_t **of_rank;
    struct tile *tiles, *free;
    size_t tile_bytes;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct {
    pthread_mutex_t lock;
    struct command *first, **end;
} commands = {PTHREAD_MUTEX_INITIALIZER, NULL, &commands.first};

_Noreturn void comm_fail(const char *why) {
    /* Several threads may fail at once, and only one may call exit. */
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&first);
    fprintf(stderr, "%s\n", why);
    tw_end_job(engine, 1);
    exit(1);
}

static void check(tw_error_t error) {
    if (error != TW_OK) comm_fail(tw_last_message());
}

static bool succeeded(tw_error_t error) {
    if (error != TW_WOULD_BLOCK) check(error);
    return error == TW_OK;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) comm_fail("out of memory");
    return memory;
}

/* Tiles */

static size_t index_of(const struct tile *tile) {
    return (size_t)(tile - pool.tiles);
}

void *tile_bytes(const struct tile *tile) {
    return (char *)tw_region_address(pool.region) + index_of(tile) * pool.tile_bytes;
}

struct tile *tile_take(void) {
    pthread_mutex_lock(&pool.lock);
    struct tile *tile = pool.free;
    if (!tile) comm_fail("the pool is empty");
    pool.free = tile->next_free;
    totals.taken++;
    pthread_mutex_unlock(&pool.lock);
    tile->references = 1;
    return tile;
}

void tile_hold(struct tile *tile) {
    if (tile->references++ < 1) comm_fail("a tile was used after it was freed");
}

void tile_release(struct tile *tile) {
    int left = --tile->references;
    if (left < 0) comm_fail("a tile was freed twice");
    if (left > 0) return;
    /* NaNs, so that a tile that is freed too early spoils the result. */
    memset(tile_bytes(tile), 0xff, pool.tile_bytes);
    pthread_mutex_lock(&pool.lock);
    tile->next_free = pool.free;
    pool.free = tile;
    totals.freed++;
    pthread_mutex_unlock(&pool.lock);
}

/* The protocol */

static void enqueue(tw_op_t op, uint64_t name) {
    struct command *command = allocate(1, sizeof *command);
    command->op = op;
    command->name = name;
    if (op.action == TW_MESSAGE) command->op.bytes = &command->name;
    pthread_mutex_lock(&commands.lock);
    *commands.end = command;
    commands.end = &command->next;
    pthread_mutex_unlock(&commands.lock);
}

void comm_announce(size_t rank, uint64_t name, struct tile *tile) {
    tile_hold(tile);
    unread++;
    TW_INIT(tw_op_t, message);
    message.action = TW_MESSAGE;
    message.rank = rank;
    message.target = ANNOUNCED;
    message.tag = index_of(tile);
    message.length = sizeof name;
    enqueue(message, name);
    eventfd_write(doorbell, 1);
}

static void on_announced(tw_poster_t *poster, const tw_event_t *event, void *data) {
    (void)poster, (void)data;
    struct tile *copy = tile_take();
    memcpy(&copy->name, event->payload, sizeof copy->name);

    TW_INIT(tw_op_t, get);
    get.action = TW_GET;
    get.rank = event->rank;
    get.offset = event->tag * pool.tile_bytes;
    get.region = pool.region;
    get.region_offset = index_of(copy) * pool.tile_bytes;
    get.length = pool.tile_bytes;
    /* The owner learns which of its tiles was read, and we learn which copy is full. */
    get.signal = TW_SIGNAL_TAG;
    get.target = READ;
    get.tag = event->tag;
    get.has_completion = true;
    get.completion = FETCHED;
    get.user_data = index_of(copy);
    /* Not through the poster: FETCHED is a target of our context. */
    enqueue(get, 0);
}

static void on_fetched(tw_poster_t *poster, const tw_event_t *event, void *data) {
    (void)poster, (void)data;
    if (event->error != TW_OK) comm_fail(tw_error_name(event->error));
    struct tile *copy = &pool.tiles[event->user_data];
    totals.fetched++;
    arrival(copy->name, copy);
    tile_release(copy);
}

static void on_read(tw_poster_t *poster, const tw_event_t *event, void *data) {
    (void)poster, (void)data;
    totals.served++;
    tile_release(&pool.tiles[event->tag]);
    unread--;
}

/* The progress thread */

static struct command *first_command(void) {
    pthread_mutex_lock(&commands.lock);
    struct command *command = commands.first;
    pthread_mutex_unlock(&commands.lock);
    return command;
}

/* Posts until there is no command or no room. Returns whether it posted any. */
static bool post_commands(void) {
    bool has_posted = false;
    for (struct command *command; (command = first_command());) {
        /* Not in on_announced, which can run inside tw_exchange, before there are remotes. */
        if (command->op.action == TW_GET) command->op.remote = pool.of_rank[command->op.rank];
        if (!succeeded(tw_try_post(context, &command->op))) break;
        pthread_mutex_lock(&commands.lock);
        commands.first = command->next;
        if (!commands.first) commands.end = &commands.first;
        pthread_mutex_unlock(&commands.lock);
        free(command);
        has_posted = true;
    }
    return has_posted;
}

static void sleep_until_needed(void) {
    bool may_sleep;
    check(tw_listener_arm(listener, &may_sleep));
    if (!may_sleep) return;
    struct pollfd both[] = {{tw_listener_fd(listener), POLLIN, 0}, {doorbell, POLLIN, 0}};
    if (poll(both, 2, -1) < 0 && errno != EINTR) comm_fail("poll failed");
    eventfd_t rings;
    eventfd_read(doorbell, &rings);
}

static void pin_to_last_core(void) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) comm_fail("cannot read the affinity");
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &cores)) last--;
    CPU_ZERO(&cores);
    CPU_SET(last, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) != 0) comm_fail("cannot pin the thread");
}

static void *make_progress(void *unused) {
    pin_to_last_core();
    /* The listener reports arrivals only, so sleep only once a flush has covered our own posts. */
    tw_flush_t flush;
    bool is_flushed = true;
    for (;;) {
        size_t events;
        check(tw_progress(context, &events));
        if (post_commands()) {
            check(tw_flush_start(context, &flush));
            is_flushed = false;
        }
        if (!is_flushed) is_flushed = succeeded(tw_flush_test(context, &flush));

        if (events > 0) continue;
        if (!is_flushed || first_command()) sched_yield();
        else if (is_finishing && unread == 0) return unused;
        else sleep_until_needed();
    }
}

/* Start and end */

void comm_join(size_t *rank, size_t *ranks) {
    check(tw_start(NULL, &engine));
    *rank = tw_rank(engine);
    *ranks = tw_ranks(engine);
}

void comm_start(size_t tiles, size_t bytes, comm_arrival *callback) {
    arrival = callback;
    pool.tile_bytes = bytes;
    pool.tiles = allocate(tiles, sizeof *pool.tiles);
    pool.of_rank = allocate(tw_ranks(engine), sizeof *pool.of_rank);
    for (size_t index = 0; index < tiles; index++) {
        pool.tiles[index].next_free = pool.free;
        pool.free = &pool.tiles[index];
    }
    check(tw_region_allocate(engine, tiles * bytes, TW_NO_ATOMIC, &pool.region));

    tw_inbox_t *inbox;
    check(tw_inbox_open(engine, 0, &inbox));
    check(tw_inbox_handler(inbox, ANNOUNCED, on_announced, NULL));
    check(tw_inbox_handler(inbox, READ, on_read, NULL));
    check(tw_inbox_listen(inbox, &listener));
    tw_inbox_free(inbox);
    check(tw_context_create(engine, 0, &context));
    check(tw_context_handler(context, FETCHED, on_fetched, NULL));

    /* Being collective, it also tells us that every peer's targets exist. */
    check(tw_exchange(engine, pool.region, TW_DRIVING(context), pool.of_rank));

    doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (doorbell < 0 || pthread_create(&progress_thread, NULL, make_progress, NULL) != 0)
        comm_fail("cannot start the progress thread");
}

struct comm_totals comm_finish(void) {
    is_finishing = true;
    eventfd_write(doorbell, 1);
    pthread_join(progress_thread, NULL);
    close(doorbell);
    if (totals.freed != totals.taken) comm_fail("a tile was never freed");
    /* No rank leaves while another still needs it. */
    check(tw_barrier(engine, TW_DRIVING(context)));

    for (size_t rank = 0; rank < tw_ranks(engine); rank++) tw_remote_free(pool.of_rank[rank]);
    tw_listener_free(listener);
    tw_context_free(context);
    tw_region_free(pool.region);
    tw_engine_free(engine);
    engine = NULL;
    free(pool.of_rank);
    free(pool.tiles);
    return totals;
}
