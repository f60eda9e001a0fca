/* Times and checks a row on any library. A library's file defines what is declared here, and then
 * includes loops.h. */
#pragma once
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "row.h"

#define INLINE static inline __attribute__((always_inline))

/* This rank's region. `buffers` is the same, or for an unregistered row plain memory laid out alike. */
extern char *region, *buffers;
extern struct layout layout;

/* One operation. */
struct turn {
    char *local;
    /* An offset in the peer's region. */
    size_t remote, size;
    /* From the start of its burst, which is also its tag, and from the start of the trial. */
    uint64_t index, number;
    /* Whether `complete` comes next. */
    bool is_last;
};

/* Work other than a transfer or an atomic. Both ranks run it, and it checks its own results. */
struct other {
    const char *name;
    void (*run)(uint64_t count);
};

/* What a library defines, besides `start`, `stop` and the inline functions of loops.h. */
extern const struct other others[];
bool offers_row(void);
/* Makes a region that the peer can reach. */
char *expose(size_t length);
void withdraw(void);
/* Ends a trial, serving the peer until it has ended too. */
void settle(void);

/* In loops.h. */
void run_loop(uint64_t count);

/* Memory to `free`, on transparent huge pages if it is as large as tagwire wants for those. */
char *allocate_private(size_t length);
double now_ns(void);
/* What an `other` spent on work that does not count. */
extern double untimed_ns;

/* A library reports each tag and message that arrives. */
extern struct arrivals {
    uint64_t count;
    bool is_wrong;
    const char *sent[2];
} arrivals;

INLINE void tag_arrived(uint64_t tag) {
    arrivals.is_wrong |= tag != (row.is_rate ? arrivals.count % BURST : 0);
    arrivals.count++;
}

INLINE void message_arrived(const void *bytes, size_t length) {
    uint64_t number = arrivals.count++;
    const char *sent = row.is_rate ? arrivals.sent[0] + slot(layout, number % BURST) : arrivals.sent[number % 2];
    arrivals.is_wrong |= length != layout.size || (length == 8 ? memcmp(bytes, sent, 8) : memcmp(bytes, sent, length));
}

INLINE bool is_atomic(enum op op) { return op >= ADD && op < OTHER; }

INLINE bool is_ping_pong(enum op op) { return !row.is_rate && op != GET && op < ADD; }

/* Every atomic counts the word up by one. */
INLINE uint64_t operand(enum op op, struct turn turn) { return op == SWAP || op == COMPARE_SWAP ? turn.number + 1 : 1; }

INLINE void pause_core(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

INLINE uint64_t load_word(size_t offset) { return __atomic_load_n((uint64_t *)(region + offset), __ATOMIC_ACQUIRE); }
