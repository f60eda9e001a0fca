/* The tool interface: registrations, levels, drops, hints, farewells and attributes. */
#include "tool.h"

static tw_tool_registration_t *registration;
static size_t post;

static void subscribe(const char *event_type) {
    OK(api->registration_create(tools, index_of(TW_CATALOG_EVENT_TYPES, event_type), &registration));
}

static tw_tool_value_t field(const tw_tool_event_t *event, const char *name) {
    size_t index;
    tw_tool_value_t value;
    OK(api->find_field(event->event_type, name, &index));
    OK(api->event_field(event, index, &value));
    return value;
}

static void count(void *counter) {
    ++*(int *)counter;
}

static void count_event(const tw_tool_event_t *event, void *counter) {
    (void)event;
    count(counter);
}

static void check_put(const tw_tool_event_t *event, void *counter) {
    tw_tool_source_t source;
    tw_tool_value_t value;
    tw_kind_t kind;
    CHECK(event->event_type == post && event->registration == registration);
    CHECK(event->safety == TW_SAFETY_RESTRICTED && event->timestamp <= api->now(tools));
    CHECK(api->source(tools, event->source, &source) == TW_OK && source.origin == TW_ORIGIN_CONTEXT);
    CHECK(says(field(event, "operation"), "put") && field(event, "length").number == 5);
    CHECK(field(event, "target").value_type == TW_VALUE_NONE && !event->has_request);
    FAILS(TW_INVALID_ARGUMENT, api->event_field(event, SIZE_MAX, &value));
    FAILS(TW_MISUSE, api->request_kind(event, &kind));
    FAILS(TW_NOT_ALLOWED, api->write_control(tools, index_of(TW_CATALOG_CONTROL_VARIABLES, "peer_timeout"), "9"));
    OK(api->set_hint(event->registration, "seen", "yes"));
    count(counter);
}

static void on_drops(const tw_tool_dropped_t *dropped, void *total) {
    CHECK(dropped->registration == registration && dropped->source < api->source_count(tools));
    *(int *)total += (int)dropped->count;
}

static void append_hint(const char *key, const char *value, void *text) {
    strcat(strcat(text, key), value);
}

static void levels_drops_and_hints(void) {
    int unsafe = 0, restricted = 0, thread_safe = 0, drops = 0, farewells = 0;
    char hints[32] = "";
    subscribe("post");
    OK(api->set_dropped_handler(registration, on_drops, &drops));
    OK(api->set_callback(registration, TW_SAFETY_NONE, count_event, &unsafe));
    put(2);
    OK(api->set_callback(registration, TW_SAFETY_THREAD_SAFE, count_event, &thread_safe));
    put(1);
    CHECK(drops == 2 && thread_safe == 1);
    OK(api->set_callback(registration, TW_SAFETY_RESTRICTED, check_put, &restricted));
    put(1);
    OK(api->detach(registration));
    put(1);
    OK(api->attach(registration));
    OK(api->set_callback(registration, TW_SAFETY_RESTRICTED, NULL, NULL));
    OK(api->set_callback(registration, TW_SAFETY_THREAD_SAFE, NULL, NULL));
    put(1);

    OK(api->set_hint(registration, "a", "1"));
    OK(api->get_hints(registration, append_hint, hints));
    CHECK(!strcmp(hints, "a1seenyes"));
    FAILS(TW_INVALID_ARGUMENT, api->set_callback(registration, -1, count_event, NULL));
    FAILS(TW_INVALID_ARGUMENT, api->set_hint(registration, NULL, ""));
    FAILS(TW_INVALID_ARGUMENT, api->attach(NULL));
    OK(api->registration_free(registration, count, &farewells));
    put(1);
    CHECK(unsafe == 0 && restricted == 1 && thread_safe == 1 && drops == 3 && farewells == 1);
}

static void try_to_free(void *unused) {
    FAILS(TW_NOT_ALLOWED, api->registration_free(registration, NULL, unused));
}

static void free_itself(const tw_tool_event_t *event, void *farewells) {
    OK(api->within(TW_SAFETY_ASYNC_SIGNAL_SAFE, try_to_free, NULL));
    OK(api->registration_free(event->registration, count, farewells));
    OK(api->set_hint(event->registration, "still", "here"));
    CHECK(*(int *)farewells == 0);
}

static void the_farewell_follows_the_last_callback(void) {
    int farewells = 0;
    subscribe("post");
    OK(api->set_callback(registration, TW_SAFETY_THREAD_SAFE, free_itself, &farewells));
    put(2);
    CHECK(farewells == 1);
}

static int destroyed;

static void destroy(void *value, const tw_status_t *status, void *data) {
    CHECK(status && status->error == TW_OK && data == &post);
    count(value);
}

static void mark(const tw_tool_event_t *event, void *key) {
    tw_kind_t kind;
    void *value;
    CHECK(event->has_request && api->request_kind(event, &kind) == TW_OK);
    CHECK(kind.opcode == TW_OPCODE_FLUSH && api->get_attribute(event, key, &value) == TW_OK && !value);
    OK(api->set_attribute(event, key, &destroyed));
    CHECK(api->get_attribute(event, key, &value) == TW_OK && value == &destroyed);
}

static void attributes(void) {
    tw_key_t *key;
    tw_request_t request = NULL;
    tw_status_t status;
    void *value;
    OK(api->key_create(destroy, &post, &key));
    subscribe("post");
    OK(api->set_callback(registration, TW_SAFETY_RESTRICTED, mark, key));
    OK(tw_request_flush(context, &request));
    OK(api->registration_free(registration, NULL, NULL));
    CHECK(tw_attribute_get(&request, key, &value) && value == &destroyed && destroyed == 0);
    OK(api->key_free(key));
    OK(tw_request_wait(&request, TW_DRIVING(context), &status));
    CHECK(destroyed == 1);
}

int main(void) {
    int leaves = 0;
    begin();
    post = index_of(TW_CATALOG_EVENT_TYPES, "post");
    levels_drops_and_hints();
    the_farewell_follows_the_last_callback();
    attributes();
    subscribe("leave");
    OK(api->set_callback(registration, TW_SAFETY_NONE, count_event, &leaves));
    OK(api->registration_keep(registration));
    end();
    CHECK(leaves == 1);
    return 0;
}
