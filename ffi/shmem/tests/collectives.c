/* Collectives of many lengths, on teams and active sets. They follow each other with no barrier and
 * share their buffers, so one that lets a member leave too early corrupts the next. */
#include "check.h"

enum { MOST = 17000, MOST_PES = 8, GUARD = 0x5a5a5a5a };
static long psync[SHMEM_SYNC_SIZE];
static int *source, *dest, work[MOST / 2 + SHMEM_REDUCE_MIN_WRKDATA_SIZE];

/* With no team, it is an active set. */
static shmem_team_t team;
static int first, log_stride, size, member, turn;
#define SET first, log_stride, size, psync

static int value(int from, int index) { return turn * 1009 + from * 100003 + index; }

static void prepare(int count, int results) {
    turn++;
    EACH(i, count) source[i] = value(member, i);
    EACH(i, results + 1) dest[i] = GUARD;
}

static void broadcast(int n, int root, int *into) {
    prepare(n, n);
    if (team) CHECK(!shmem_broadcastmem(team, into, source, n * sizeof(int), root));
    else if (n % 2) shmem_broadcast32(into, source, n, root, SET);
    else shmem_broadcast64(into, source, n / 2, root, SET);
    /* An active set leaves its root's dest alone. */
    int is_kept = !team && member == root && into == dest;
    EACH(i, n) CHECK(into[i] == (is_kept ? GUARD : value(root, i)));
    CHECK(dest[n] == GUARD);
}

static int share(int from, int n, int is_even) { return is_even ? n : from % 3 == 1 ? 0 : n + 2 * from; }

static void collect(int n, int is_even) {
    int mine = share(member, n, is_even), total = 0, *next = dest;
    EACH(from, size) total += share(from, n, is_even);
    prepare(mine, total);
    if (team) CHECK(!(is_even ? shmem_fcollectmem : shmem_collectmem)(team, dest, source, mine * sizeof(int)));
    else if (n % 2) (is_even ? shmem_fcollect32 : shmem_collect32)(dest, source, mine, SET);
    else (is_even ? shmem_fcollect64 : shmem_collect64)(dest, source, mine / 2, SET);
    EACH(from, size) EACH(i, share(from, n, is_even)) CHECK(*next++ == value(from, i));
    CHECK(*next == GUARD);
}

static void alltoall(int n) {
    prepare(n * size, n * size);
    if (team) CHECK(!shmem_alltoallmem(team, dest, source, n * sizeof(int)));
    else if (n % 2) shmem_alltoall32(dest, source, n, SET);
    else shmem_alltoall64(dest, source, n / 2, SET);
    EACH(from, size) EACH(i, n) CHECK(dest[from * n + i] == value(from, member * n + i));
    CHECK(dest[n * size] == GUARD);
}

static void alltoalls(int n) {
    /* The width of an element, in bytes. */
    size_t width = team ? 1 : n % 2 ? 4 : 8;
    turn++;
    EACH(i, 3 * n * size) fill((char *)source + i * width, width, value(member, i));
    memset(dest, 0, 2 * n * size * width);
    if (team) CHECK(!shmem_alltoallsmem(team, dest, source, 2, 3, n));
    else (n % 2 ? shmem_alltoalls32 : shmem_alltoalls64)(dest, source, 2, 3, n, SET);
    EACH(from, size) EACH(i, n) {
        char *element = (char *)dest + 2 * (from * n + i) * width;
        CHECK(holds(element, width, value(from, 3 * (member * n + i))) && !element[width]);
    }
}

static void reduce(int n, int *into) {
    prepare(n, n);
    if (team) CHECK(!shmem_int_sum_reduce(team, into, source, n));
    else shmem_int_sum_to_all(into, source, n, first, log_stride, size, work, psync);
    EACH(i, n) CHECK(into[i] == size * value(0, i) + 100003 * size * (size - 1) / 2);
    CHECK(dest[n] == GUARD);
}

/* These sums round differently in each order. */
static void same_bits(int n) {
    float *parts = (float *)source, *sums = (float *)dest;
    EACH(i, n) parts[i] = (member % 2 ? 1e7f : 1) / (3 + member + i);
    shmem_float_sum_reduce(team, sums, parts, n);
    shmem_float_broadcast(team, parts, sums, n, 0);
    CHECK(!memcmp(parts, sums, n * sizeof(float)));
}

static void barriers(void) {
    static int counts[2];
    int next = (member + 1) % size;
    next = team ? shmem_team_translate_pe(team, next, SHMEM_TEAM_WORLD) : first + (next << log_stride);
    EACH(i, rounds(20)) {
        shmem_int_p(&counts[i % 2], ++turn, next);
        if (team) shmem_quiet(), shmem_team_sync(team);
        else if (i % 3) shmem_barrier(SET);
        else shmem_quiet(), shmem_sync(SET);
        CHECK(counts[i % 2] == turn);
    }
}

/* The lengths lie around a mailbox's cell, the most that is mailed, and a reduction's piece. */
static void all(void) {
    static const int lengths[] = {0, 1, 30, 31, 480, 481, 960, 961, 8193, MOST};
    turn = 0;
    EACH(i, COUNT(lengths)) {
        int n = lengths[i];
        if (is_guest() && n > (team == SHMEM_TEAM_WORLD ? 8193 : 961)) break;
        if (is_reduced() && n != 1 && n != 961) continue;
        broadcast(n, i % size, dest), broadcast(n, size - 1, source);
        collect(n, 1), collect(n, 0), collect(n / size, 1), collect(n / size + 1, 1);
        alltoall(n), alltoalls(n < 200 ? n : 2);
        reduce(n, dest), reduce(n, source);
        if (team) same_bits(n);
    }
    /* The root can run far ahead. */
    EACH(i, rounds(200)) broadcast(1, 0, dest);
    barriers();
    EACH(i, SHMEM_SYNC_SIZE) CHECK(psync[i] == SHMEM_SYNC_VALUE);
}

static void on_team(shmem_team_t chosen) {
    team = chosen, member = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
    if (team != SHMEM_TEAM_INVALID) all();
    shmem_barrier_all();
}

static void on_set(int start, int shift, int count) {
    team = SHMEM_TEAM_INVALID, first = start, log_stride = shift, size = count, member = (me - start) >> shift;
    all();
    shmem_barrier_all();
}

int main(void) {
    start();
    source = shmem_malloc((MOST + 16) * MOST_PES * sizeof(int));
    dest = shmem_malloc((MOST + 16) * MOST_PES * sizeof(int));
    on_team(SHMEM_TEAM_WORLD);
    on_set(0, 0, pes);
    if (pes > 2 && !is_reduced()) {
        shmem_team_t some;
        CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, NULL, 0, &some));
        on_team(some);
        CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, pes - 1, NULL, 0, &some));
        on_team(some);
        /* The even and the odd PEs, side by side. */
        on_set(me % 2, 1, (pes + 1 - me % 2) / 2);
    }
    return finish();
}
