/* The communication layer: tiles in registered memory, and a thread that moves them. */
#ifndef COMM_H
#define COMM_H

#include <stddef.h>
#include <stdint.h>

/* A buffer that goes back to the pool with its last reference. */
struct tile;

/* Runs on the progress thread once a tile is here. To keep the tile, hold it. */
typedef void comm_arrival(uint64_t name, struct tile *tile);

struct comm_totals {
    size_t taken, freed; /* buffers */
    size_t fetched;      /* tiles that this rank got from others */
    size_t served;       /* tiles that others got from this rank */
};

void comm_join(size_t *rank, size_t *ranks);

/* Collective. `arrival` may run before it returns. */
void comm_start(size_t tiles, size_t tile_bytes, comm_arrival *arrival);

/* Collective. Waits for what was announced to be fetched. Fails unless every buffer is free. */
struct comm_totals comm_finish(void);

/* Any thread may call the rest. */

/* Has `rank` fetch the tile, which stays held until it has. */
void comm_announce(size_t rank, uint64_t name, struct tile *tile);

/* Says why, and ends the job on every rank. */
_Noreturn void comm_fail(const char *why);

struct tile *tile_take(void);
void tile_hold(struct tile *tile);
void tile_release(struct tile *tile);
void *tile_bytes(const struct tile *tile);

#endif
