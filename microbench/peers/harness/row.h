/* A contender is a pair of processes that measure one row after another, and sleep in between.
 *
 *   tagwire run -n 2 PROGRAM [VARIANT] @NAME
 *
 * Rank 0 prints "= ready", and then answers each line of its input,
 *
 *   OP rate|latency SIZE OFFSET registered|unregistered MICROSECONDS COUNT
 *
 * with "= NANOSECONDS" for each operation, or "= none" if the library has no such work. A count of 0
 * stands for as many as fill the time. An empty line ends both ranks. */
#pragma once
#include <stdint.h>

#include "link.h"

enum op { PUT, GET, PUT_SIGNAL, TAGGED_PUT, MESSAGE, ADD, FETCH_ADD, FETCH_ADD_32, COMPARE_SWAP, SWAP, OTHER };

extern struct row {
    char name[32];
    enum op op;
    bool is_rate, is_registered;
    /* Whether the name is one of tagwire's other ways to do `op`, such as in a batch. */
    bool is_special;
    bool is_adjacent;
    size_t size, offset;
    uint64_t microseconds, count;
} row;

/* What a contender defines. Both ranks call each, and `measure` gives 0 for work that it lacks. */
void start(const char *address, const char *variant);
double measure(void);
void stop(void);

/* A TAGWIRE_* variable, which scripts/compare sets so that all contenders use the same port. */
const char *setting(const char *name);
