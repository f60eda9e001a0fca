
/*
 * Conventions. docs/c.md has them in full.
 *
 * A function that can fail returns a tw_error_t, which is TW_OK (0) on success, and gives its
 * results through its last arguments. tw_last_message() describes the thread's last failure.
 *
 * A null pointer gives TW_INVALID_ARGUMENT, unless the argument is called optional or is an array
 * of no elements. A function that frees takes null, and does nothing.
 *
 * A struct whose first field is `size` can grow. Zero it and set `size` to its sizeof, as
 * TW_INIT does: zero is the default of every field.
 *
 * A callback must return: no longjmp or C++ exception may leave it. A thread may not be cancelled
 * while it is in a call: end its wait with tw_wake.
 *
 * Each function states its thread rule:
 *   any        any threads, at the same time
 *   one per X  one thread at a time for each X; it need not always be the same thread
 * No call may use a handle while or after it is freed.
 */

/** Declares a struct that can grow, with its defaults: `TW_INIT(tw_op_t, op);` */
#ifdef __cplusplus
#define TW_INIT(type, name) type name = type(); name.size = sizeof name
#else
#define TW_INIT(type, name) type name = {.size = sizeof(type)}
#endif

/** The `wait` argument that drives one context, with no timeout: `tw_barrier(e, TW_DRIVING(c))` */
#ifdef __cplusplus
extern "C++" template <class Wait> const Wait *tw_driving_(struct tw_context_t *context, Wait &&wait) {
    wait.size = sizeof wait;
    wait.context = context;
    return &wait;
}
#define TW_DRIVING(driven) tw_driving_(driven, tw_wait_t())
#else
#define TW_DRIVING(driven) (&(tw_wait_t){.size = sizeof(tw_wait_t), .context = (driven)})
#endif

/** No index, rank or size. */
#define TW_NONE SIZE_MAX

/** One rank of a job. */
typedef struct tw_engine_t tw_engine_t;

/** Settings for an engine that is yet to start. */
typedef struct tw_settings_t tw_settings_t;

/** Memory of this rank that peers may reach, and that the NIC can use without a copy. */
typedef struct tw_region_t tw_region_t;

/** An imported region, or part of one: the far side of an operation. */
typedef struct tw_remote_t tw_remote_t;

/** Where operations start. Make one for each thread. */
typedef struct tw_context_t tw_context_t;

/** Where tags, messages and slot signals arrive. */
typedef struct tw_inbox_t tw_inbox_t;

/** A completion target that counts. In an inbox it is also a signal slot. */
typedef struct tw_counter_t tw_counter_t;

/** A completion target that keeps events in order. */
typedef struct tw_queue_t tw_queue_t;

/** An inbox's descriptor, for the host's own event loop. */
typedef struct tw_listener_t tw_listener_t;

/** Ends a blocked wait from another thread. */
typedef struct tw_wakeup_t tw_wakeup_t;

/** Lets a handler post. It is valid until the handler returns. */
typedef struct tw_poster_t tw_poster_t;

/** A handle on one operation, flush or barrier. It is a value, and NULL is the null request. */
typedef struct tw_request *tw_request_t;

struct tw_tool_api_t;
struct tw_tools_t;

/**
 * The entry point of a library that TAGWIRE_TOOL names: a tool defines it, and libtagwire does not.
 * Each engine calls it as it starts. The tool owns `tools`. Any result but zero fails the start-up.
 * Threads: the starting one; several engines may start at the same time.
 */
#ifdef __cplusplus
extern "C"
#endif
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
int tw_tool_start(const struct tw_tool_api_t *api, struct tw_tools_t *tools);
