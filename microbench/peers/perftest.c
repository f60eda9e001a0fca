/* Runs perftest for a row that has a count: its server on rank 1, and its client on rank 0. */
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/row.h"

static const char *const programs[OTHER + 1] = {
    [PUT] = "ib_write", [GET] = "ib_read", [MESSAGE] = "ib_send", [FETCH_ADD] = "ib_atomic"};
static char server[256] = "127.0.0.1";

void start(const char *address, const char *) {
    if (*address != '@') snprintf(server, sizeof server, "%.*s", (int)(strrchr(address, ':') - address), address);
    CHECK(!strchr(server, '\''));
}

void stop(void) {}

static unsigned free_port(void) {
    struct sockaddr_in any = {.sin_family = AF_INET};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(probe, (void *)&any, sizeof any) && !getsockname(probe, (void *)&any, &(socklen_t){sizeof any}));
    close(probe);
    return ntohs(any.sin_port);
}

static bool is_listening(unsigned port) {
    char line[256], wanted[32];
    bool is_found = false;
    snprintf(wanted, sizeof wanted, ":%04X 00000000:0000 0A", port);
    FILE *sockets = fopen("/proc/net/tcp", "r");
    CHECK(sockets);
    while (!is_found && fgets(line, sizeof line, sockets)) is_found = strstr(line, wanted);
    fclose(sockets);
    return is_found;
}

static FILE *run(unsigned port) {
    char *command, size[32] = "", host[sizeof server + 2] = "";
    if (row.op != FETCH_ADD) snprintf(size, sizeof size, "--size %zu", row.size);
    if (leads) snprintf(host, sizeof host, "'%s'", server);
    CHECK(asprintf(&command,
                   "exec timeout 60 %s_%s %s --iters %lu --port %u --CPU-freq --ib-dev \"$TAGWIRE_DEVICE\" "
                   "--ib-port \"$TAGWIRE_PORT\" --gid-index \"$TAGWIRE_GID_INDEX\" "
                   "--tclass \"$TAGWIRE_TRAFFIC_CLASS\" %s 2>&1",
                   programs[row.op], row.is_rate ? "bw --noPeak" : "lat", size, row.count < 5 ? 5 : row.count, port,
                   host) > 0);
    FILE *output = popen(command, "r");
    CHECK(output);
    free(command);
    return output;
}

/* The row of results starts with the size. Then come the mean rate in Mpps, or the mean time in µs. */
static double read_result(FILE *output) {
    char line[256], last[sizeof line] = "";
    double each = 0, fifth, sixth;
    for (size_t size; fgets(line, sizeof line, output); strcpy(last, line))
        if (sscanf(line, "%zu %*f %*f %*f %lf %lf", &size, &fifth, &sixth) >= 3 - row.is_rate && size == row.size)
            each = row.is_rate ? 1000 / fifth : 1000 * sixth;
    if (pclose(output) || (leads && !each)) fail("%s: %s", programs[row.op], last);
    return each;
}

double measure(void) {
    if (!programs[row.op] || row.is_special || row.offset || !row.is_registered) return 0;
    unsigned port;
    if (leads) {
        link_receive(&port, sizeof port);
        return read_result(run(port));
    }
    FILE *output = run(port = free_port());
    /* The client does not retry. The poll ends early if the server does. */
    while (!is_listening(port) && !poll(&(struct pollfd){.fd = fileno(output)}, 1, 20)) {}
    link_send(&port, sizeof port);
    return read_result(output);
}
