/* How the C programs of scripts/instructions count. tagwire-instructions' meter.rs does the same in Rust. */
#pragma once
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define CHECK(truth) \
    (__builtin_expect(!!(truth), 1) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #truth), _exit(1)))
#define INLINE static inline __attribute__((always_inline))
#define COUNTED(work) (toggle(), work, toggle())
#define UNCOUNTED COUNTED

enum { BURST = 64 };

/* The starts of the names of the rows to count, up to a null pointer. None means all. */
static char **prefixes;

/* Inlined, it would misplace the instructions since the last jump. */
static __attribute__((noinline)) void toggle(void) { CALLGRIND_TOGGLE_COLLECT; }

/* Returns once the model has run all that was posted. It gives each queue a turn before each step of an opening. */
static void await_device(void) {
    for (int i = 0; i < 3; i++) CHECK(!close(open("/dev/infiniband/uverbs0", O_RDWR)));
}

/* Waits for the other rank, through the script's pipes. A barrier would leave work for the counted calls. */
static inline void meet(void) {
    enum { FROM_PEER = 8, TO_PEER = 9 };
    char byte = 0;
    CHECK(write(TO_PEER, &byte, 1) == 1 && read(FROM_PEER, &byte, 1) == 1);
}

static bool is_wanted(const char *name) {
    for (char **prefix = prefixes; *prefix; prefix++)
        if (!strncmp(name, *prefix, strlen(*prefix))) return true;
    return !*prefixes;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Each round has a burst of COUNTED operations. The line that is printed finds them in the model's trace.
 * The last round comes after the count, for checks that would disturb it. */
static void measure(const char *name, void (*round)(bool is_last)) {
    if (!is_wanted(name)) return;
    /* Traps are slow. */
    int rounds = getenv("MLX5_MODEL_TRAP") ? 4 : 16;
    for (int i = 0; i < rounds / 4; i++) round(false);
    double start = now();
    CALLGRIND_ZERO_STATS;
    for (int i = 0; i < rounds; i++) round(false);
    char label[64];
    snprintf(label, sizeof label, "%s %d", name, rounds * BURST);
    CALLGRIND_DUMP_STATS_AT(label);
    printf("%s %d %.6f %.6f\n", label, getpid(), start, now()), fflush(stdout);
    round(true);
}
