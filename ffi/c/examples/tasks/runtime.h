/* A dataflow scheduler. Each task reads the tiles of earlier tasks, and writes one of its own. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include "comm.h"

enum { MAX_EDGES = 8 };

/* Tasks are numbered from 0. `inputs` and `readers` fill in a list, and return its length. */
struct graph {
    size_t tasks;
    size_t tile_bytes;
    size_t live_tiles; /* the most that one rank can need at a time */
    size_t (*owner)(size_t task);
    size_t (*inputs)(size_t task, size_t list[MAX_EDGES]);
    size_t (*readers)(size_t task, size_t list[MAX_EDGES]);
    void (*run)(size_t task, const void *inputs[], void *output);
};

/* Runs this rank's tasks. Every rank calls it, once, after comm_join. */
struct comm_totals runtime_run(const struct graph *graph, size_t rank);

#endif
