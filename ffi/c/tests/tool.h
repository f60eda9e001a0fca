/* What the tests of the tool interface share: a job, and a way to cause posts. */
#include "check.h"

static const tw_tool_api_t *api;
static tw_tools_t *tools;
static tw_engine_t *engine;
static tw_context_t *context;
static tw_region_t *region;
static tw_remote_t *remotes[2], *peer;

static inline size_t index_of(tw_catalog_t catalog, const char *name) {
    size_t index;
    OK(api->find(catalog, name, &index));
    return index;
}

static inline bool says(tw_tool_value_t value, const char *text) {
    return value.value_type == TW_VALUE_TEXT && value.length == strlen(text) &&
           !memcmp(value.characters, text, value.length);
}

static inline void put(int count) {
    while (count--) {
        OK(tw_put(context, peer, 0, "hello", 5));
    }
}

static inline void begin(void) {
    api = tw_tool_api();
    OK(tw_start(NULL, &engine));
    CHECK(tw_ranks(engine) == 2);
    OK(tw_tools_create(engine, &tools));
    OK(tw_context_create(engine, 0, &context));
    OK(tw_region_allocate(engine, 64, 0, &region));
    OK(tw_exchange(engine, region, NULL, remotes));
    peer = remotes[1 - tw_rank(engine)];
}

static inline void end(void) {
    OK(tw_flush(context));
    OK(tw_barrier(engine, NULL));
    tw_remote_free(remotes[0]);
    tw_remote_free(remotes[1]);
    tw_region_free(region);
    tw_context_free(context);
    tw_engine_free(engine);
    OK(api->tools_free(tools));
}
