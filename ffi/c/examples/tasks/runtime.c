#include "runtime.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum { WORKERS = 3 };

struct task {
    size_t missing;      /* inputs that are not here yet */
    struct tile *output; /* or this rank's copy of it */
    struct task *next_ready;
};

static const struct graph *graph;
static size_t me;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct task *tasks, *ready;
static size_t unstarted;

static void make_ready(struct task *task) {
    task->next_ready = ready;
    ready = task;
    pthread_cond_signal(&changed);
}

/* Gives a task's output to its readers on this rank. Each holds it until it has run. */
static void deliver(uint64_t task, struct tile *tile) {
    size_t readers[MAX_EDGES], count = graph->readers(task, readers);
    pthread_mutex_lock(&lock);
    tasks[task].output = tile;
    for (size_t i = 0; i < count; i++) {
        if (graph->owner(readers[i]) != me) continue;
        tile_hold(tile);
        if (--tasks[readers[i]].missing == 0) make_ready(&tasks[readers[i]]);
    }
    pthread_mutex_unlock(&lock);
}

/* Tells each other rank that reads it, once. */
static void announce(size_t task, struct tile *tile) {
    size_t readers[MAX_EDGES], count = graph->readers(task, readers);
    for (size_t i = 0; i < count; i++) {
        size_t rank = graph->owner(readers[i]);
        bool knows = rank == me;
        for (size_t j = 0; j < i; j++) knows |= graph->owner(readers[j]) == rank;
        if (!knows) comm_announce(rank, task, tile);
    }
}

static void execute(size_t task) {
    size_t inputs[MAX_EDGES], count = graph->inputs(task, inputs);
    const void *bytes[MAX_EDGES];
    for (size_t i = 0; i < count; i++) bytes[i] = tile_bytes(tasks[inputs[i]].output);
    struct tile *output = tile_take();
    graph->run(task, bytes, tile_bytes(output));

    for (size_t i = 0; i < count; i++) tile_release(tasks[inputs[i]].output);
    announce(task, output);
    deliver(task, output);
    tile_release(output);
}

/* Null once every task has been started. */
static struct task *next_task(void) {
    pthread_mutex_lock(&lock);
    while (!ready && unstarted > 0) pthread_cond_wait(&changed, &lock);
    struct task *task = ready;
    if (task) {
        ready = task->next_ready;
        if (--unstarted == 0) pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return task;
}

static void *work(void *unused) {
    for (struct task *task; (task = next_task());) execute((size_t)(task - tasks));
    return unused;
}

struct comm_totals runtime_run(const struct graph *to_run, size_t rank) {
    graph = to_run;
    me = rank;
    tasks = calloc(graph->tasks, sizeof *tasks);
    if (!tasks) comm_fail("out of memory");
    for (size_t task = 0; task < graph->tasks; task++) {
        if (graph->owner(task) != me) continue;
        size_t inputs[MAX_EDGES];
        tasks[task].missing = graph->inputs(task, inputs);
        if (tasks[task].missing == 0) make_ready(&tasks[task]);
        unstarted++;
    }

    comm_start(graph->live_tiles, graph->tile_bytes, deliver);
    pthread_t workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        if (pthread_create(&workers[i], NULL, work, NULL) != 0) comm_fail("cannot start a worker");
    for (size_t i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    struct comm_totals totals = comm_finish();
    free(tasks);
    return totals;
}
