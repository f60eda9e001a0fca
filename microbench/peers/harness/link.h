/* The socket between a contender's two ranks. Nothing that is timed uses it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Rank 0 leads: it reads the rows, posts and times. */
extern bool leads;

#define CHECK(condition)                                                                                               \
    (__builtin_expect(!(condition), 0) ? fail("%s:%d: %s", __FILE__, __LINE__, #condition) : (void)0)
__attribute__((noreturn, cold, format(printf, 1, 2))) void fail(const char *format, ...);

/* The address is HOST:PORT or @NAME, and rank 1 listens there. */
void link_open(const char *address);
void link_send(const void *bytes, size_t length);
void link_receive(void *bytes, size_t length);
void link_swap(const void *mine, void *theirs, size_t length);

/* Returns once both ranks have called it. Until then it calls `progress`, or sleeps if that is null. */
void link_meet(void (*progress)(void));
