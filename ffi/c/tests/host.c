/* A host with its own event loop, threads and signals. */
#include "check.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

static tw_engine_t *engine;
static tw_context_t *context;
static tw_wakeup_t *wakeup;

static void messages_wake_the_loop(const tw_inbox_t *inbox, tw_queue_t *queue) {
    tw_listener_t *listener, *second;
    size_t rank = tw_rank(engine), next = (rank + 1) % tw_ranks(engine);
    bool may_sleep;
    OK(tw_inbox_listen(inbox, &listener));
    FAILS(TW_MISUSE, tw_inbox_listen(inbox, &second));
    FAILS(TW_INVALID_ARGUMENT, tw_listener_arm(listener, NULL));
    FAILS(TW_INVALID_ARGUMENT, tw_listener_arm(NULL, &may_sleep));
    CHECK(tw_listener_fd(NULL) == -1);
    struct pollfd readable = {.fd = tw_listener_fd(listener), .events = POLLIN};
    for (uint64_t round = 0; round < 100; round++) {
        tw_event_t event;
        if (rank == 0) {
            OK(tw_send(context, next, 0, round, "ping", 4));
        }
        while (tw_queue_pop(queue, &event) != TW_OK) {
            OK(tw_listener_arm(listener, &may_sleep));
            CHECK(!may_sleep || poll(&readable, 1, 30000) == 1);
        }
        CHECK(event.tag == round);
        if (rank != 0) {
            OK(tw_send(context, next, 0, round, "pong", 4));
        }
    }
    OK(tw_flush(context));
    tw_listener_free(listener);
}

static void *wake_later(void *unused) {
    usleep(20000);
    OK(tw_wake(wakeup));
    return unused;
}

static void wake_on_signal(int number) {
    (void)number;
    tw_wake(wakeup);
}

static void waits_can_be_woken(tw_queue_t *queue) {
    tw_region_t *region;
    tw_remote_t *own;
    tw_handle_t handle;
    tw_event_t event;
    pthread_t thread;
    uint64_t seen;
    OK(tw_wakeup_create(&wakeup));
    OK(tw_region_allocate(engine, 8, 0, &region));
    OK(tw_region_handle(region, &handle));
    OK(tw_import(engine, &handle, &own));
    TW_INIT(tw_wait_t, wait);
    wait.wakeup = wakeup;

    OK(tw_wake(wakeup));
    FAILS(TW_WOKEN, tw_queue_wait(queue, &wait, &event));
    CHECK(!tw_wakeup_take(wakeup) && !strcmp(tw_error_name(TW_WOKEN), "TW_WOKEN"));
    FAILS(TW_INVALID_ARGUMENT, tw_wake(NULL));

    OK(tw_context_set_wakeup(context, wakeup));
    CHECK(!pthread_create(&thread, NULL, wake_later, NULL));
    FAILS(TW_WOKEN, tw_wait_then_set(context, own, 0, TW_U64, TW_EQUAL, 1, 2, &seen));
    CHECK(!pthread_join(thread, NULL));
    OK(tw_context_set_wakeup(context, NULL));

    /* The wait spins at first, which is time for this timer to count. */
    struct itimerval soon = {.it_value = {.tv_usec = 1000}};
    signal(SIGPROF, wake_on_signal);
    CHECK(!setitimer(ITIMER_PROF, &soon, NULL));
    FAILS(TW_WOKEN, tw_word_wait(region, 0, TW_U64, TW_EQUAL, 1, &wait, &seen));

    tw_wakeup_free(wakeup);
    tw_remote_free(own);
    tw_region_free(region);
}

static void read_handlers(void (*handlers[NSIG])(int)) {
    for (int number = 0; number < NSIG; number++) {
        struct sigaction action;
        handlers[number] = sigaction(number, NULL, &action) ? SIG_ERR : action.sa_handler;
    }
}

/* The host blocks it only now. Any thread that took it would end the process. */
static void a_signal_waits_for_the_host(void) {
    sigset_t set;
    int taken;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(!pthread_sigmask(SIG_BLOCK, &set, NULL) && !kill(getpid(), SIGUSR1));
    usleep(50000);
    CHECK(!sigwait(&set, &taken) && taken == SIGUSR1);
}

int main(void) {
    void (*before[NSIG])(int), (*after[NSIG])(int);
    tw_inbox_t *inbox;
    tw_queue_t *queue;
    read_handlers(before);
    OK(tw_start(NULL, &engine));
    OK(tw_context_create(engine, 0, &context));
    OK(tw_inbox_open(engine, 0, &inbox));
    OK(tw_inbox_queue(inbox, 0, 4, &queue));
    OK(tw_barrier(engine, NULL));

    messages_wake_the_loop(inbox, queue);
    read_handlers(after);
    CHECK(!memcmp(before, after, sizeof before));
    a_signal_waits_for_the_host();
    waits_can_be_woken(queue);

    OK(tw_barrier(engine, NULL));
    tw_queue_free(queue);
    tw_inbox_free(inbox);
    tw_context_free(context);
    tw_engine_free(engine);
    return 0;
}
