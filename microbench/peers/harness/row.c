#include "row.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* SIGALRM ends a library that hangs. */
enum { START_SECONDS = 300, ROW_SECONDS = 30 };

struct row row;

const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) fail("%s is not set", name);
    return value;
}

static void name_op(void) {
    static const char *const plain[OTHER] = {"put", "get",       "put-signal",   "tagged-put",   "message",
                                             "add", "fetch-add", "fetch-add-32", "compare-swap", "swap"};
    for (row.op = 0; row.op < OTHER && strcmp(row.name, plain[row.op]);) row.op++;
    row.is_adjacent = !strcmp(row.name, "put-adjacent");
    bool is_put = row.is_adjacent || !strcmp(row.name, "put-batched");
    row.is_special = is_put || !strcmp(row.name, "message-batched") || !strcmp(row.name, "message-handled");
    if (row.is_special) row.op = is_put ? PUT : MESSAGE;
}

static bool next_row(void) {
    char line[128] = {0}, mode[16], buffers[16];
    if (leads && !fgets(line, sizeof line, stdin)) *line = '\n';
    if (leads) link_send(line, sizeof line);
    else link_receive(line, sizeof line);
    line[sizeof line - 1] = 0;
    if (*line == '\n') return false;
    int fields = sscanf(line, "%31s %15s %zu %zu %15s %" SCNu64 " %" SCNu64, row.name, mode, &row.size, &row.offset,
                        buffers, &row.microseconds, &row.count);
    if (fields != 7 || row.size < 1 || row.size > 1 << 30 || row.offset >= 4096) fail("not a row: %s", line);
    row.is_rate = !strcmp(mode, "rate");
    row.is_registered = !strcmp(buffers, "registered") && strcmp(row.name, "register");
    name_op();
    return true;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) fail("usage: %s [VARIANT] HOST:PORT|@NAME", argv[0]);
    setlinebuf(stdout);
    alarm(START_SECONDS);
    link_open(argv[argc - 1]);
    start(argv[argc - 1], argc == 3 ? argv[1] : "");
    if (leads) puts("= ready");
    while (alarm(0), next_row()) {
        alarm(ROW_SECONDS + row.microseconds / 100000);
        double nanoseconds = measure();
        if (leads && nanoseconds > 0) printf("= %.3f\n", nanoseconds);
        else if (leads) puts("= none");
    }
    alarm(ROW_SECONDS);
    stop();
    return 0;
}
