#include "trial.h"

#include <sys/mman.h>
#include <time.h>

char *region, *buffers;
struct layout layout;
struct arrivals arrivals;
double untimed_ns;

char *allocate_private(size_t length) {
    size_t page = length >= HUGE_PAGE / 2 ? HUGE_PAGE : PAGE;
    char *bytes = aligned_alloc(page, length = round_up(length, page));
    CHECK(bytes);
    if (page == HUGE_PAGE) madvise(bytes, length, MADV_HUGEPAGE);
    return bytes;
}

double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* An area's bytes. None is 0, and each differs between ranks and versions. */
static const char *pattern(bool of_leader, size_t version) {
    enum { SHIFT = 64 };
    static char *bytes;
    static size_t length;
    if (length < layout.area + 3 * SHIFT) {
        free(bytes);
        CHECK(bytes = aligned_alloc(PAGE, length = layout.area + PAGE));
        for (size_t at = 0; at < length; at++) bytes[at] = 1 + at % 251;
    }
    return bytes + (2 * of_leader + version) * SHIFT;
}

static char *destination(void) { return (row.op == GET ? buffers : region) + incoming(layout); }

static bool has_right_slots(uint64_t count) {
    const char *sent = pattern(!leads, is_ping_pong(row.op) ? (count - 1) % 2 : 0);
    for (size_t index = 0; index < count && index < BURST && index < layout.slots; index++) {
        size_t at = slot(layout, index);
        if (memcmp(destination() + at, sent + at, row.size)) return false;
        if (!row.is_rate) break;
    }
    return true;
}

static bool has_right_old_values(uint64_t count) {
    const uint64_t *fetched = (uint64_t *)(region + FETCHED);
    if (!row.is_rate) return *fetched == count - 1;
    for (uint64_t number = count > BURST ? count - BURST : 0; number < count; number++)
        if (fetched[number % BURST] != number) return false;
    return true;
}

static bool is_right(uint64_t count) {
    enum op op = row.op;
    bool is_target = !leads || is_ping_pong(op);
    bool counts = is_target && (op == PUT_SIGNAL || is_atomic(op));
    bool is_told = is_target && (op == TAGGED_PUT || op == MESSAGE);
    bool has_slots = op == GET ? leads : is_target && op < MESSAGE;
    return *(uint64_t *)(region + COUNTER) == (counts ? count : 0) && arrivals.count == (is_told ? count : 0) &&
           !arrivals.is_wrong && (!has_slots || has_right_slots(count)) &&
           (!leads || op <= ADD || has_right_old_values(count));
}

/* Gives the leader's nanoseconds to both ranks. */
static double trial(void (*run)(uint64_t), uint64_t count) {
    memset(region, 0, PAGE);
    memset(destination(), 0, layout.area - layout.offset);
    arrivals = (struct arrivals){.sent = {pattern(!leads, 0), pattern(!leads, 1)}};
    untimed_ns = 0;
    /* The follower speaks last, so it is awake when the clock starts. */
    link_meet(NULL);
    if (leads) link_receive(&(char){0}, 1);
    else link_send("", 1);

    double begun = now_ns();
    run(count);
    double mine = now_ns() - begun - untimed_ns, theirs;
    settle();
    if (row.op != OTHER && !is_right(count)) fail("wrong data in %s of %zu bytes", row.name, row.size);
    link_swap(&mine, &theirs, sizeof mine);
    return leads ? mine : theirs;
}

static double time_each(void (*run)(uint64_t)) {
    /* The warm-up touches every slot. */
    uint64_t count = !row.is_rate || row.op == OTHER ? 2 : layout.slots < BURST ? layout.slots : BURST;
    trial(run, count);
    if (row.count) return trial(run, row.count) / row.count;
    for (double wanted = row.microseconds * 1e3;;) {
        double spent = trial(run, count), growth = wanted / spent;
        if (growth < 1.5) return spent / count;
        count *= growth < 16 ? growth : growth < 128 ? growth / 8 : 16;
    }
}

double measure(void) {
    const struct other *other = others;
    while (other->name && strcmp(other->name, row.name)) other++;
    void (*run)(uint64_t) = row.op == OTHER ? other->run : run_loop;
    if (!run || (row.op == MESSAGE && row.size > MAX_MESSAGE) || !offers_row()) return 0;

    layout = layout_of(row.size, row.offset, row.is_adjacent);
    size_t versions = 1 + is_ping_pong(row.op), length = PAGE + (1 + versions) * layout.area;
    region = expose(length);
    CHECK(buffers = row.is_registered ? region : aligned_alloc(PAGE, length));
    for (size_t version = 0; version < versions; version++) {
        char *source = (row.op == GET ? region : buffers) + outgoing(layout, version);
        memcpy(source, pattern(leads, version), layout.area - layout.offset);
    }
    /* A ping-pong is reported one way. */
    double each = time_each(run) / (is_ping_pong(row.op) ? 2 : 1);
    withdraw();
    if (!row.is_registered) free(buffers);
    return each;
}
