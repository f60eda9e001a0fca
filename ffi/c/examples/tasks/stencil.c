/*
 * A five-point stencil on a torus, as a graph of tasks, checked against a serial run.
 *
 *   cc -pthread comm.c runtime.c stencil.c $(pkg-config --cflags --libs tagwire) -o stencil
 *   tagwire run -n 4 ./stencil
 */
#include "runtime.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#ifndef STEPS
#define STEPS 12
#endif

/* The grid is SIDE by SIDE tiles, of EDGE by EDGE cells. Step 0 writes the initial values. */
enum { SIDE = 5, TILES = SIDE * SIDE, EDGE = 32, CELLS = SIDE * EDGE };
enum { CENTRE, NORTH, SOUTH, WEST, EAST, POINTS };

static size_t ranks;
static double serial[2][CELLS][CELLS];
static atomic_size_t matched;

static double initial(size_t y, size_t x) {
    return (double)((y * 7919 + x * x * 31 + x * y) % 1009);
}

/* Both runs round alike, so their results must be equal to the bit. */
static double relax(double centre, double north, double south, double west, double east) {
    return (centre + north + south + west + east) / 5;
}

static void run_serially(void) {
    for (size_t step = 0; step <= STEPS; step++) {
        double(*old)[CELLS] = serial[(step + 1) % 2];
        for (size_t y = 0; y < CELLS; y++)
            for (size_t x = 0; x < CELLS; x++)
                serial[step % 2][y][x] =
                    step == 0 ? initial(y, x)
                              : relax(old[y][x], old[(y + CELLS - 1) % CELLS][x],
                                      old[(y + 1) % CELLS][x], old[y][(x + CELLS - 1) % CELLS],
                                      old[y][(x + 1) % CELLS]);
    }
}

/* Task step * TILES + tile computes that tile at that step. */

static size_t owner(size_t task) {
    return task % TILES % ranks;
}

static size_t around(size_t step, size_t tile, size_t list[MAX_EDGES]) {
    size_t row = tile / SIDE, column = tile % SIDE, first = step * TILES;
    list[CENTRE] = first + tile;
    list[NORTH] = first + (row + SIDE - 1) % SIDE * SIDE + column;
    list[SOUTH] = first + (row + 1) % SIDE * SIDE + column;
    list[WEST] = first + row * SIDE + (column + SIDE - 1) % SIDE;
    list[EAST] = first + row * SIDE + (column + 1) % SIDE;
    return POINTS;
}

static size_t inputs(size_t task, size_t list[MAX_EDGES]) {
    return task / TILES == 0 ? 0 : around(task / TILES - 1, task % TILES, list);
}

static size_t readers(size_t task, size_t list[MAX_EDGES]) {
    return task / TILES == STEPS ? 0 : around(task / TILES + 1, task % TILES, list);
}

/* A cell of the centre tile, or one beyond its edge. */
static double cell(const void *tiles[], int y, int x) {
    int which = y < 0 ? NORTH : y == EDGE ? SOUTH : x < 0 ? WEST : x == EDGE ? EAST : CENTRE;
    const double *cells = tiles[which];
    return cells[(y + EDGE) % EDGE * EDGE + (x + EDGE) % EDGE];
}

static void run(size_t task, const void *in[], void *output) {
    size_t step = task / TILES, top = task % TILES / SIDE * EDGE, left = task % SIDE * EDGE;
    double(*out)[EDGE] = output;
    for (int y = 0; y < EDGE; y++)
        for (int x = 0; x < EDGE; x++)
            out[y][x] = step == 0 ? initial(top + y, left + x)
                                  : relax(cell(in, y, x), cell(in, y - 1, x), cell(in, y + 1, x),
                                          cell(in, y, x - 1), cell(in, y, x + 1));
    if (step < STEPS) return;
    for (int y = 0; y < EDGE; y++)
        if (memcmp(out[y], &serial[STEPS % 2][top + y][left], sizeof out[y]) != 0)
            comm_fail("a tile differs from the serial run's");
    matched++;
}

int main(void) {
    size_t rank;
    comm_join(&rank, &ranks);
    run_serially();

    struct graph graph = {
        .tasks = (STEPS + 1) * TILES,
        .tile_bytes = EDGE * EDGE * sizeof(double),
        /* Neighbours are at most a step apart, so two versions of a tile are in use. The rest is
         * for tiles that have been read, while the news of that is on its way. */
        .live_tiles = 4 * TILES,
        .owner = owner,
        .inputs = inputs,
        .readers = readers,
        .run = run,
    };
    struct comm_totals totals = runtime_run(&graph, rank);

    size_t mine = 0;
    for (size_t tile = 0; tile < TILES; tile++) mine += owner(tile) == rank;
    if (matched != mine) comm_fail("a tile was not computed");
    if (totals.freed != mine * (STEPS + 1) + totals.fetched) comm_fail("the buffers do not add up");
    printf("rank %zu of %zu: %zu tiles match; fetched %zu, served %zu, freed %zu buffers once each\n",
           rank, ranks, mine, totals.fetched, totals.served, totals.freed);
    return 0;
}
