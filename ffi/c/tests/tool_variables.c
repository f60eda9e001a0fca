/* The tool interface: catalogs, sources, control variables, sessions, and a signal handler. */
#include "tool.h"

#include <signal.h>

static bool holds(tw_tool_members_t members, size_t index) {
    while (members.count && members.indices[members.count - 1] != index) {
        members.count--;
    }
    return members.count > 0;
}

/* Each entry is found by its name, and is in its category. */
#define WALK(catalog, describe, members)                                                   \
    for (index = 0; api->describe(index); index++) {                                       \
        CHECK(index_of(catalog, api->describe(index)->name) == index);                     \
        CHECK(*api->describe(index)->description);                                         \
        CHECK(holds(api->category(api->describe(index)->category)->members, index));       \
    }                                                                                      \
    CHECK(index > 0 && index == api->count(catalog))

static void catalogs(void) {
    size_t index, post = index_of(TW_CATALOG_EVENT_TYPES, "POST");
    CHECK(api->size == sizeof *api && api->version == 1);
    WALK(TW_CATALOG_CONTROL_VARIABLES, control_variable, control_variables);
    WALK(TW_CATALOG_PERFORMANCE_VARIABLES, performance_variable, performance_variables);
    WALK(TW_CATALOG_EVENT_TYPES, event_type, event_types);
    CHECK(!strcmp(api->category(index_of(TW_CATALOG_CATEGORIES, "memory"))->name, "memory"));
    CHECK(!api->category(api->count(TW_CATALOG_CATEGORIES)) && !api->call(api->count(TW_CATALOG_CALLS)));

    OK(api->find_field(post, "length", &index));
    CHECK(api->field(post, index)->value_type == TW_VALUE_NUMBER);
    CHECK(!api->field(post, api->event_type(post)->field_count) && !api->field(SIZE_MAX, 0));
    const bool *allowed = api->call(index_of(TW_CATALOG_CALLS, "create_session"))->is_allowed_at;
    CHECK(allowed[TW_SAFETY_THREAD_SAFE] && !allowed[TW_SAFETY_ASYNC_SIGNAL_SAFE]);

    FAILS(TW_UNKNOWN_NAME, api->find(TW_CATALOG_EVENT_TYPES, "nothing", &index));
    CHECK(api->last_error() == TW_UNKNOWN_NAME && strstr(api->last_message(), "event type"));
    CHECK(!strcmp(api->error_name(TW_NOT_ALLOWED), "TW_NOT_ALLOWED") && api->count(-1) == 0);
    FAILS(TW_INVALID_ARGUMENT, api->find(99, "post", &index));
    FAILS(TW_INVALID_ARGUMENT, api->find(TW_CATALOG_EVENT_TYPES, NULL, &index));
    FAILS(TW_INVALID_ARGUMENT, api->find_field(SIZE_MAX, "length", &index));
}

static void job_and_sources(void) {
    size_t rank, size;
    tw_tool_source_t source;
    OK(api->job(tools, &rank, &size, NULL));
    CHECK(rank == tw_rank(engine) && size == 2 && api->now(tools) > 0);
    OK(api->source(tools, 0, &source));
    CHECK(!strcmp(source.clock, "CLOCK_MONOTONIC") && source.ticks_per_second == 1000000000);
    CHECK(source.is_ordered == (source.origin != TW_ORIGIN_ENGINE));
    FAILS(TW_UNKNOWN_SOURCE, api->source(tools, api->source_count(tools), &source));
    FAILS(TW_INVALID_ARGUMENT, api->job(NULL, &rank, NULL, NULL));
}

static void controls(void) {
    size_t pool = index_of(TW_CATALOG_CONTROL_VARIABLES, "pool_size");
    size_t progress = index_of(TW_CATALOG_CONTROL_VARIABLES, "progress");
    tw_tool_value_t value;
    CHECK(api->control_variable(pool)->scope == TW_SCOPE_LOCAL);
    CHECK(says(api->control_variable(progress)->default_value, "caller"));
    OK(api->write_control(tools, pool, "1M"));
    OK(api->read_control(tools, pool, &value));
    CHECK(value.value_type == TW_VALUE_NUMBER && value.number == 1 << 20);
    OK(api->read_control(tools, index_of(TW_CATALOG_CONTROL_VARIABLES, "start_timeout"), &value));
    CHECK(value.value_type == TW_VALUE_TIME && value.number >= 100000000);
    FAILS(TW_BAD_SETTING, api->write_control(tools, pool, "plenty"));
    FAILS(TW_BAD_SETTING, api->write_control(tools, progress, "spin"));
    FAILS(TW_INVALID_ARGUMENT, api->read_control(tools, SIZE_MAX, &value));
}

static tw_tool_session_t *session;
static tw_tool_handle_t *puts_made;
static uint64_t read_in_handler;

static void look(void *unused) {
    tw_tool_session_t *another;
    (void)unused;
    CHECK(api->current_safety() == TW_SAFETY_ASYNC_SIGNAL_SAFE);
    CHECK(index_of(TW_CATALOG_EVENT_TYPES, "post") < api->count(TW_CATALOG_EVENT_TYPES));
    OK(api->handle_read(puts_made, &read_in_handler));
    FAILS(TW_NOT_ALLOWED, api->session_create(tools, &another));
    FAILS(TW_NOT_ALLOWED, api->handle_stop(puts_made));
    FAILS(TW_NOT_ALLOWED, api->handle_free(puts_made));
    FAILS(TW_NOT_ALLOWED, api->session_free(session));
    FAILS(TW_NOT_ALLOWED, api->tools_free(tools));
}

static void on_signal(int number) {
    (void)number;
    OK(api->within(TW_SAFETY_ASYNC_SIGNAL_SAFE, look, NULL));
}

static void sessions(void) {
    uint64_t value;
    OK(api->session_create(tools, &session));
    OK(api->handle_create(session, index_of(TW_CATALOG_PERFORMANCE_VARIABLES, "put_operations"), &puts_made));
    OK(api->handle_start(puts_made));
    put(3);
    signal(SIGUSR1, on_signal);
    CHECK(!raise(SIGUSR1) && read_in_handler == 3 && api->current_safety() == -1);
    OK(api->handle_stop(puts_made));
    put(1);
    CHECK(api->handle_reset(puts_made, &value) == TW_OK && value == 3);
    OK(api->session_start(session));
    put(2);
    OK(api->session_stop(session));
    CHECK(api->handle_read(puts_made, &value) == TW_OK && value == 2);
    CHECK(api->handle_total(puts_made, &value) == TW_OK && value >= 5);
    OK(api->session_reset(session));
    CHECK(api->handle_read(puts_made, &value) == TW_OK && value == 0);

    OK(api->session_free(session));
    FAILS(TW_MISUSE, api->handle_read(puts_made, &value));
    OK(api->handle_free(puts_made));
    OK(api->handle_free(NULL));
    FAILS(TW_INVALID_ARGUMENT, api->handle_start(NULL));
    FAILS(TW_INVALID_ARGUMENT, api->within(4, look, NULL));
    FAILS(TW_INVALID_ARGUMENT, api->within(TW_SAFETY_NONE, NULL, NULL));
}

int main(void) {
    api = tw_tool_api();
    catalogs();
    begin();
    job_and_sources();
    controls();
    sessions();
    end();
    return 0;
}
