/* The work that tagwire's C interface, OpenSHMEM and UCX share: its memory, its sizes and its checks. */
#pragma once
#include "meter.h"

enum { LONGEST = 1024, OPERAND = 3, FAR_BYTE = 0x55 };

/* Each operation of a burst has a slot. There are gaps, so that nothing can merge them. */
struct area {
    _Alignas(64) uint64_t signal;
    _Alignas(64) union slot {
        uint64_t word;
        uint32_t half;
        uint8_t bytes[LONGEST + 64];
    } slots[BURST];
};

enum effect { NOTHING, WRITES, SIGNALS, TAGS, SENDS, READS, FETCH_ADDS, SWAPS, XORS };

struct row {
    /* With %zu for the size. */
    const char *name;
    void (*burst)(size_t size);
    enum effect effect;
    /* Up to a zero. */
    const size_t *sizes;
};

#define SIZES(...) (const size_t[]){__VA_ARGS__, 0}
#define INLINE_SIZES SIZES(1, 3, 8, 24, 100, 220)
#define REGION_SIZES SIZES(8, LONGEST)

/* The row that is being measured. */
static const struct row *row;
static size_t row_size;
/* What is sent from unregistered memory. Each near slot starts with the same. */
static uint8_t source[LONGEST];

/* The peer's service thread may have to do a 32-bit atomic, and the model cannot tell when it has. */
static inline void await_answers(void) {
    await_device();
    if (row->effect == FETCH_ADDS && row_size == 4) usleep(20000), await_device();
}

static void fill_near(struct area *near) {
    for (int i = 0; i < BURST; i++) memcpy(near->slots[i].bytes, source, row_size);
}

static void fill_far(struct area *far) {
    far->signal = 0;
    for (int i = 0; i < BURST; i++) memset(far->slots[i].bytes, FAR_BYTE, row_size + 1);
}

static void check_near(const struct area *near) {
    bool fetches = row->effect == READS || row->effect == FETCH_ADDS || row->effect == SWAPS;
    for (int i = 0; fetches && i < BURST; i++)
        for (size_t at = 0; at < row_size; at++) CHECK(near->slots[i].bytes[at] == FAR_BYTE);
}

static void check_far(const struct area *far) {
    const uint64_t old = FAR_BYTE * 0x0101010101010101;
    CHECK(far->signal == (row->effect == SIGNALS ? BURST : 0));
    for (const union slot *slot = far->slots; slot < far->slots + BURST; slot++) {
        CHECK(slot->bytes[row_size] == FAR_BYTE);
        switch (row->effect) {
        case WRITES:
        case SIGNALS:
        case TAGS: CHECK(!memcmp(slot->bytes, source, row_size)); break;
        case FETCH_ADDS: CHECK(row_size == 4 ? slot->half == (uint32_t)old + OPERAND : slot->word == old + OPERAND); break;
        case SWAPS: CHECK(slot->word == OPERAND); break;
        case XORS: CHECK(slot->word == (old ^ OPERAND)); break;
        default: CHECK(slot->bytes[0] == FAR_BYTE);
        }
    }
}

/* `rows` ends with one that has no name. */
static void measure_rows(const struct row *rows, void (*round)(bool is_last)) {
    for (size_t at = 0; at < LONGEST; at++) source[at] = at + 1;
    for (row = rows; row->name; row++) {
        for (const size_t *size = row->sizes; (row_size = *size); size++) {
            char name[48];
            snprintf(name, sizeof name, row->name, row_size);
            measure(name, round);
        }
    }
}
