/* A tool for any program that uses tagwire: it counts each engine's posts and their bytes.
 *
 *   cc -shared -fPIC -Iffi/c/include ffi/c/examples/count_posts.c -o count_posts.so
 *   TAGWIRE_TOOL=$PWD/count_posts.so tagwire run -n 2 PROGRAM
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tagwire.h>

/* One for each engine. */
typedef struct {
    const tw_tool_api_t *api;
    tw_tool_registration_t *registration;
    size_t rank, length_field;
    uint64_t posts, bytes;
} counts_t;

static void on_post(const tw_tool_event_t *event, void *data) {
    counts_t *counts = data;
    tw_tool_value_t length;
    if (counts->api->event_field(event, counts->length_field, &length) == TW_OK) {
        /* Several threads may post at once. */
        __atomic_fetch_add(&counts->posts, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&counts->bytes, length.number, __ATOMIC_RELAXED);
    }
}

/* The farewell: the last on_post has returned. */
static void report(void *data) {
    counts_t *counts = data;
    fprintf(stderr, "count_posts: rank %zu made %" PRIu64 " posts of %" PRIu64 " bytes\n",
            counts->rank, counts->posts, counts->bytes);
    free(counts);
}

static void on_leave(const tw_tool_event_t *event, void *data) {
    counts_t *counts = data;
    (void)event;
    counts->api->registration_free(counts->registration, report, counts);
}

static bool subscribe(counts_t *counts, tw_tools_t *tools) {
    const tw_tool_api_t *api = counts->api;
    tw_tool_registration_t *leaving;
    size_t post, leave;
    /* Each call returns zero on success. */
    return !(api->job(tools, &counts->rank, NULL, NULL) ||
             api->find(TW_CATALOG_EVENT_TYPES, "post", &post) ||
             api->find(TW_CATALOG_EVENT_TYPES, "leave", &leave) ||
             api->find_field(post, "length", &counts->length_field) ||
             api->registration_create(tools, post, &counts->registration) ||
             api->set_callback(counts->registration, TW_SAFETY_THREAD_SAFE, on_post, counts) ||
             api->registration_create(tools, leave, &leaving) ||
             api->set_callback(leaving, TW_SAFETY_THREAD_SAFE, on_leave, counts) ||
             api->registration_keep(leaving));
}

int tw_tool_start(const tw_tool_api_t *api, tw_tools_t *tools) {
    counts_t *counts = calloc(1, sizeof *counts);
    bool is_started = false;
    if (counts) {
        counts->api = api;
        is_started = subscribe(counts, tools);
    }
    if (!is_started) {
        fprintf(stderr, "count_posts: cannot start: %s\n", api->last_message());
    }
    /* The registrations go on without it. */
    api->tools_free(tools);
    return is_started ? 0 : 1;
}
