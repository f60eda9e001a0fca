#include "link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool leads;
static int link_socket;

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s, rank %d: ", program_invocation_short_name, !leads);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    _exit(1);
}

static socklen_t resolve(const char *address, struct sockaddr_storage *place) {
    if (*address == '@') {
        struct sockaddr_un *local = (struct sockaddr_un *)place;
        *local = (struct sockaddr_un){.sun_family = AF_UNIX};
        snprintf(local->sun_path + 1, sizeof local->sun_path - 1, "%s", address + 1);
        return sizeof *local;
    }
    const char *colon = strrchr(address, ':');
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    if (!colon || getaddrinfo(strndupa(address, colon - address), colon + 1, &hints, &found))
        fail("cannot resolve %s", address);
    socklen_t length = found->ai_addrlen;
    memcpy(place, found->ai_addr, length);
    freeaddrinfo(found);
    return length;
}

static int connect_to(const struct sockaddr *place, socklen_t length) {
    for (;; usleep(20000)) {
        int attempt = socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(attempt, place, length) == 0) return attempt;
        if (errno != ECONNREFUSED) return -1;
        close(attempt);
    }
}

static int accept_at(const struct sockaddr *place, socklen_t length) {
    int door = socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(door, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(door, place, length) || listen(door, 1)) return -1;
    int accepted = accept4(door, NULL, NULL, SOCK_CLOEXEC);
    close(door);
    return accepted;
}

/* The follower hands out keys to its memory, so the leader must know the job's token. */
static void check_token(void) {
    char mine[256] = {0}, theirs[sizeof mine];
    snprintf(mine, sizeof mine, "%s", getenv("TAGWIRE_TOKEN") ?: "");
    if (leads) return link_send(mine, sizeof mine);
    link_receive(theirs, sizeof theirs);
    if (memcmp(mine, theirs, sizeof mine)) fail("the other rank has another TAGWIRE_TOKEN");
}

void link_open(const char *address) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("TAGWIRE_RANK");
    if (!rank) fail("start it with `tagwire run -n 2`, or set TAGWIRE_RANK");
    leads = atoi(rank) == 0;
    struct sockaddr_storage place;
    socklen_t length = resolve(address, &place);
    link_socket = (leads ? connect_to : accept_at)((struct sockaddr *)&place, length);
    if (link_socket < 0) fail("%s: %s", address, strerror(errno));
    setsockopt(link_socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    check_token();
}

void link_send(const void *bytes, size_t length) {
    if (send(link_socket, bytes, length, MSG_NOSIGNAL) != (ssize_t)length) fail("the other rank is gone");
}

void link_receive(void *bytes, size_t length) {
    if (recv(link_socket, bytes, length, MSG_WAITALL) != (ssize_t)length) fail("the other rank is gone");
}

void link_swap(const void *mine, void *theirs, size_t length) {
    link_send(mine, length);
    link_receive(theirs, length);
}

void link_meet(void (*progress)(void)) {
    char byte = 0;
    link_send(&byte, 1);
    /* A system call between any two polls would slow down what a library does in the target's software. */
    while (progress && recv(link_socket, &byte, 1, MSG_DONTWAIT | MSG_PEEK) < 0 && errno == EAGAIN)
        for (int poll = 0; poll < 4096; poll++) progress();
    link_receive(&byte, 1);
}
