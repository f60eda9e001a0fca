/* Global variables as targets, and what a child process sees of them and of the heap. It is linked in
 * many ways. The argument "thread" starts one before shmem_init. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifndef BSS
#define BSS (1 << 20)
#endif

#ifdef OWN_MALLOC
void *__libc_malloc(size_t);
static long allocations;
void *malloc(size_t size) { return __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED), __libc_malloc(size); }
#endif

long initialized = 11;
static long zeroed, early, *heap, in_handlers;
static const long constants[3] = {1, 2, 3};
static char bss[BSS];

static void reachable(long *word) {
    static long turn;
    shmem_barrier_all();
    shmem_long_p(word, ++turn, right), shmem_fence(), shmem_long_atomic_add(word, me, right);
    shmem_barrier_all();
    CHECK(*word == turn + left && shmem_long_g(word, right) == turn + me && shmem_ptr(word, me) == word);
    long *far = shmem_ptr(word, right);
    shmem_barrier_all();
    if (far) *far = -turn;
    else shmem_long_p(word, -turn, right);
    shmem_barrier_all();
    CHECK(*word == -turn);
    shmem_barrier_all();
}

static int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static void set_all(long value) { initialized = zeroed = *heap = bss[BSS - 1] = (char)value; }
static int all_are(long value) { return initialized == value && zeroed == value && *heap == value && bss[BSS - 1] == value; }
static void count_handler(void) { in_handlers++; }

static void *forks(void *unused) {
    int go[2];
    char byte;
    CHECK(!pipe(go));
    set_all(1), in_handlers = 0;
    pid_t child = fork();
    if (child == 0) {
        CHECK(read(go[0], &byte, 1) == 1 && all_are(1) && in_handlers == 2);
        set_all(3);
        pid_t grandchild = fork();
        if (grandchild == 0) CHECK(all_are(3)), set_all(4), _exit(0);
        CHECK(status_of(grandchild) == 0 && all_are(3));
#ifdef __SANITIZE_ADDRESS__
        /* The leak check would report what the parent's other threads hold. */
        _exit(me % 2 * 7);
#endif
        /* Neither status may finalize or end the parent's job. */
        exit(me % 2 * 7);
    }
    set_all(2);
    CHECK(write(go[1], "", 1) == 1 && status_of(child) == (me % 2 * 7) << 8 && all_are(2) && in_handlers == 2);
    return unused;
}

/* It must fail, and neither reach a peer nor end the job. */
static void child_calls_library(void) {
    set_all(5);
    shmem_barrier_all();
    EACH(call, 4) {
        pid_t child = fork();
        if (child == 0) {
            close(STDERR_FILENO);
            if (call == 0) shmem_long_p(heap, 6, right);
            if (call == 1) shmem_long_atomic_inc(&zeroed, right);
            if (call == 2) shmem_putmem(&initialized, "x", 1, right);
            if (call == 3) shmem_barrier_all();
            _exit(0);
        }
        CHECK(status_of(child) == 1 << 8);
    }
    shmem_barrier_all();
    CHECK(all_are(5));
}

static void commands(void) {
    char line[8];
    FILE *output = popen("echo yes", "r");
    CHECK(output && fgets(line, sizeof line, output) && !strcmp(line, "yes\n") && !pclose(output));
    CHECK(system("exit 5") == 5 << 8);
}

static pid_t raw_clone(void) { return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

static void bypasses_handlers(pid_t (*spawn)(void), volatile long *word) {
    int is_shared = right != me && shmem_ptr((long *)word, right);
    *word = 1;
    /* Not a sanitizer's report. */
    signal(SIGSEGV, SIG_DFL);
    pid_t child = spawn();
    if (child == 0) *word = 2, _exit(0);
    int status = status_of(child);
    CHECK(*word == 1 && (WIFSIGNALED(status) ? WTERMSIG(status) == SIGSEGV : !status && !is_shared));
}

static void *count_up(void *result) {
    long count = 0;
    for (; !__atomic_load_n(&zeroed, __ATOMIC_RELAXED); count++) __atomic_fetch_add(&early, 1, __ATOMIC_RELAXED);
    *(long *)result = count;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    long counted = 0, on_stack = 0;
    int has_thread = argc > 1 && !strcmp(argv[1], "thread");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_atfork(count_handler, count_handler, count_handler);
    if (has_thread) CHECK(!pthread_create(&thread, NULL, count_up, &counted));
    bss[BSS / 2] = 9;
    start();
    __atomic_store_n(&zeroed, 1, __ATOMIC_RELAXED);
    if (has_thread) pthread_join(thread, NULL);
    CHECK(early == counted && initialized == 11 && shmem_char_g(&bss[BSS / 2], right) == 9);
    CHECK(shmem_long_g(&constants[2], right) == 3 && shmem_addr_accessible(&zeroed, right));
    CHECK(!shmem_addr_accessible(&on_stack, right) && !shmem_ptr(&on_stack, right));

    heap = shmem_malloc(sizeof *heap);
    reachable(&initialized), reachable(&zeroed), reachable(heap);
    forks(NULL), commands(), child_calls_library();
    CHECK(!pthread_create(&thread, NULL, forks, NULL) && !pthread_join(thread, NULL));
    bypasses_handlers(raw_clone, &zeroed), bypasses_handlers(raw_clone, heap);
#if __GLIBC_PREREQ(2, 34)
    bypasses_handlers(_Fork, &initialized);
#endif
    /* A device must still reach the parent's pages, and not those that a child took along. */
    reachable(&initialized), reachable(&zeroed), reachable(heap);

    struct rusage usage;
    CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 512 << 10);
    shmem_finalize();
    pid_t child = fork();
    if (child == 0) zeroed = 0, _exit(0);
    CHECK(status_of(child) == 0 && zeroed);
    return 0;
}
