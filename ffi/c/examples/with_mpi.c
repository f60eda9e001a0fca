/*
 * MPI and tagwire in one process: an engine on MPI_COMM_WORLD, and another on each half of it.
 * Both libraries sum the same numbers at the same time.
 *
 *   mpicc with_mpi.c $(pkg-config --cflags --libs tagwire) -o with_mpi
 *   mpirun -n 4 ./with_mpi
 */
#include <inttypes.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <tagwire.h>

enum { ARRIVALS };

/* A communicator, and an engine with the same ranks. */
struct team {
    MPI_Comm comm;
    tw_engine_t *engine;
    tw_context_t *context;
    tw_counter_t *arrivals;
    tw_region_t *words; /* one for each rank to write */
    tw_remote_t **peers;
};

/* An engine from tw_join knows no launcher, so ending the job is MPI's business. */
static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(tw_error_t error) {
    if (error != TW_OK) fail(tw_last_message());
}

static int allgather(const void *mine, void *all, size_t length, void *comm) {
    if (length > INT_MAX) return 1;
    int count = (int)length;
    return MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, *(MPI_Comm *)comm) != MPI_SUCCESS;
}

static struct team join(MPI_Comm comm) {
    struct team team = {.comm = comm};
    int rank, ranks;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);

    TW_INIT(tw_host_t, host);
    host.rank = (size_t)rank;
    host.ranks = (size_t)ranks;
    host.allgather = allgather;
    host.data = &comm;
    check(tw_join(&host, NULL, &team.engine));

    tw_inbox_t *inbox;
    check(tw_inbox_open(team.engine, 0, &inbox));
    check(tw_inbox_counter(inbox, ARRIVALS, &team.arrivals));
    tw_inbox_free(inbox);
    check(tw_context_create(team.engine, 0, &team.context));
    check(tw_region_allocate(team.engine, host.ranks * sizeof(uint64_t), 0, &team.words));
    team.peers = calloc(host.ranks, sizeof *team.peers);
    if (!team.peers) fail("out of memory");
    check(tw_exchange(team.engine, team.words, TW_DRIVING(team.context), team.peers));
    return team;
}

static uint64_t sum(struct team *team, uint64_t mine) {
    size_t rank = tw_rank(team->engine), ranks = tw_ranks(team->engine);
    uint64_t by_mpi, by_tagwire = 0;
    MPI_Request reduction;
    MPI_Iallreduce(&mine, &by_mpi, 1, MPI_UINT64_T, MPI_SUM, team->comm, &reduction);
    for (size_t peer = 0; peer < ranks; peer++)
        check(tw_put_tagged(team->context, team->peers[peer], rank * sizeof mine, &mine, sizeof mine,
                            ARRIVALS, 0));

    /* Neither library drives the other: while both have work under way, poll both. */
    for (int is_reduced = 0; !is_reduced || tw_counter_value(team->arrivals) < ranks;) {
        MPI_Test(&reduction, &is_reduced, MPI_STATUS_IGNORE);
        check(tw_progress(team->context, NULL));
    }
    /* After this, blocking in MPI or in the other engine holds up no peer. */
    check(tw_flush(team->context));

    const uint64_t *words = tw_region_address(team->words);
    for (size_t peer = 0; peer < ranks; peer++) by_tagwire += words[peer];
    if (by_tagwire != by_mpi) fail("the sums differ");
    return by_tagwire;
}

static void leave(struct team *team) {
    check(tw_barrier(team->engine, TW_DRIVING(team->context)));
    for (size_t peer = 0; peer < tw_ranks(team->engine); peer++) tw_remote_free(team->peers[peer]);
    free(team->peers);
    tw_counter_free(team->arrivals);
    tw_context_free(team->context);
    tw_region_free(team->words);
    tw_engine_free(team->engine);
}

int main(int argc, char **argv) {
    /* The engines have threads, which never call MPI. */
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm same_parity;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &same_parity);

    struct team world = join(MPI_COMM_WORLD), half = join(same_parity);
    uint64_t of_world = sum(&world, (uint64_t)rank + 1), of_half = sum(&half, (uint64_t)rank + 1);
    printf("rank %d of %d: the world's sum is %" PRIu64 ", my half's %" PRIu64 "\n", rank, ranks,
           of_world, of_half);
    leave(&half);
    leave(&world);

    MPI_Comm_free(&same_parity);
    MPI_Finalize();
    return 0;
}
