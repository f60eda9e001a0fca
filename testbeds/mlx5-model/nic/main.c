/* The NIC's process: serves requests, and between them watches doorbells and runs send queues. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>

#include "nic.h"

enum { MOST_CONTEXTS = 4096 };

struct context *contexts;
static FILE *trace_file;
static unsigned violations, context_count;
static volatile sig_atomic_t stopping;

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* Something that real hardware may punish at random, or not at all. */
void violation(const struct context *context, const char *format, ...) {
    if (++violations > 20) return;
    char text[256];
    va_list rest;
    va_start(rest, format);
    vsnprintf(text, sizeof text, format, rest);
    va_end(rest);
    fprintf(stderr, "mlx5-model: process %d: %s\n", context->pid, text);
}

void trace(const struct object *object, const char *format, ...) {
    if (!trace_file) return;
    va_list rest;
    va_start(rest, format);
    fprintf(trace_file, "%.6f %d %#x ", now() / 1e9, object->context->pid, object->number);
    vfprintf(trace_file, format, rest);
    fputc('\n', trace_file);
    va_end(rest);
}

static void open_context(int listener) {
    int socket = accept(listener, NULL, NULL);
    struct ucred peer;
    if (socket < 0) return;
    if (context_count == MOST_CONTEXTS || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return (void)close(socket);
    struct context *context = calloc(1, sizeof *context);
    context->next = contexts, context->pid = peer.pid, context->socket = socket, context->events = -1;
    context->device = devices, context->process = find_process(peer.pid);
    context->uar_file = memfd_create("uar", 0);
    if (ftruncate(context->uar_file, UAR_PAGES * UAR_BYTES)) perror("mlx5-model: UAR pages"), exit(2);
    context->uar_pages = mmap(NULL, UAR_PAGES * UAR_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, context->uar_file, 0);
    contexts = context, context_count++;
}

static void close_context(struct context **link) {
    struct context *context = *link;
    destroy_all(context);
    munmap(context->uar_pages, UAR_PAGES * UAR_BYTES);
    close(context->socket), close(context->events), close(context->uar_file);
    *link = context->next, context_count--;
    free(context);
}

static int choose_device(struct context *context, uint64_t number) {
    if (number >= device_count) return ENOENT;
    return context->device = &devices[number], 0;
}

/* Returns whether the device is still open. */
static bool serve(struct context *context) {
    struct request request;
    struct reply reply = {0};
    int fd = -1;
    if (recv(context->socket, &request, sizeof request, 0) != sizeof request) return false;
    uint64_t page = request.address / UAR_BYTES;
    if (request.kind == REQUEST_OPEN)
        reply.error = choose_device(context, request.address) ?: choose_fault(context, (char *)request.bytes);
    else if (request.kind == REQUEST_IOCTL) reply.error = answer_ioctl(context, &request, &reply, &fd);
    else if (page >= UAR_PAGES || !context->uars[page].allocated) reply.error = EINVAL;
    else if (request.kind == REQUEST_MAP) fd = dup(context->uar_file);
    else take_store(context, &request);

    struct {
        struct cmsghdr header;
        int fd;
    } control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}, fd};
    struct msghdr message = {.msg_iov = &(struct iovec){&reply, sizeof reply}, .msg_iovlen = 1};
    if (fd >= 0) message.msg_control = &control, message.msg_controllen = sizeof control;
    sendmsg(context->socket, &message, MSG_NOSIGNAL);
    if (fd >= 0) close(fd);
    return true;
}

static void serve_all(int listener, int orders, long nap) {
    static struct pollfd watched[MOST_CONTEXTS + 2];
    unsigned count = 0;
    for (struct context *c = contexts; c; c = c->next) watched[count++] = (struct pollfd){c->socket, POLLIN, 0};
    watched[count] = (struct pollfd){listener, POLLIN, 0}, watched[count + 1] = (struct pollfd){orders, POLLIN, 0};
    if (ppoll(watched, count + 2, &(struct timespec){0, nap}, NULL) <= 0) return;
    if (watched[count + 1].revents) take_orders(orders);
    struct context **link = &contexts;
    for (unsigned i = 0; i < count; i++) {
        if (watched[i].revents && !serve(*link)) close_context(link);
        else link = &(*link)->next;
    }
    if (watched[count].revents) open_context(listener);
}

/* Clients spin. A short time slice lets this process get ahead of them when it wakes. */
static void wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice, priority;
        uint64_t slice, deadline, period;
    } schedule = {.size = sizeof schedule, .nice = getpriority(PRIO_PROCESS, 0), .slice = 100000};
    syscall(SYS_sched_setattr, 0, &schedule, 0);
    prctl(PR_SET_TIMERSLACK, 1000);
}

static void stop(int) { stopping = 1; }

static FILE *open_report(const char *variable) {
    const char *path = getenv(variable);
    FILE *file = path ? fopen(path, "w") : NULL;
    if (path && !file) perror(path), exit(2);
    return file;
}

int main(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv("MLX5_MODEL_SOCKET"), *control = getenv("MLX5_MODEL_CONTROL");
    if (!path || !control || !getenv("SYSFS_PATH")) return fputs("mlx5-model: use scripts/mlx5-model\n", stderr), 2;
    FILE *summary = open_report("MLX5_MODEL_SUMMARY");
    trace_file = open_report("MLX5_MODEL_TRACE");
    int orders = open(control, O_RDWR | O_NONBLOCK);
    add_devices();
    signal(SIGTERM, stop), prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files)) files.rlim_cur = files.rlim_max, setrlimit(RLIMIT_NOFILE, &files);
    wake_promptly();

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, SOMAXCONN)) return perror(path), 2;
    puts("ready"), fclose(stdout);

    while (!stopping) serve_all(listener, orders, run_queues());
    if (summary) write_summary(summary);
    if (violations) fprintf(stderr, "mlx5-model: %u violations\n", violations);
    return violations != 0;
}
