/* Where a row's bytes lie in each rank's region, as in `tagwire bench`: a header page, the incoming
 * area, and then an outgoing area for each version. A ping-pong alternates two versions. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
enum { BURST = 64, MOST_SLOTS = 512, FOOTPRINT = 1 << 20, SCATTER = 37, MAX_MESSAGE = 8192 };

/* In the header: the word that signals and atomics change, and a burst's operands and old values. */
enum { COUNTER = 0, OPERANDS = 1024, FETCHED = 2048 };

struct layout {
    size_t size, offset, stride, slots, step, area;
};

static inline size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

static inline struct layout layout_of(size_t size, size_t offset, bool is_adjacent) {
    size_t stride = is_adjacent ? size : round_up(size, 8), fitting = FOOTPRINT / stride;
    size_t slots = fitting >= MOST_SLOTS ? MOST_SLOTS : 1u << (31 - __builtin_clz(fitting | 1));
    size_t area = round_up(offset + slots * stride, PAGE);
    return (struct layout){size, offset, stride, slots, is_adjacent ? 1 : SCATTER, area};
}

static inline size_t slot(struct layout layout, size_t index) {
    return (index * layout.step & (layout.slots - 1)) * layout.stride;
}

static inline size_t incoming(struct layout layout) { return PAGE + layout.offset; }

static inline size_t outgoing(struct layout layout, size_t version) {
    return incoming(layout) + (1 + version) * layout.area;
}
