/* What every test program needs: checks that end it, and a deadline. */
#ifndef CHECK_H
#define CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tagwire.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == TW_OK)
#define FAILS(error, call) CHECK((call) == (error))

static inline void check(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n  last failure: %s: %s\n", file, line, text,
                tw_error_name(tw_last_error()), tw_last_message());
        _exit(1);
    }
}

/* SIGALRM ends a test that hangs. */
__attribute__((constructor)) static void set_deadline(void) {
    alarm(120);
}

#endif
