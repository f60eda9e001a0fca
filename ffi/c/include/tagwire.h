/* tagwire: put, get, put-with-signal and atomics on InfiniBand, RoCE and shared memory. */

#ifndef TAGWIRE_H
#define TAGWIRE_H

/* Made by scripts/c-header. Edit the Rust sources or ffi/c/header/, not this file. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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


/**
 * A status defines `rank`.
 */
#define TW_FIELD_RANK 1

/**
 * A status defines `tag`.
 */
#define TW_FIELD_TAG 2

/**
 * A status defines `length`.
 */
#define TW_FIELD_LENGTH 4

/**
 * A status defines `value`.
 */
#define TW_FIELD_VALUE 8

/**
 * The version of this header: major * 10000 + minor * 100 + patch.
 */
#define TW_VERSION 100

/**
 * How many completion targets an inbox or a context can hold. They are numbered from 0.
 */
#define TW_TARGETS 1024

/**
 * The largest tag or slot value that rides in the immediate. A larger one costs a second request.
 */
#define TW_MAX_IMMEDIATE_TAG 1048575

/**
 * The most metadata on a tagged put or get, in bytes.
 */
#define TW_MAX_METADATA 64

/**
 * The longest message, in bytes.
 */
#define TW_MAX_MESSAGE 8192

/**
 * The most `bytes` that `tw_try_post` takes.
 */
#define TW_MAX_COPIED 16384

/**
 * A region flag: peers may not get from it.
 */
#define TW_NO_READ 1

/**
 * A region flag: peers may not put to it, or set a signal word in it.
 */
#define TW_NO_WRITE 2

/**
 * A region flag: peers may not use atomics on it, or add to a signal word in it.
 */
#define TW_NO_ATOMIC 4

/**
 * A region flag: the NIC may place writes in any order. Only a tag, a slot signal or a flush then
 * proves arrival, and a signal word is refused.
 */
#define TW_RELAXED 8

/**
 * A region flag: the node's other ranks cannot map it, so they reach it more slowly.
 */
#define TW_PRIVATE 16

/**
 * Why a call did not do its work. The numbers never change, and later versions may add more.
 */
typedef enum tw_error_t {
    /**
     * Success.
     */
    TW_OK = 0,
    /**
     * Back-pressure, not a failure: nothing was accepted. Drive progress and call again.
     */
    TW_WOULD_BLOCK = 1,
    /**
     * The wait's timeout passed. Nothing is cancelled.
     */
    TW_TIMED_OUT = 2,
    /**
     * The bytes do not lie inside the region.
     */
    TW_OUT_OF_RANGE = 3,
    /**
     * A word is not at an address that is a multiple of its size.
     */
    TW_MISALIGNED = 4,
    /**
     * The region's owner did not grant this kind of access.
     */
    TW_MISSING_RIGHT = 5,
    /**
     * The job has no such rank.
     */
    TW_UNKNOWN_RANK = 6,
    /**
     * No completion target has that number.
     */
    TW_UNKNOWN_TARGET = 7,
    /**
     * A signal slot must be a counter.
     */
    TW_NOT_A_COUNTER = 8,
    /**
     * The number already names a completion target.
     */
    TW_TARGET_TAKEN = 9,
    /**
     * The engine has no inbox of that number.
     */
    TW_UNKNOWN_INBOX = 10,
    /**
     * The bytes are not a handle that this job issued.
     */
    TW_GARBLED_HANDLE = 11,
    /**
     * The owner has deregistered the region.
     */
    TW_STALE_HANDLE = 12,
    /**
     * A region from one engine was used with another.
     */
    TW_WRONG_ENGINE = 13,
    /**
     * A signal word cannot prove that data arrived where ordering is relaxed.
     */
    TW_RELAXED_REGION = 14,
    /**
     * A size or count is past a stated limit.
     */
    TW_TOO_LARGE = 15,
    /**
     * An array does not have the length that the call's other arguments ask for.
     */
    TW_WRONG_LENGTH = 16,
    /**
     * The call makes no sense as it was made.
     */
    TW_MISUSE = 17,
    /**
     * A setting is unknown or its value is not allowed.
     */
    TW_BAD_SETTING = 18,
    /**
     * No RDMA device can serve, or the one in use has failed.
     */
    TW_NO_DEVICE = 19,
    /**
     * The device could not pin memory.
     */
    TW_LOCKED_MEMORY = 20,
    /**
     * The operating system or the device's driver refused.
     */
    TW_SYSTEM_ERROR = 21,
    /**
     * The ranks could not form a job.
     */
    TW_START_FAILED = 22,
    /**
     * A connection could not be made, or broke. The next operation connects again.
     */
    TW_CONNECTION_FAILED = 23,
    /**
     * A rank ended without freeing its engine, or cannot be reached.
     */
    TW_PEER_DEAD = 24,
    /**
     * A rank that the call needs has freed its engine.
     */
    TW_PEER_LEFT = 25,
    /**
     * A rank called `tw_end_job`.
     */
    TW_JOB_ENDED = 26,
    /**
     * A handler tried to block or to drive progress.
     */
    TW_IN_HANDLER = 27,
    /**
     * A handler written in Rust panicked.
     */
    TW_HANDLER_PANICKED = 28,
    /**
     * A destructor written in Rust panicked.
     */
    TW_DESTRUCTOR_PANICKED = 29,
    /**
     * A tool written in Rust panicked.
     */
    TW_TOOL_PANICKED = 30,
    /**
     * A tool's callback may not make this call at the safety level in force.
     */
    TW_NOT_ALLOWED = 31,
    /**
     * No variable, event type, field or category has the name that was looked up.
     */
    TW_UNKNOWN_NAME = 32,
    /**
     * No event source has that index.
     */
    TW_UNKNOWN_SOURCE = 33,
    /**
     * This engine cannot read the performance variable.
     */
    TW_UNAVAILABLE = 34,
    /**
     * The engine was started by the parent of this forked process.
     */
    TW_FORKED = 35,
    /**
     * An argument is null, or has a value that is not allowed.
     */
    TW_INVALID_ARGUMENT = 36,
    /**
     * The library has a bug. Its state may be damaged.
     */
    TW_PANICKED = 37,
    /**
     * `tw_wake` ended the wait. Nothing is cancelled.
     */
    TW_WOKEN = 38,
} tw_error_t;

/**
 * A family of operations.
 */
typedef enum tw_class_t {
    /**
     * Puts and gets, with or without a tag or a signal.
     */
    TW_CLASS_RMA = 0,
    /**
     * Atomics.
     */
    TW_CLASS_ATOMIC = 1,
    /**
     * Active messages.
     */
    TW_CLASS_MESSAGE = 2,
    /**
     * Flushes.
     */
    TW_CLASS_SYNCHRONISATION = 3,
    /**
     * Barriers and allgathers.
     */
    TW_CLASS_COLLECTIVE = 4,
} tw_class_t;

/**
 * An exact operation. A transfer's layout and an atomic's type do not change it.
 */
typedef enum tw_opcode_t {
    /**
     * A put that tells the peer nothing.
     */
    TW_OPCODE_PUT = 0,
    /**
     * A put that reports its tag to the peer's inbox.
     */
    TW_OPCODE_TAGGED_PUT = 1,
    /**
     * A put that signals a word or a slot.
     */
    TW_OPCODE_PUT_SIGNAL = 2,
    /**
     * A get that tells the peer nothing.
     */
    TW_OPCODE_GET = 3,
    /**
     * A get that reports its tag to the peer's inbox.
     */
    TW_OPCODE_TAGGED_GET = 4,
    /**
     * A get that signals a word or a slot.
     */
    TW_OPCODE_GET_SIGNAL = 5,
    /**
     * An active message.
     */
    TW_OPCODE_MESSAGE = 6,
    /**
     * An atomic read.
     */
    TW_OPCODE_FETCH = 7,
    /**
     * An atomic write. With a request it always fetches.
     */
    TW_OPCODE_SWAP = 8,
    /**
     * An atomic compare-swap.
     */
    TW_OPCODE_COMPARE_SWAP = 9,
    /**
     * An atomic add.
     */
    TW_OPCODE_FETCH_ADD = 10,
    /**
     * An atomic and.
     */
    TW_OPCODE_FETCH_AND = 11,
    /**
     * An atomic or.
     */
    TW_OPCODE_FETCH_OR = 12,
    /**
     * An atomic exclusive or.
     */
    TW_OPCODE_FETCH_XOR = 13,
    /**
     * A flush.
     */
    TW_OPCODE_FLUSH = 14,
    /**
     * A barrier.
     */
    TW_OPCODE_BARRIER = 15,
    /**
     * An allgather. Only tools see it, since it has no request.
     */
    TW_OPCODE_ALLGATHER = 16,
    /**
     * A wait-then-set. Only tools see it, since it has no request.
     */
    TW_OPCODE_WAIT_THEN_SET = 17,
} tw_opcode_t;

/**
 * What carries data to a rank.
 */
typedef enum tw_transport_t {
    /**
     * Shared memory.
     */
    TW_TRANSPORT_SHM = 0,
    /**
     * The RDMA device.
     */
    TW_TRANSPORT_VERBS = 1,
} tw_transport_t;

/**
 * What an event is about.
 */
typedef enum tw_arrival_t {
    /**
     * An operation of this rank has ended.
     */
    TW_ARRIVAL_NONE = 0,
    /**
     * A tagged put has arrived.
     */
    TW_ARRIVAL_PUT = 1,
    /**
     * A tagged get has read our bytes, which may be changed again.
     */
    TW_ARRIVAL_GET = 2,
    /**
     * A message.
     */
    TW_ARRIVAL_MESSAGE = 3,
} tw_arrival_t;

/**
 * The part that the peer's CPU takes in an operation.
 */
typedef enum tw_target_cpu_t {
    /**
     * None.
     */
    TW_CPU_UNUSED = 0,
    /**
     * Its notification is delivered once the peer drains its inbox.
     */
    TW_CPU_POLLS = 1,
    /**
     * The peer's CPU does some of it: a thread that is polling, or else its service thread.
     */
    TW_CPU_SERVES = 2,
} tw_target_cpu_t;

/**
 * The kind of page behind a region.
 */
typedef enum tw_pages_t {
    /**
     * Base pages, or the caller's own memory.
     */
    TW_PAGES_PLAIN = 0,
    /**
     * Transparent huge pages.
     */
    TW_PAGES_TRANSPARENT = 1,
    /**
     * Reserved huge pages.
     */
    TW_PAGES_HUGE = 2,
} tw_pages_t;

/**
 * The type of a control variable, of an event's field, or of a value.
 */
typedef enum tw_value_type_t {
    /**
     * No value: a control variable that is left to the engine, or a field that does not apply.
     */
    TW_VALUE_NONE = 0,
    /**
     * `number` is 0 or 1.
     */
    TW_VALUE_SWITCH = 1,
    /**
     * `number` is a count, a size or an identifier.
     */
    TW_VALUE_NUMBER = 2,
    /**
     * `number` is in nanoseconds.
     */
    TW_VALUE_TIME = 3,
    /**
     * `characters` is a name or a path.
     */
    TW_VALUE_TEXT = 4,
} tw_value_type_t;

/**
 * Who may change a control variable.
 */
typedef enum tw_scope_t {
    /**
     * Nobody.
     */
    TW_SCOPE_CONSTANT = 0,
    /**
     * Each rank, before its engine starts.
     */
    TW_SCOPE_READ_ONLY = 1,
    /**
     * Each rank, at any time.
     */
    TW_SCOPE_LOCAL = 2,
    /**
     * All ranks of a job must give it the same value.
     */
    TW_SCOPE_ALL_RANKS = 3,
} tw_scope_t;

/**
 * What a performance variable's value means.
 */
typedef enum tw_variable_class_t {
    /**
     * How often something happened while the handle ran.
     */
    TW_VARIABLE_COUNTER = 0,
    /**
     * A sum, such as of bytes, while the handle ran.
     */
    TW_VARIABLE_AGGREGATE = 1,
    /**
     * Nanoseconds spent on something while the handle ran.
     */
    TW_VARIABLE_TIMER = 2,
    /**
     * How much is in use now.
     */
    TW_VARIABLE_LEVEL = 3,
    /**
     * The greatest level while the handle ran.
     */
    TW_VARIABLE_HIGH_WATERMARK = 4,
    /**
     * The least level while the handle ran.
     */
    TW_VARIABLE_LOW_WATERMARK = 5,
} tw_variable_class_t;

/**
 * What an event source stands for.
 */
typedef enum tw_origin_t {
    /**
     * Calls on the engine and its regions, from any thread.
     */
    TW_ORIGIN_ENGINE = 0,
    /**
     * The service thread.
     */
    TW_ORIGIN_SERVICE = 1,
    /**
     * An inbox.
     */
    TW_ORIGIN_INBOX = 2,
    /**
     * A context. A new context takes over the source of a freed one.
     */
    TW_ORIGIN_CONTEXT = 3,
} tw_origin_t;

/**
 * How careful a callback must be. Each level includes the limits of those before it.
 */
typedef enum tw_safety_t {
    /**
     * Set-up: it may do anything.
     */
    TW_SAFETY_NONE = 0,
    /**
     * Inside a post or progress: it may not block in the engine.
     */
    TW_SAFETY_RESTRICTED = 1,
    /**
     * On the engine's own threads, or while another of the tool's callbacks runs.
     */
    TW_SAFETY_THREAD_SAFE = 2,
    /**
     * Inside a signal handler: no lock and no allocation.
     */
    TW_SAFETY_ASYNC_SIGNAL_SAFE = 3,
} tw_safety_t;

/**
 * How a word, on the left, must relate to a value.
 */
typedef enum tw_compare_t {
    /**
     * `==`
     */
    TW_EQUAL = 0,
    /**
     * `!=`
     */
    TW_NOT_EQUAL = 1,
    /**
     * `<`
     */
    TW_LESS = 2,
    /**
     * `<=`
     */
    TW_AT_MOST = 3,
    /**
     * `>`
     */
    TW_GREATER = 4,
    /**
     * `>=`
     */
    TW_AT_LEAST = 5,
} tw_compare_t;

/**
 * The type of a word. A value of any type travels in the low bits of a `uint64_t`, and comes back
 * zero-extended. To fetch or swap a float or a double, give its bits as `TW_U32` or `TW_U64`.
 */
typedef enum tw_type_t {
    /**
     * `uint64_t`
     */
    TW_U64 = 0,
    /**
     * `int64_t`
     */
    TW_I64 = 1,
    /**
     * `uint32_t`
     */
    TW_U32 = 2,
    /**
     * `int32_t`
     */
    TW_I32 = 3,
    /**
     * `uint16_t`. Only for waits.
     */
    TW_U16 = 4,
    /**
     * `int16_t`. Only for waits.
     */
    TW_I16 = 5,
} tw_type_t;

/**
 * What an operation does. An atomic's old value is fetched if there is somewhere for it to go: a
 * `region`, a completion or a request.
 */
typedef enum tw_action_t {
    /**
     * Writes `bytes`, or bytes of `region`, to `remote`.
     */
    TW_PUT = 0,
    /**
     * Reads `remote` into `region`.
     */
    TW_GET = 1,
    /**
     * Sends `bytes` to `target` at `rank`.
     */
    TW_MESSAGE = 2,
    /**
     * Reads a word atomically.
     */
    TW_FETCH = 3,
    /**
     * Writes `value` atomically.
     */
    TW_SWAP = 4,
    /**
     * Writes `value` if the word holds `expected`.
     */
    TW_COMPARE_SWAP = 5,
    /**
     * Adds `value`, wrapping.
     */
    TW_ADD = 6,
    /**
     * Clears the bits that `value` lacks.
     */
    TW_AND = 7,
    /**
     * Sets the bits of `value`.
     */
    TW_OR = 8,
    /**
     * Flips the bits of `value`.
     */
    TW_XOR = 9,
} tw_action_t;

/**
 * What tells the peer that a put's data has arrived, or that a get's has been read.
 */
typedef enum tw_signal_t {
    /**
     * Nothing.
     */
    TW_SIGNAL_NONE = 0,
    /**
     * An event with `tag` and any `metadata`, at `target` in its inbox.
     */
    TW_SIGNAL_TAG = 1,
    /**
     * Sets its word at `signal_offset` to `value`. Its CPU takes no part.
     */
    TW_SIGNAL_SET = 2,
    /**
     * Adds `value` to that word.
     */
    TW_SIGNAL_ADD = 3,
    /**
     * Sets the counter `target` in its inbox to `value`.
     */
    TW_SIGNAL_SET_SLOT = 4,
    /**
     * Adds `value` to that counter.
     */
    TW_SIGNAL_ADD_SLOT = 5,
} tw_signal_t;

/**
 * A list to count, index and search by name.
 */
typedef enum tw_catalog_t {
    /**
     * The engine's settings and constants.
     */
    TW_CATALOG_CONTROL_VARIABLES = 0,
    /**
     * What a session can read.
     */
    TW_CATALOG_PERFORMANCE_VARIABLES = 1,
    /**
     * What a tool can register for.
     */
    TW_CATALOG_EVENT_TYPES = 2,
    /**
     * The groups of variables and events.
     */
    TW_CATALOG_CATEGORIES = 3,
    /**
     * The rows of the table of what a callback may call.
     */
    TW_CATALOG_CALLS = 4,
} tw_catalog_t;

/**
 * Names one attribute of any request, and holds the destructor of its values.
 */
typedef struct tw_key_t tw_key_t;

/**
 * A context that the progress thread drives while its owner computes.
 */
typedef struct tw_shared_t tw_shared_t;

/**
 * One tool's view of a performance variable.
 */
typedef struct tw_tool_handle_t tw_tool_handle_t;

/**
 * A tool's callbacks for one type of event.
 */
typedef struct tw_tool_registration_t tw_tool_registration_t;

/**
 * A set of handles of performance variables.
 */
typedef struct tw_tool_session_t tw_tool_session_t;

/**
 * One tool's access to one engine. It does not keep the rank in the job.
 */
typedef struct tw_tools_t tw_tools_t;

/**
 * What a request or a status stands for.
 */
typedef struct tw_kind_t {
    /**
     * The operation's class.
     */
    enum tw_class_t family;
    /**
     * The exact operation.
     */
    enum tw_opcode_t opcode;
    /**
     * Whether the request can be started many times.
     */
    bool is_persistent;
    /**
     * The `TW_FIELD_*` bits of what its status defines on success.
     */
    uint8_t fields;
} tw_kind_t;

/**
 * How a request ended. Fields that are not defined are zero.
 */
typedef struct tw_status_t {
    /**
     * The operation's own outcome.
     */
    enum tw_error_t error;
    /**
     * What the request stood for.
     */
    struct tw_kind_t kind;
    /**
     * The `TW_FIELD_*` bits of what is defined: those of the kind, less the value after a failure.
     */
    uint8_t fields;
    /**
     * The peer.
     */
    size_t rank;
    /**
     * The operation's tag.
     */
    uint64_t tag;
    /**
     * The bytes that the operation was to move.
     */
    size_t length;
    /**
     * The bits that an atomic's word held before, zero-extended.
     */
    uint64_t value;
} tw_status_t;

/**
 * Gets each value of a key exactly once, and never while the request's operation is under way.
 * `status` is null unless it runs because that operation has ended. `data` is the key's. It runs
 * on whichever thread retires or frees the request or drives its context, and may not block.
 * When `tw_request_wait`, `tw_request_test` or `tw_request_free` makes a request null, it may free
 * the memory that held that `tw_request_t`. It may not use or free anything else that the call
 * which runs it was given, such as a context, a status or an array of requests.
 */
typedef void (*tw_destructor_t)(void *value, const struct tw_status_t *status, void *data);

/**
 * Which contexts a wait or a test drives, and how long a wait may take. Wherever it is an argument
 * it is optional: null drives nothing, and has no timeout. The call uses these contexts, so their
 * thread rule holds for it.
 */
typedef struct tw_wait_t {
    /**
     * Its sizeof.
     */
    size_t size;
    /**
     * A context to drive, with its inbox. Optional.
     */
    tw_context_t *context;
    /**
     * Gives up with `TW_TIMED_OUT` after this long, cancelling nothing. 0 is never.
     */
    uint64_t timeout_ns;
    /**
     * Further contexts to drive. None may be named twice.
     */
    tw_context_t *const *others;
    /**
     * How many.
     */
    size_t other_count;
    /**
     * Gives up with `TW_WOKEN` once this is woken, cancelling nothing. Optional.
     */
    const tw_wakeup_t *wakeup;
} tw_wait_t;

/**
 * What a connection can take without refusing.
 */
typedef struct tw_room_t {
    /**
     * Work requests. A post is accepted while two are left. `SIZE_MAX` where the CPU does the work.
     */
    size_t requests;
    /**
     * Tags and slot signals. One with a payload takes one for every 64 bytes of that and its 32-byte
     * header.
     */
    size_t notifications;
} tw_room_t;

/**
 * A flush that has been started. It is plain data, and needs no freeing.
 */
typedef struct tw_flush_t {
    /**
     * Opaque.
     */
    uint64_t words[3];
} tw_flush_t;

/**
 * An RDMA device.
 */
typedef struct tw_device_t {
    /**
     * The kernel's name for it, such as "mlx5_0".
     */
    char name[64];
    /**
     * Why the engine cannot use it. Empty if it can.
     */
    char refusal[256];
    /**
     * A bit for each of the first 1,024 cores that is next to it. None if the kernel does not say.
     */
    uint64_t cores[16];
    /**
     * The number of its ports.
     */
    size_t ports;
    /**
     * The most queue pairs.
     */
    size_t max_queue_pairs;
    /**
     * The most requests in one send or receive queue.
     */
    size_t max_queue_depth;
    /**
     * The most entries in one completion queue.
     */
    size_t max_completions;
    /**
     * Whether the kernel emulates it, as with soft-RoCE.
     */
    bool is_software;
    /**
     * Whether it claims 64-bit atomics.
     */
    bool has_atomics;
} tw_device_t;

/**
 * One port of a device.
 */
typedef struct tw_port_t {
    /**
     * The active MTU in bytes.
     */
    size_t mtu;
    /**
     * The longest single transfer in bytes.
     */
    size_t max_message;
    /**
     * The number of valid entries in its GID table.
     */
    size_t gids;
    /**
     * Its InfiniBand address; 0 on RoCE.
     */
    uint16_t lid;
    /**
     * Its number, from 1.
     */
    uint8_t number;
    /**
     * Whether it can carry traffic.
     */
    bool is_active;
    /**
     * RoCE, or else InfiniBand.
     */
    bool is_roce;
} tw_port_t;

/**
 * One entry of a port's GID table.
 */
typedef struct tw_gid_t {
    /**
     * The GID. On RoCE it is an IPv6 address, or an IPv4 one mapped to that.
     */
    uint8_t address[16];
    /**
     * Its place in the table.
     */
    uint8_t index;
    /**
     * 1 or 2, or 0 for InfiniBand.
     */
    uint8_t roce_version;
    /**
     * False for an address of another network namespace.
     */
    bool is_ours;
} tw_gid_t;

/**
 * The port that an engine uses, and how.
 */
typedef struct tw_nic_t {
    /**
     * The device.
     */
    struct tw_device_t device;
    /**
     * Its port.
     */
    struct tw_port_t port;
    /**
     * The entry of the port's GID table.
     */
    struct tw_gid_t gid;
    /**
     * The largest path MTU that this end offers.
     */
    size_t mtu;
    /**
     * The most bytes that go inside a work request.
     */
    size_t inline_limit;
    /**
     * The partition key.
     */
    uint16_t pkey;
    /**
     * The traffic class.
     */
    uint8_t traffic_class;
    /**
     * Whether the device's atomics are allowed and passed a self-test.
     */
    bool has_atomics;
} tw_nic_t;

/**
 * A notification that arrived, or an operation of this rank that ended.
 */
typedef struct tw_event_t {
    /**
     * Whether the operation succeeded. A notification always has.
     */
    enum tw_error_t error;
    /**
     * What it is about.
     */
    enum tw_arrival_t arrival;
    /**
     * The sender of a notification, or the peer of an operation.
     */
    size_t rank;
    /**
     * The operation's tag.
     */
    uint64_t tag;
    /**
     * The total length of the transfer in bytes.
     */
    size_t length;
    /**
     * The operation's `user_data`. Zero in a notification.
     */
    uint64_t user_data;
    /**
     * For an atomic, the bits that the word held before.
     */
    uint64_t value;
    /**
     * A message, or the metadata of a tagged put or get. It may be unaligned.
     */
    const void *payload;
    /**
     * Its length in bytes.
     */
    size_t payload_length;
} tw_event_t;

/**
 * Blocks of one size at regular steps. All figures but `count` are in bytes.
 */
typedef struct tw_stride_t {
    /**
     * The size of each block.
     */
    size_t block;
    /**
     * The number of blocks.
     */
    size_t count;
    /**
     * From the start of one block to the start of the next, at the peer.
     */
    size_t remote_step;
    /**
     * The same, in the local buffer.
     */
    size_t local_step;
} tw_stride_t;

/**
 * One piece of a vector transfer.
 */
typedef struct tw_piece_t {
    /**
     * Its offset from the transfer's place at the peer.
     */
    size_t remote;
    /**
     * Its offset in the local buffer.
     */
    size_t local;
    /**
     * Its size in bytes.
     */
    size_t length;
} tw_piece_t;

/**
 * Any operation. Set what its action needs, and leave the rest zero. It is read only during the
 * call, as is all that it points to but `region`.
 */
typedef struct tw_op_t {
    /**
     * Its sizeof.
     */
    size_t size;
    /**
     * A `tw_action_t`.
     */
    uint32_t action;
    /**
     * For an atomic, the word's `tw_type_t`.
     */
    uint32_t type;
    /**
     * The far side of all but a message.
     */
    const tw_remote_t *remote;
    /**
     * The place in it.
     */
    size_t offset;
    /**
     * The peer of a message.
     */
    size_t rank;
    /**
     * The source of a message, or of a put without a region. It is copied during the call.
     */
    const void *bytes;
    /**
     * The source of a put, the destination of a get, or optionally that of an atomic's old value.
     * Those bytes are the engine's until the operation's completion or the next flush.
     */
    const tw_region_t *region;
    /**
     * The place in it.
     */
    size_t region_offset;
    /**
     * The size of the local buffer, in bytes. All of it moves, unless there is a stride or a vector.
     */
    size_t length;
    /**
     * The tag that the operation's events carry. Tags are never matched.
     */
    uint64_t tag;
    /**
     * An atomic's operand, or a signal's.
     */
    uint64_t value;
    /**
     * What a compare-swap expects.
     */
    uint64_t expected;
    /**
     * For a put or a get, a `tw_signal_t`. It comes once, after the last byte.
     */
    uint32_t signal;
    /**
     * The target in the peer's inbox: of a message, a tag or a slot signal.
     */
    uint16_t target;
    /**
     * Whether to report the operation's end to `completion`. If not, a flush covers it.
     */
    bool has_completion;
    /**
     * That target of the posting context.
     */
    uint16_t completion;
    /**
     * What its event carries.
     */
    uint64_t user_data;
    /**
     * The peer's region that holds a signal word. Optional: by default it is `remote`.
     */
    const tw_remote_t *signal_remote;
    /**
     * The place of that aligned `uint64_t`.
     */
    size_t signal_offset;
    /**
     * Bytes that go along with `TW_SIGNAL_TAG`.
     */
    const void *metadata;
    /**
     * How many: up to `TW_MAX_METADATA`.
     */
    size_t metadata_length;
    /**
     * Moves only these blocks. Optional.
     */
    const struct tw_stride_t *stride;
    /**
     * Or only these pieces. Optional.
     */
    const struct tw_piece_t *pieces;
    /**
     * How many.
     */
    size_t piece_count;
} tw_op_t;

/**
 * What an operation takes.
 */
typedef struct tw_cost_t {
    /**
     * The work requests that this rank posts. Zero on shared memory.
     */
    size_t requests;
    /**
     * What the peer's CPU must do.
     */
    enum tw_target_cpu_t target_cpu;
    /**
     * Whether it is a loop of compare-swaps, for which `requests` is the least.
     */
    bool may_repeat;
} tw_cost_t;

/**
 * Names a region, or part of one, within a job. Send it by any means, and import it at the other
 * end. It needs no alignment, and is the same on every machine.
 */
typedef struct tw_handle_t {
    /**
     * Opaque.
     */
    uint8_t bytes[32];
} tw_handle_t;

/**
 * Gives every rank the `length` bytes of every rank, in rank order, as `MPI_Allgather` does, and
 * returns 0 on success. All ranks give the same length. The bytes hold the keys to the ranks'
 * sockets, so only members of the job may see them.
 */
typedef int (*tw_allgather_t)(const void *mine, void *all, size_t length, void *data);

/**
 * A job that the host runtime has formed.
 */
typedef struct tw_host_t {
    /**
     * Its sizeof.
     */
    size_t size;
    /**
     * This process's rank.
     */
    size_t rank;
    /**
     * The number of ranks.
     */
    size_t ranks;
    /**
     * Called a few times, on the calling thread, and only during `tw_join`.
     */
    tw_allgather_t allgather;
    /**
     * Its last argument.
     */
    void *data;
    /**
     * An IP address of this node that the other nodes can reach, or null: the engine chooses.
     */
    const char *address;
} tw_host_t;

/**
 * Runs inside progress, for one event at a time. The event and its bytes last until it returns. It
 * may post through `poster`, import and deregister. It may not block or drive progress, and may not
 * use a context, queue or request that its thread is in a call on. A post that waits for room runs
 * handlers too: they may not free or deregister its remote or region, or change its bytes.
 */
typedef void (*tw_handler_t)(tw_poster_t *poster, const struct tw_event_t *event, void *data);

/**
 * A value of any type.
 */
typedef struct tw_tool_value_t {
    /**
     * Which of the other fields hold it.
     */
    enum tw_value_type_t value_type;
    /**
     * A switch, a number or a time. Otherwise zero.
     */
    uint64_t number;
    /**
     * Text, with no terminating zero: print it with "%.*s". Never null.
     */
    const char *characters;
    /**
     * The bytes of the text. Otherwise zero.
     */
    size_t length;
} tw_tool_value_t;

/**
 * Describes a control variable.
 */
typedef struct tw_tool_control_t {
    /**
     * Unique among control variables.
     */
    const char *name;
    /**
     * What it does.
     */
    const char *description;
    /**
     * The index of its category.
     */
    size_t category;
    /**
     * Its type.
     */
    enum tw_value_type_t value_type;
    /**
     * Who may change it.
     */
    enum tw_scope_t scope;
    /**
     * Whether a tool can change it in a running engine.
     */
    bool is_writable;
    /**
     * Its value where nothing sets it.
     */
    struct tw_tool_value_t default_value;
} tw_tool_control_t;

/**
 * Describes a performance variable.
 */
typedef struct tw_tool_variable_t {
    /**
     * Unique among performance variables.
     */
    const char *name;
    /**
     * What it measures.
     */
    const char *description;
    /**
     * The index of its category.
     */
    size_t category;
    /**
     * What its value means.
     */
    enum tw_variable_class_t variable_class;
    /**
     * Whether running a handle of it slows the data path down.
     */
    bool needs_watch;
} tw_tool_variable_t;

/**
 * Describes a type of event.
 */
typedef struct tw_tool_event_type_t {
    /**
     * Unique among event types.
     */
    const char *name;
    /**
     * When it is raised.
     */
    const char *description;
    /**
     * The index of its category.
     */
    size_t category;
    /**
     * How many fields it has.
     */
    size_t field_count;
} tw_tool_event_type_t;

/**
 * Describes a field of an event.
 */
typedef struct tw_tool_field_t {
    /**
     * Unique within its event type.
     */
    const char *name;
    /**
     * What it means.
     */
    const char *description;
    /**
     * Its type, where it applies.
     */
    enum tw_value_type_t value_type;
} tw_tool_field_t;

/**
 * The members of a category in one catalog.
 */
typedef struct tw_tool_members_t {
    /**
     * Their indices, in ascending order.
     */
    const size_t *indices;
    /**
     * How many there are.
     */
    size_t count;
} tw_tool_members_t;

/**
 * Describes a group of variables and events.
 */
typedef struct tw_tool_category_t {
    /**
     * Unique among categories.
     */
    const char *name;
    /**
     * What it is about.
     */
    const char *description;
    /**
     * Its control variables.
     */
    struct tw_tool_members_t control_variables;
    /**
     * Its performance variables.
     */
    struct tw_tool_members_t performance_variables;
    /**
     * Its event types.
     */
    struct tw_tool_members_t event_types;
} tw_tool_category_t;

/**
 * A row of the table of what a callback may call. Outside callbacks all are allowed.
 */
typedef struct tw_tool_call_t {
    /**
     * Unique among rows.
     */
    const char *name;
    /**
     * The calls that it covers.
     */
    const char *description;
    /**
     * By `tw_safety_t`.
     */
    bool is_allowed_at[4];
} tw_tool_call_t;

/**
 * A tool's code, with the data that was given with it.
 */
typedef void (*tw_tool_function_t)(void *data);

/**
 * Describes an event source.
 */
typedef struct tw_tool_source_t {
    /**
     * What it stands for.
     */
    enum tw_origin_t origin;
    /**
     * The inbox's number, if it is one.
     */
    size_t inbox;
    /**
     * Whether its events come one at a time, with timestamps that never fall.
     */
    bool is_ordered;
    /**
     * The name of the clock of its timestamps.
     */
    const char *clock;
    /**
     * The rate of that clock.
     */
    uint64_t ticks_per_second;
} tw_tool_source_t;

/**
 * One event, for the length of a callback and on its thread.
 */
typedef struct tw_tool_event_t {
    /**
     * The library's own.
     */
    void *internal;
    /**
     * The index of its type.
     */
    size_t event_type;
    /**
     * When it happened, in the ticks of its source's clock.
     */
    uint64_t timestamp;
    /**
     * The index of its source.
     */
    size_t source;
    /**
     * The level that this moment asks for. The callback may have been set for a stricter one.
     */
    enum tw_safety_t safety;
    /**
     * The registration that it is delivered to.
     */
    struct tw_tool_registration_t *registration;
    /**
     * Whether it is the post of an operation that has a request.
     */
    bool has_request;
} tw_tool_event_t;

/**
 * Gets an event, which is valid until it returns.
 */
typedef void (*tw_tool_callback_t)(const struct tw_tool_event_t *event, void *data);

/**
 * Events that a registration had no callback safe enough for.
 */
typedef struct tw_tool_dropped_t {
    /**
     * How many, since the last report for this source.
     */
    uint64_t count;
    /**
     * Whose they were.
     */
    struct tw_tool_registration_t *registration;
    /**
     * The index of their source.
     */
    size_t source;
    /**
     * The level that this moment asks of the dropped handler.
     */
    enum tw_safety_t safety;
} tw_tool_dropped_t;

/**
 * Is told of dropped events.
 */
typedef void (*tw_tool_dropped_handler_t)(const struct tw_tool_dropped_t *dropped, void *data);

/**
 * Gets one hint, which is valid until it returns.
 */
typedef void (*tw_tool_hint_visitor_t)(const char *key, const char *value, void *data);

/**
 * The whole tool interface, from `tw_tool_api` or `tw_tool_start`. docs/tools.md describes it.
 *
 * Threads: any, except that an event belongs to its callback's thread. In a callback or `within`, a
 * call that the table of calls forbids gives `TW_NOT_ALLOWED`, and one that frees then frees nothing.
 */
typedef struct tw_tool_api_t {
    /**
     * The library's `sizeof` of this table. Later versions add to its end, so a tool can use a
     * function if its `offsetof` is below this.
     */
    size_t size;
    /**
     * It changes only if a function that is there does. It is 1.
     */
    uint32_t version;
    /**
     * As `tw_last_error`.
     */
    enum tw_error_t (*last_error)(void);
    /**
     * As `tw_last_message`. At the async-signal-safe level no failure is recorded, and it is empty.
     */
    const char *(*last_message)(void);
    /**
     * As `tw_error_name`.
     */
    const char *(*error_name)(int error);
    /**
     * The number of entries in a `tw_catalog_t`, or zero for an unknown catalog.
     */
    size_t (*count)(int catalog);
    /**
     * Looks an entry of a `tw_catalog_t` up by its name, in any letter case.
     */
    enum tw_error_t (*find)(int catalog, const char *name, size_t *index);
    /**
     * Describes a control variable. Null past the last, as for the next five; otherwise valid for good.
     */
    const struct tw_tool_control_t *(*control_variable)(size_t index);
    /**
     * Describes a performance variable.
     */
    const struct tw_tool_variable_t *(*performance_variable)(size_t index);
    /**
     * Describes an event type.
     */
    const struct tw_tool_event_type_t *(*event_type)(size_t index);
    /**
     * Describes a field of an event type.
     */
    const struct tw_tool_field_t *(*field)(size_t event_type, size_t index);
    /**
     * Describes a category.
     */
    const struct tw_tool_category_t *(*category)(size_t index);
    /**
     * A row of the table of what a callback may call.
     */
    const struct tw_tool_call_t *(*call)(size_t index);
    /**
     * Looks a field up by its name, in any letter case.
     */
    enum tw_error_t (*find_field)(size_t event_type, const char *name, size_t *index);
    /**
     * The `tw_safety_t` that this thread is held to, or -1 outside callbacks and `within`.
     */
    int (*current_safety)(void);
    /**
     * Runs `function`, held to a `tw_safety_t` or to a stricter one that is in force. A signal handler
     * must do its work in this, at `TW_SAFETY_ASYNC_SIGNAL_SAFE`: a call that could deadlock then fails.
     */
    enum tw_error_t (*within)(int level, tw_tool_function_t function, void *data);
    /**
     * Frees the handle. What was made with it goes on.
     */
    enum tw_error_t (*tools_free)(struct tw_tools_t *tools);
    /**
     * The engine's rank, the number of ranks, and a random number that they share. Each is optional.
     */
    enum tw_error_t (*job)(const struct tw_tools_t *tools, size_t *rank, size_t *size, uint32_t *id);
    /**
     * The time on the clock that all sources use, in its ticks. Zero for null.
     */
    uint64_t (*now)(const struct tw_tools_t *tools);
    /**
     * The number of event sources so far. It never falls. Zero for null.
     */
    size_t (*source_count)(const struct tw_tools_t *tools);
    /**
     * Describes a source.
     */
    enum tw_error_t (*source)(const struct tw_tools_t *tools,
                              size_t index,
                              struct tw_tool_source_t *source);
    /**
     * The value in force. Its text is valid until `tools` is freed.
     */
    enum tw_error_t (*read_control)(const struct tw_tools_t *tools,
                                    size_t variable,
                                    struct tw_tool_value_t *value);
    /**
     * Changes a writable variable, to text as in the environment. It affects what is created later.
     */
    enum tw_error_t (*write_control)(const struct tw_tools_t *tools,
                                     size_t variable,
                                     const char *value);
    /**
     * A new session.
     */
    enum tw_error_t (*session_create)(const struct tw_tools_t *tools,
                                      struct tw_tool_session_t **session);
    /**
     * Frees a session. Its handles stop working, and each must still be freed.
     */
    enum tw_error_t (*session_free)(struct tw_tool_session_t *session);
    /**
     * Starts all its handles.
     */
    enum tw_error_t (*session_start)(const struct tw_tool_session_t *session);
    /**
     * Stops all its handles.
     */
    enum tw_error_t (*session_stop)(const struct tw_tool_session_t *session);
    /**
     * Resets all its handles. Unlike one handle's reset, it is not async-signal-safe.
     */
    enum tw_error_t (*session_reset)(const struct tw_tool_session_t *session);
    /**
     * A stopped handle of a performance variable. `TW_UNAVAILABLE` for a counter that the port lacks.
     */
    enum tw_error_t (*handle_create)(const struct tw_tool_session_t *session,
                                     size_t variable,
                                     struct tw_tool_handle_t **handle);
    /**
     * Frees a handle.
     */
    enum tw_error_t (*handle_free)(struct tw_tool_handle_t *handle);
    /**
     * Lets it count, from the value that it has.
     */
    enum tw_error_t (*handle_start)(const struct tw_tool_handle_t *handle);
    /**
     * Keeps its value as it is.
     */
    enum tw_error_t (*handle_stop)(const struct tw_tool_handle_t *handle);
    /**
     * Its value.
     */
    enum tw_error_t (*handle_read)(const struct tw_tool_handle_t *handle, uint64_t *value);
    /**
     * Sets a count to zero, and a watermark to the present level. `before` is optional.
     */
    enum tw_error_t (*handle_reset)(const struct tw_tool_handle_t *handle, uint64_t *before);
    /**
     * For a counter, an aggregate or a timer, all that has been counted for anyone. Otherwise its value.
     */
    enum tw_error_t (*handle_total)(const struct tw_tool_handle_t *handle, uint64_t *total);
    /**
     * A new registration. It gets events once it has a callback.
     */
    enum tw_error_t (*registration_create)(const struct tw_tools_t *tools,
                                           size_t event_type,
                                           struct tw_tool_registration_t **registration);
    /**
     * Ends its callbacks, without waiting. Once the last has returned, any drops are reported and the
     * optional `farewell` is called: at once, or on that callback's thread. Until then its callbacks
     * and its dropped handler may still use it.
     */
    enum tw_error_t (*registration_free)(struct tw_tool_registration_t *registration,
                                         tw_tool_function_t farewell,
                                         void *data);
    /**
     * Instead of freeing it: leaves it in place until the engine leaves its job. From now on only its
     * callbacks and its dropped handler may use it, and nothing may free it.
     */
    enum tw_error_t (*registration_keep)(struct tw_tool_registration_t *registration);
    /**
     * Sets the callback that is safe at a `tw_safety_t`, or with null removes it. Each event goes to the
     * least restricted callback that its moment allows, or counts as dropped.
     */
    enum tw_error_t (*set_callback)(struct tw_tool_registration_t *registration,
                                    int level,
                                    tw_tool_callback_t callback,
                                    void *data);
    /**
     * Sets what is told of dropped events: just before the next one that their source delivers, or at
     * the end of the registration.
     */
    enum tw_error_t (*set_dropped_handler)(struct tw_tool_registration_t *registration,
                                           tw_tool_dropped_handler_t handler,
                                           void *data);
    /**
     * Stops its events until `attach`. They do not count as dropped.
     */
    enum tw_error_t (*detach)(struct tw_tool_registration_t *registration);
    /**
     * Undoes `detach`.
     */
    enum tw_error_t (*attach)(struct tw_tool_registration_t *registration);
    /**
     * Sets a hint. The engine keeps hints for the tool, and acts on none.
     */
    enum tw_error_t (*set_hint)(struct tw_tool_registration_t *registration,
                                const char *key,
                                const char *value);
    /**
     * Gives `visitor` each hint, in the order of their keys.
     */
    enum tw_error_t (*get_hints)(struct tw_tool_registration_t *registration,
                                 tw_tool_hint_visitor_t visitor,
                                 void *data);
    /**
     * One of the event's fields. Its text is valid for good.
     */
    enum tw_error_t (*event_field)(const struct tw_tool_event_t *event,
                                   size_t index,
                                   struct tw_tool_value_t *value);
    /**
     * A new key for attributes. `destructor` is optional. This and the next four count as the call
     * `set_attribute`.
     */
    enum tw_error_t (*key_create)(tw_destructor_t destructor, void *data, struct tw_key_t **key);
    /**
     * Frees a key. Values that have been set outlive it.
     */
    enum tw_error_t (*key_free)(struct tw_key_t *key);
    /**
     * What a post's request stands for. `TW_MISUSE` unless `has_request`, as for the next two.
     */
    enum tw_error_t (*request_kind)(const struct tw_tool_event_t *event, struct tw_kind_t *kind);
    /**
     * Sets an attribute on a post's request, in place of any that the key has there.
     */
    enum tw_error_t (*set_attribute)(const struct tw_tool_event_t *event,
                                     const struct tw_key_t *key,
                                     void *value);
    /**
     * That attribute, or null. A persistent request keeps its attributes from start to start.
     */
    enum tw_error_t (*get_attribute)(const struct tw_tool_event_t *event,
                                     const struct tw_key_t *key,
                                     void **value);
} tw_tool_api_t;

/**
 * Adjacent words of a region, and the condition that makes each of them ready. The data that a word
 * announces is visible once a call has reported the word.
 */
typedef struct tw_words_t {
    /**
     * Its sizeof.
     */
    size_t size;
    /**
     * The region.
     */
    const tw_region_t *region;
    /**
     * The first word's place in bytes, aligned to its size.
     */
    size_t offset;
    /**
     * The number of words.
     */
    size_t count;
    /**
     * Their `tw_type_t`.
     */
    uint32_t type;
    /**
     * A `tw_compare_t`.
     */
    uint32_t compare;
    /**
     * What all are compared with.
     */
    uint64_t value;
    /**
     * Or a value of that type for each. Optional.
     */
    const void *values;
    /**
     * An element for each word, not zero to leave it out. Optional.
     */
    const int32_t *excluded;
} tw_words_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Adds to the aligned `uint64_t` at `offset`, atomically. It fetches nothing and does not wait.
 * Threads: one per context.
 */
enum tw_error_t tw_add(tw_context_t *context,
                       const tw_remote_t *remote,
                       size_t offset,
                       uint64_t value);

/**
 * As `tw_add`, and waits for the word's old value. `old` is optional. Threads: one per context.
 */
enum tw_error_t tw_fetch_add(tw_context_t *context,
                             const tw_remote_t *remote,
                             size_t offset,
                             uint64_t value,
                             uint64_t *old);

/**
 * As `tw_add`. The old value is in the aligned word at `region_offset` after the next flush.
 * Threads: one per context.
 */
enum tw_error_t tw_fetch_add_region(tw_context_t *context,
                                    const tw_remote_t *remote,
                                    size_t offset,
                                    uint64_t value,
                                    const tw_region_t *region,
                                    size_t region_offset);

/**
 * Writes `value` if the aligned `uint64_t` at `offset` holds `expected`, and waits for its old
 * value. `old` is optional. Threads: one per context.
 */
enum tw_error_t tw_compare_swap(tw_context_t *context,
                                const tw_remote_t *remote,
                                size_t offset,
                                uint64_t expected,
                                uint64_t value,
                                uint64_t *old);

/**
 * Does any atomic `action` (a `tw_action_t`) on a word of any `type` (a `tw_type_t`), and waits for
 * its old value. Only `TW_COMPARE_SWAP` uses `expected`. `old` is optional.
 * Threads: one per context.
 */
enum tw_error_t tw_atomic(tw_context_t *context,
                          const tw_remote_t *remote,
                          size_t offset,
                          uint32_t action,
                          uint32_t type,
                          uint64_t expected,
                          uint64_t value,
                          uint64_t *old);

/**
 * As `tw_atomic`, without waiting. The old value is in the aligned word of that type at
 * `region_offset` after the next flush. Threads: one per context.
 */
enum tw_error_t tw_atomic_region(tw_context_t *context,
                                 const tw_remote_t *remote,
                                 size_t offset,
                                 uint32_t action,
                                 uint32_t type,
                                 uint64_t expected,
                                 uint64_t value,
                                 const tw_region_t *region,
                                 size_t region_offset);

/**
 * Waits until a 32- or 64-bit word of any rank compares (a `tw_compare_t`) with `value`, then sets it
 * to `replacement` atomically. `seen` is optional, and gets the value that met the condition. After
 * `TW_TIMED_OUT` the word has not been set. Threads: one per context.
 */
enum tw_error_t tw_wait_then_set(tw_context_t *context,
                                 const tw_remote_t *remote,
                                 size_t offset,
                                 uint32_t type,
                                 uint32_t compare,
                                 uint64_t value,
                                 uint64_t replacement,
                                 uint64_t *seen);

/**
 * Makes a key. `destructor` is optional, and gets `data` with each value. Threads: any.
 */
enum tw_error_t tw_key_create(tw_destructor_t destructor, void *data, struct tw_key_t **key);

/**
 * Frees a key. Values that have been set outlive it. Threads: one per key.
 */
void tw_key_free(struct tw_key_t *key);

/**
 * Sets the value for `key`, after deleting the one that is there. Its destructor runs when the
 * request is retired, or if that is persistent, freed. After an error the value is still the
 * caller's. Threads: one per request.
 */
enum tw_error_t tw_attribute_set(tw_request_t *request, const struct tw_key_t *key, void *value);

/**
 * Whether a value is set for `key`. If so, `value`, which is optional, gets it.
 * Threads: one per request.
 */
bool tw_attribute_get(const tw_request_t *request, const struct tw_key_t *key, void **value);

/**
 * Removes the value for `key`, and returns whether there was one. Its destructor runs now, or if the
 * operation is under way, when the request is retired. Threads: one per request.
 */
bool tw_attribute_delete(tw_request_t *request,
                         const struct tw_key_t *key);

/**
 * Returns once every rank has called it. It flushes nothing: flush first to publish puts. All ranks
 * make their collectives in the same order. After `TW_TIMED_OUT`, call again to go on with the same
 * one. Threads: one per engine, for all collectives.
 */
enum tw_error_t tw_barrier(const tw_engine_t *engine, const struct tw_wait_t *wait);

/**
 * Starts a barrier or goes on with it: `TW_WOULD_BLOCK` until every rank has arrived.
 * Threads: as `tw_barrier`.
 */
enum tw_error_t tw_try_barrier(const tw_engine_t *engine);

/**
 * Gives every rank the `length` bytes of every rank, end to end in rank order, in the `capacity`
 * bytes at `all`. Lengths may differ. `lengths` is optional, and gets one for each rank. If
 * `capacity` is too small, only those are written, the allgather is over, and the result is
 * `TW_WRONG_LENGTH`. `mine` may lie inside `all`. Threads: as `tw_barrier`.
 */
enum tw_error_t tw_allgather(const tw_engine_t *engine,
                             const void *mine,
                             size_t length,
                             void *all,
                             size_t capacity,
                             size_t *lengths,
                             const struct tw_wait_t *wait);

/**
 * Starts an allgather or goes on with it: `TW_WOULD_BLOCK` until all bytes are here.
 * Threads: as `tw_barrier`.
 */
enum tw_error_t tw_try_allgather(const tw_engine_t *engine,
                                 const void *mine,
                                 size_t length,
                                 void *all,
                                 size_t capacity,
                                 size_t *lengths);

/**
 * Makes a context that sends its notifications to each peer's inbox of the number `inbox`, usually
 * 0, and drains ours. No other rank takes part. Threads: any.
 */
enum tw_error_t tw_context_create(const tw_engine_t *engine, size_t inbox, tw_context_t **context);

/**
 * Ends any batch, flushes, and frees the context. Only `tw_flush` can report a failure.
 * Threads: one per context.
 */
void tw_context_free(tw_context_t *context);

/**
 * Makes the context's blocking calls give up with `TW_TIMED_OUT` after this long, or with 0 never. A
 * timeout cancels nothing. Threads: one per context.
 */
enum tw_error_t tw_context_set_timeout(tw_context_t *context,
                                       uint64_t timeout_ns);

/**
 * Connects to `rank` now, so that the first operation does not wait for it.
 * Threads: one per context.
 */
enum tw_error_t tw_connect(tw_context_t *context, size_t rank);

/**
 * The room left towards `rank`: zero for what is not connected yet. Threads: one per context.
 */
enum tw_error_t tw_room(tw_context_t *context, size_t rank, struct tw_room_t *room);

/**
 * Opens a batch: what is posted may now be held, to share doorbells. That raises the rate and delays
 * the first operation. Until `tw_batch_end`, the context takes only posts and starts that do not
 * wait for a result; other calls give `TW_MISUSE`. Threads: one per context.
 */
enum tw_error_t tw_batch_begin(tw_context_t *context);

/**
 * Ends the batch. Everything is then as if posted without one. Threads: one per context.
 */
enum tw_error_t tw_batch_end(tw_context_t *context);

/**
 * Orders the context's operations: at each peer, those posted so far take effect before later ones.
 * It does not wait. Threads: one per context.
 */
enum tw_error_t tw_fence(tw_context_t *context);

/**
 * Waits until every operation posted so far has taken effect, so that any rank that looks sees it,
 * its buffers and results are the caller's, and its handler has run. Returns the first failure since
 * the last flush. Threads: one per context.
 */
enum tw_error_t tw_flush(tw_context_t *context);

/**
 * Starts a flush without waiting for it. Threads: one per context.
 */
enum tw_error_t tw_flush_start(tw_context_t *context, struct tw_flush_t *flush);

/**
 * Drives progress once. Returns what `tw_flush` would have by now, or else `TW_WOULD_BLOCK`.
 * Threads: one per context.
 */
enum tw_error_t tw_flush_test(tw_context_t *context, const struct tw_flush_t *flush);

/**
 * Advances the context's operations and, unless a progress thread does so, drains its inbox. `count`
 * is optional, and gets how many things happened. It fails while a death has not been acknowledged,
 * and once the job has been ended, but does its work all the same. Threads: one per context.
 */
enum tw_error_t tw_progress(tw_context_t *context,
                            size_t *count);

/**
 * How many RDMA devices the machine has, usable or not. Threads: any.
 */
enum tw_error_t tw_device_count(size_t *count);

/**
 * Describes a device. Devices, ports and GIDs are counted from 0 here. Threads: any.
 */
enum tw_error_t tw_device_info(size_t device, struct tw_device_t *info);

/**
 * Describes a port. Threads: any.
 */
enum tw_error_t tw_port_info(size_t device, size_t port, struct tw_port_t *info);

/**
 * Describes a GID. Threads: any.
 */
enum tw_error_t tw_gid_info(size_t device, size_t port, size_t gid, struct tw_gid_t *info);

/**
 * Opens and tests the device that an engine with these settings would use for verbs. `settings` is
 * optional, as for `tw_start`. Threads: any.
 */
enum tw_error_t tw_probe(const tw_settings_t *settings, struct tw_nic_t *nic);

/**
 * The port in use, or `TW_NO_DEVICE` if the job needs none. Threads: any.
 */
enum tw_error_t tw_engine_nic(const tw_engine_t *engine, struct tw_nic_t *nic);

/**
 * Frees the engine. Once its contexts are freed too, the rank leaves the job, without waiting for
 * the others, and no handler runs any more. A process that ends before that counts as dead. Other
 * handles may be freed before or after. Threads: one per engine.
 */
void tw_engine_free(tw_engine_t *engine);

/**
 * This rank, or `TW_NONE` for null. Threads: any.
 */
size_t tw_rank(const tw_engine_t *engine);

/**
 * The number of ranks, or 0 for null. Threads: any.
 */
size_t tw_ranks(const tw_engine_t *engine);

/**
 * The settings in force now, which last as long as the engine. Null for null. Threads: any.
 */
const tw_settings_t *tw_engine_settings(const tw_engine_t *engine);

/**
 * Whether the job's 64-bit atomics are done by the owner's NIC rather than by CPUs. Threads: any.
 */
bool tw_uses_nic_atomics(const tw_engine_t *engine);

/**
 * Whether this rank writes its device's queues itself, as it does on mlx5. Threads: any.
 */
bool tw_uses_direct_path(const tw_engine_t *engine);

/**
 * Whether the job has mlx5's masked atomics, which make each atomic that the NIC does one work request.
 * Threads: any.
 */
bool tw_uses_masked_atomics(const tw_engine_t *engine);

/**
 * Whether `rank` runs on this node, whatever the transport. Threads: any.
 */
enum tw_error_t tw_is_same_node(const tw_engine_t *engine, size_t rank, bool *is_same);

/**
 * What carries data to `rank`. Threads: any.
 */
enum tw_error_t tw_transport_to(const tw_engine_t *engine,
                                size_t rank,
                                enum tw_transport_t *transport);

/**
 * Waits and progress calls give `TW_PEER_DEAD` from a rank's death until this call; afterwards only
 * what needs that rank does. Writes up to `capacity` of the dead ranks, and how many there are in
 * all to `count`, which is optional. Threads: any.
 */
enum tw_error_t tw_acknowledge_deaths(const tw_engine_t *engine,
                                      size_t *ranks,
                                      size_t capacity,
                                      size_t *count);

/**
 * Ends the job: every rank's operations and waits give `TW_JOB_ENDED`, and `tw_last_status` this
 * status. Threads: any.
 */
enum tw_error_t tw_end_job(const tw_engine_t *engine, int status);

/**
 * The count so far, failed operations included, or 0 for null. It drives no progress. Threads: any.
 */
uint64_t tw_counter_value(const tw_counter_t *counter);

/**
 * Waits until the count compares (a `tw_compare_t`) with `value`. `count` is optional. A wait on an
 * inbox's counter drains that inbox. One on a context's must drive the context, and fails for good
 * once an operation that it counts has failed. Threads: any.
 */
enum tw_error_t tw_counter_wait(const tw_counter_t *counter,
                                uint32_t compare,
                                uint64_t value,
                                const struct tw_wait_t *wait,
                                uint64_t *count);

/**
 * Frees the handle. The target stays, and goes on counting. Threads: one per counter.
 */
void tw_counter_free(tw_counter_t *counter);

/**
 * Takes the oldest event, or gives `TW_WOULD_BLOCK`. It drives no progress. The payload is valid
 * until the next call on the queue. Threads: one per queue.
 */
enum tw_error_t tw_queue_pop(tw_queue_t *queue, struct tw_event_t *event);

/**
 * The same, but waits for one. A wait on an inbox's queue drains that inbox; one on a context's must
 * drive the context. Threads: one per queue.
 */
enum tw_error_t tw_queue_wait(tw_queue_t *queue,
                              const struct tw_wait_t *wait,
                              struct tw_event_t *event);

/**
 * Gives up the last event's payload before the next call would. One of more than 64 bytes may lie in
 * its sender's ring, and hold that up. Threads: one per queue.
 */
enum tw_error_t tw_queue_release(tw_queue_t *queue);

/**
 * Frees the queue. The target stays, and discards its events. Threads: one per queue.
 */
void tw_queue_free(tw_queue_t *queue);

/**
 * The version of the library that is loaded, in the form of `TW_VERSION`. Threads: any.
 */
uint32_t tw_version(void);

/**
 * The same as text, such as "0.1.0". Threads: any.
 */
const char *tw_version_string(void);

/**
 * The name of an error number, such as "TW_TIMED_OUT", or "unknown". Threads: any.
 */
const char *tw_error_name(int error);

/**
 * This thread's last failure, or `TW_OK` if it has had none. Success does not clear it.
 * Threads: any.
 */
enum tw_error_t tw_last_error(void);

/**
 * Describes this thread's last failure. Never null, and valid until the thread calls this again
 * after another failure. Threads: any.
 */
const char *tw_last_message(void);

/**
 * The rank that this thread's last failure names, such as the dead one, or `TW_NONE`.
 * Threads: any.
 */
size_t tw_last_rank(void);

/**
 * If this thread's last failure is `TW_JOB_ENDED`, the job's status; if it is `TW_SYSTEM_ERROR`,
 * the errno. Otherwise 0. Threads: any.
 */
int tw_last_status(void);

/**
 * Makes a descriptor that becomes readable when the inbox needs attention. An inbox has one listener
 * at a time, and none while a progress thread drains it. Threads: any.
 */
enum tw_error_t tw_inbox_listen(const tw_inbox_t *inbox,
                                tw_listener_t **listener);

/**
 * The descriptor, for poll or epoll, or -1 for null. It never changes. Do not read or close it.
 * Threads: one per listener.
 */
int tw_listener_fd(const tw_listener_t *listener);

/**
 * Drains the inbox, and says whether the caller may now sleep until the descriptor is readable. If
 * not, something has been delivered since the last call, by any thread: look at the targets, and call
 * again. If so, any arrival, death or end of the job makes the descriptor readable until the next
 * call. It can also become readable with nothing to deliver. It fails as `tw_progress` does, and then
 * `may_sleep` is false. Threads: one per listener.
 */
enum tw_error_t tw_listener_arm(tw_listener_t *listener,
                                bool *may_sleep);

/**
 * Frees it, and closes the descriptor. Threads: one per listener.
 */
void tw_listener_free(tw_listener_t *listener);

/**
 * Starts an operation of any size, driving progress until all its steps have been taken. It does not
 * wait for the completion. Threads: one per context.
 */
enum tw_error_t tw_post(tw_context_t *context,
                        const struct tw_op_t *op);

/**
 * Starts an operation without waiting, or refuses it whole with `TW_WOULD_BLOCK`. It takes `bytes`
 * up to `TW_MAX_COPIED`, and regions of any size. Threads: one per context.
 */
enum tw_error_t tw_try_post(tw_context_t *context, const struct tw_op_t *op);

/**
 * Starts an operation from a handler. It never blocks and never refuses for lack of room: what
 * cannot go now is kept, in order. If it fails later, an inbox reports that in the next wait or
 * progress call, and a context in its next flush. An inbox's handler posts on the inbox's own
 * context, which has no targets, so it cannot ask for a `completion`. Threads: the handler's.
 */
enum tw_error_t tw_poster_post(tw_poster_t *poster, const struct tw_op_t *op);

/**
 * What an operation would take on an idle connection, outside a batch. It posts nothing.
 * Threads: one per context.
 */
enum tw_error_t tw_cost(tw_context_t *context, const struct tw_op_t *op, struct tw_cost_t *cost);

/**
 * Allocates a zeroed, page-aligned region. With `flags` 0 it has all rights, and the node's other
 * ranks can map it, which is the fastest path. Threads: any.
 */
enum tw_error_t tw_region_allocate(const tw_engine_t *engine,
                                   size_t length,
                                   uint32_t flags,
                                   tw_region_t **region);

/**
 * The same, at a multiple of `alignment`, which is a power of two. Threads: any.
 */
enum tw_error_t tw_region_allocate_aligned(const tw_engine_t *engine,
                                           size_t length,
                                           size_t alignment,
                                           uint32_t flags,
                                           tw_region_t **region);

/**
 * Remaps whole pages onto shared memory in place, with their contents, and exposes them. The node's
 * other ranks can then map them, as they can an allocated region. The pages must be private, writable
 * and not registered, and no other thread may use them during the call. They must stay mapped for
 * good, and a forked child shares them, perhaps even after an error. Threads: any.
 */
enum tw_error_t tw_region_adopt(const tw_engine_t *engine,
                                void *address,
                                size_t length,
                                uint32_t flags,
                                tw_region_t **region);

/**
 * Exposes the caller's memory, which must stay mapped and writable until `tw_region_deregister`
 * succeeds. Threads: any.
 */
enum tw_error_t tw_region_register(const tw_engine_t *engine,
                                   void *address,
                                   size_t length,
                                   uint32_t flags,
                                   tw_region_t **region);

/**
 * Deregisters and frees the region. On success nothing touches its memory any more. After an error
 * it is still the caller's: `TW_WOULD_BLOCK` while an operation of this rank holds it, so flush
 * first, and in a handler also while a peer's copy is under way. Threads: one per region.
 */
enum tw_error_t tw_region_deregister(tw_region_t *region);

/**
 * Frees the region without waiting. Allocated memory goes once no operation holds it. Registered
 * memory must stay valid for good, so use `tw_region_deregister` to get it back.
 * Threads: one per region.
 */
void tw_region_free(tw_region_t *region);

/**
 * The region's memory, or null for null. Threads: any.
 */
void *tw_region_address(const tw_region_t *region);

/**
 * Its size in bytes, or 0 for null. Threads: any.
 */
size_t tw_region_length(const tw_region_t *region);

/**
 * The kind of page that it got. Threads: any.
 */
enum tw_pages_t tw_region_pages(const tw_region_t *region);

/**
 * The offset of the byte at `address`, or `TW_NONE` if it is outside the region. Threads: any.
 */
size_t tw_region_offset_of(const tw_region_t *region, const void *address);

/**
 * Copies bytes out. A race with a writer gives a mix of old and new bytes. Threads: any.
 */
enum tw_error_t tw_region_read(const tw_region_t *region,
                               size_t offset,
                               void *buffer,
                               size_t length);

/**
 * Copies bytes in. Threads: any.
 */
enum tw_error_t tw_region_write(const tw_region_t *region,
                                size_t offset,
                                const void *bytes,
                                size_t length);

/**
 * Reads an aligned word. If it is a signal, the data that it announces is visible afterwards.
 * Threads: any.
 */
enum tw_error_t tw_region_load(const tw_region_t *region, size_t offset, uint64_t *value);

/**
 * Writes an aligned word whole. It is not atomic against a NIC's atomics. Threads: any.
 */
enum tw_error_t tw_region_store(const tw_region_t *region, size_t offset, uint64_t value);

/**
 * The handle of the whole region. Threads: any.
 */
enum tw_error_t tw_region_handle(const tw_region_t *region, struct tw_handle_t *handle);

/**
 * Narrows a handle to `length` bytes at `offset`. It costs no registration and no message.
 * Threads: any.
 */
enum tw_error_t tw_handle_slice(struct tw_handle_t *handle, size_t offset, size_t length);

/**
 * Finds this rank's region that holds all `length` bytes at `address`: its handle, and their offset
 * in it. With no such region, `offset` is `TW_NONE`. Threads: any.
 */
enum tw_error_t tw_region_at(const tw_engine_t *engine,
                             const void *address,
                             size_t length,
                             struct tw_handle_t *handle,
                             size_t *offset);

/**
 * Makes a region of any rank, this one included, usable in operations. Across verbs this is a local
 * check. Within a node the first import of a region waits for the owner's service thread, which a
 * handler may do too. Threads: any.
 */
enum tw_error_t tw_import(const tw_engine_t *engine,
                          const struct tw_handle_t *handle,
                          tw_remote_t **remote);

/**
 * As `tw_import`, but gives up with `TW_TIMED_OUT` after `timeout_ns`, unless that is 0.
 * Threads: any.
 */
enum tw_error_t tw_import_within(const tw_engine_t *engine,
                                 const struct tw_handle_t *handle,
                                 uint64_t timeout_ns,
                                 tw_remote_t **remote);

/**
 * Every rank calls this with a region, and gets all of them imported. `remotes` has an element for
 * each rank; free each one. After a timeout it cannot be repeated. Like every collective it drains
 * inbox 0, so a handler may run before `remotes` is filled. Threads: as `tw_barrier`.
 */
enum tw_error_t tw_exchange(const tw_engine_t *engine,
                            const tw_region_t *region,
                            const struct tw_wait_t *wait,
                            tw_remote_t **remotes);

/**
 * Frees a remote. Operations that were posted with it go on. Threads: one per remote.
 */
void tw_remote_free(tw_remote_t *remote);

/**
 * Its owner, or `TW_NONE` for null. Threads: any.
 */
size_t tw_remote_rank(const tw_remote_t *remote);

/**
 * Its size in bytes, or 0 for null. Threads: any.
 */
size_t tw_remote_length(const tw_remote_t *remote);

/**
 * Which of `TW_NO_READ`, `TW_NO_WRITE` and `TW_NO_ATOMIC` its owner set. Threads: any.
 */
uint32_t tw_remote_flags(const tw_remote_t *remote);

/**
 * Whether puts and gets are this process's own loads and stores. Threads: any.
 */
bool tw_remote_is_mapped(const tw_remote_t *remote);

/**
 * Where a mapped remote lies in this process, until it is freed; null for any other. Loads and stores
 * there are not checked against its rights. Threads: any.
 */
void *tw_remote_address(const tw_remote_t *remote);

/**
 * Waits until the request has ended, retires it, and returns its operation's outcome. `status` is
 * optional. A retired request is null, or if persistent inactive. An error of the wait itself, such
 * as a timeout, leaves the request active and `status` unwritten. Threads: one per request.
 */
enum tw_error_t tw_request_wait(tw_request_t *request,
                                const struct tw_wait_t *wait,
                                struct tw_status_t *status);

/**
 * The same, but drives progress at most once, and gives `TW_WOULD_BLOCK` if it has not ended.
 * Threads: one per request.
 */
enum tw_error_t tw_request_test(tw_request_t *request,
                                const struct tw_wait_t *wait,
                                struct tw_status_t *status);

/**
 * Waits until all active requests have ended, retires them, and returns the first failure among
 * them. After a timeout none is retired. `statuses` is optional, and is indexed like `requests`;
 * those of inactive requests are not written. Threads: one per request.
 */
enum tw_error_t tw_requests_wait_all(tw_request_t *requests,
                                     size_t count,
                                     const struct tw_wait_t *wait,
                                     struct tw_status_t *statuses);

/**
 * The same, but drives progress at most once: `TW_WOULD_BLOCK`, with none retired, if any is under
 * way. Threads: one per request.
 */
enum tw_error_t tw_requests_test_all(tw_request_t *requests,
                                     size_t count,
                                     const struct tw_wait_t *wait,
                                     struct tw_status_t *statuses);

/**
 * Waits until a request has ended, retires it, and returns its outcome. No request starves. `index`
 * is `TW_NONE` if none was retired, as it is at once if none is active. `status` is optional.
 * Threads: one per request.
 */
enum tw_error_t tw_requests_wait_any(tw_request_t *requests,
                                     size_t count,
                                     const struct tw_wait_t *wait,
                                     size_t *index,
                                     struct tw_status_t *status);

/**
 * The same, but drives progress once. If none has ended, it succeeds with `TW_NONE`.
 * Threads: one per request.
 */
enum tw_error_t tw_requests_test_any(tw_request_t *requests,
                                     size_t count,
                                     const struct tw_wait_t *wait,
                                     size_t *index,
                                     struct tw_status_t *status);

/**
 * Waits until a request has ended, retires all that have, and returns the first failure among them.
 * `retired` gets how many: 0, at once, if none is active. `indices` and `statuses` are optional, have
 * room for `count`, and are filled from the start. Threads: one per request.
 */
enum tw_error_t tw_requests_wait_some(tw_request_t *requests,
                                      size_t count,
                                      const struct tw_wait_t *wait,
                                      size_t *retired,
                                      size_t *indices,
                                      struct tw_status_t *statuses);

/**
 * The same, but drives progress once. If none has ended, it succeeds with 0.
 * Threads: one per request.
 */
enum tw_error_t tw_requests_test_some(tw_request_t *requests,
                                      size_t count,
                                      const struct tw_wait_t *wait,
                                      size_t *retired,
                                      size_t *indices,
                                      struct tw_status_t *statuses);

/**
 * As `tw_post`, with a request in place of `completion`. It ends when the local buffer is the
 * caller's again and any result has come; only a flush proves arrival. Only the context's progress
 * ends it. Threads: one per context.
 */
enum tw_error_t tw_request(tw_context_t *context, const struct tw_op_t *op, tw_request_t *request);

/**
 * As `tw_try_post`, with a request. Threads: one per context.
 */
enum tw_error_t tw_try_request(tw_context_t *context,
                               const struct tw_op_t *op,
                               tw_request_t *request);

/**
 * As `tw_poster_post`, with a request. Threads: the handler's.
 */
enum tw_error_t tw_poster_request(tw_poster_t *poster,
                                  const struct tw_op_t *op,
                                  tw_request_t *request);

/**
 * Starts a flush. Its request ends when `tw_flush` would return. Threads: one per context.
 */
enum tw_error_t tw_request_flush(tw_context_t *context, tw_request_t *request);

/**
 * Enters a barrier without waiting. Any number may be under way.
 * Threads: one per context, and as `tw_barrier`.
 */
enum tw_error_t tw_request_barrier(const tw_engine_t *engine,
                                   tw_context_t *context,
                                   tw_request_t *request);

/**
 * Checks an operation, and makes a request that does it at each `tw_request_start`. `bytes` are
 * copied now. A region is used at each start, and is held until the request is freed.
 * Threads: one per context.
 */
enum tw_error_t tw_persistent(tw_context_t *context,
                              const struct tw_op_t *op,
                              tw_request_t *request);

/**
 * A persistent request for a flush. Threads: one per context.
 */
enum tw_error_t tw_persistent_flush(tw_context_t *context, tw_request_t *request);

/**
 * A persistent request for a barrier. Threads: one per context.
 */
enum tw_error_t tw_persistent_barrier(const tw_engine_t *engine,
                                      tw_context_t *context,
                                      tw_request_t *request);

/**
 * Starts an inactive persistent request of this context, waiting for room as `tw_post` does.
 * Threads: one per context and per request.
 */
enum tw_error_t tw_request_start(tw_context_t *context, tw_request_t *request);

/**
 * The same, but gives `TW_WOULD_BLOCK` if there is no room.
 * Threads: one per context and per request.
 */
enum tw_error_t tw_request_try_start(tw_context_t *context, tw_request_t *request);

/**
 * What the request stands for. Threads: one per request.
 */
enum tw_error_t tw_request_kind(const tw_request_t *request, struct tw_kind_t *kind);

/**
 * Whether it has been started and not yet retired. Threads: one per request.
 */
bool tw_request_is_active(const tw_request_t *request);

/**
 * Makes it the null request. This cancels nothing. Retiring a request that is not persistent frees
 * it too. Threads: one per request.
 */
void tw_request_free(tw_request_t *request);

/**
 * Makes the default settings, whatever the environment says. Threads: any.
 */
enum tw_error_t tw_settings_create(tw_settings_t **settings);

/**
 * Makes the defaults as the `TAGWIRE_*` variables change them. Threads: any.
 */
enum tw_error_t tw_settings_from_env(tw_settings_t **settings);

/**
 * Sets one of docs/settings.md from text, such as "pool_size" to "4MiB".
 * Threads: one per settings.
 */
enum tw_error_t tw_settings_set(tw_settings_t *settings, const char *name, const char *value);

/**
 * Writes a setting as terminated text, or gives `TW_WRONG_LENGTH` if `capacity` bytes are too few.
 * Threads: any, while none sets.
 */
enum tw_error_t tw_settings_get(const tw_settings_t *settings,
                                const char *name,
                                char *value,
                                size_t capacity);

/**
 * Frees settings. An engine has its own copy. Threads: one per settings.
 */
void tw_settings_free(tw_settings_t *settings);

/**
 * Hands a context to the progress thread, which the setting `progress` must ask for. On success
 * `context` is freed, and `shared` takes its place. Threads: one per context.
 */
enum tw_error_t tw_share(const tw_engine_t *engine,
                         tw_context_t *context,
                         struct tw_shared_t **shared);

/**
 * Takes the context for this thread until `tw_shared_unlock`. It is only lent: do not free or share
 * it. In a handler this fails rather than wait. Threads: any.
 */
enum tw_error_t tw_shared_lock(const struct tw_shared_t *shared, tw_context_t **context);

/**
 * Gives the context back, outside a batch. Threads: the one that locked it.
 */
enum tw_error_t tw_shared_unlock(const struct tw_shared_t *shared);

/**
 * Flushes and frees a shared context that is not locked. Threads: one per shared context.
 */
void tw_shared_free(struct tw_shared_t *shared);

/**
 * Joins the job of the launcher that started this process, or without one a job of one rank. Every
 * rank calls it. `settings` is optional: null reads them from the environment. Threads: any.
 */
enum tw_error_t tw_start(const tw_settings_t *settings, tw_engine_t **engine);

/**
 * As `tw_start`, for the job that `host` describes. A process may hold several engines.
 * Threads: any.
 */
enum tw_error_t tw_join(const struct tw_host_t *host,
                        const tw_settings_t *settings,
                        tw_engine_t **engine);

/**
 * Opens one of this rank's inboxes. The setting `inboxes` says how many there are, by default one.
 * Make a target before a peer uses it, such as before a barrier. Targets last as long as the engine.
 * Threads: any.
 */
enum tw_error_t tw_inbox_open(const tw_engine_t *engine,
                              size_t number,
                              tw_inbox_t **inbox);

/**
 * Frees the handle. The inbox and its targets stay. Threads: one per handle.
 */
void tw_inbox_free(tw_inbox_t *inbox);

/**
 * Delivers what has arrived, unless another thread is doing so. `count` is optional, and gets how
 * much. It fails as `tw_progress` does. Threads: any.
 */
enum tw_error_t tw_inbox_progress(const tw_inbox_t *inbox, size_t *count);

/**
 * Makes `target` a counter: each tag or message adds one, and slot signals set it or add to it.
 * Threads: any.
 */
enum tw_error_t tw_inbox_counter(const tw_inbox_t *inbox, uint16_t target, tw_counter_t **counter);

/**
 * Makes `target` a queue with room for at least `capacity` events. When full it holds up its senders.
 * Threads: any.
 */
enum tw_error_t tw_inbox_queue(const tw_inbox_t *inbox,
                               uint16_t target,
                               size_t capacity,
                               tw_queue_t **queue);

/**
 * Makes `target` a handler, which runs on whichever thread drains the inbox. `data` must stay valid
 * until the rank has left the job. Threads: any.
 */
enum tw_error_t tw_inbox_handler(const tw_inbox_t *inbox,
                                 uint16_t target,
                                 tw_handler_t handler,
                                 void *data);

/**
 * Makes `target` a counter of the context's operations that name it as their `completion`.
 * Threads: one per context.
 */
enum tw_error_t tw_context_counter(tw_context_t *context, uint16_t target, tw_counter_t **counter);

/**
 * Makes `target` a queue with room for at least `capacity` ended operations.
 * Threads: one per context.
 */
enum tw_error_t tw_context_queue(tw_context_t *context,
                                 uint16_t target,
                                 size_t capacity,
                                 tw_queue_t **queue);

/**
 * Makes `target` a handler of ended operations, which runs in the context's progress. `data` must
 * stay valid until the context has been freed. Threads: one per context.
 */
enum tw_error_t tw_context_handler(tw_context_t *context,
                                   uint16_t target,
                                   tw_handler_t handler,
                                   void *data);

/**
 * The functions of the tool interface. Never null, and valid for good. Do not make the first call in
 * a signal handler. Threads: any.
 */
const struct tw_tool_api_t *tw_tool_api(void);

/**
 * A new tool's access to an engine. Free it with the table's `tools_free`. Threads: any.
 */
enum tw_error_t tw_tools_create(const tw_engine_t *engine, struct tw_tools_t **tools);

/**
 * Writes `length` bytes at `offset` in `remote`. They are copied during the call. Like every post
 * but the try forms, it drives progress while there is no room, and does not wait for the end.
 * Threads: one per context.
 */
enum tw_error_t tw_put(tw_context_t *context,
                       const tw_remote_t *remote,
                       size_t offset,
                       const void *bytes,
                       size_t length);

/**
 * As `tw_put`, and reports `tag` to `target` in the peer's inbox once the bytes are there.
 * Threads: one per context.
 */
enum tw_error_t tw_put_tagged(tw_context_t *context,
                              const tw_remote_t *remote,
                              size_t offset,
                              const void *bytes,
                              size_t length,
                              uint16_t target,
                              uint64_t tag);

/**
 * As `tw_put`, and then sets (`TW_SIGNAL_SET`) or adds to (`TW_SIGNAL_ADD`) the aligned `uint64_t`
 * at `signal_offset` in the same remote. `tw_post` takes a word in another region, or a slot.
 * Threads: one per context.
 */
enum tw_error_t tw_put_signal(tw_context_t *context,
                              const tw_remote_t *remote,
                              size_t offset,
                              const void *bytes,
                              size_t length,
                              uint32_t signal,
                              size_t signal_offset,
                              uint64_t value);

/**
 * Writes bytes of a region without a copy. They must not change until the next flush.
 * Threads: one per context.
 */
enum tw_error_t tw_put_region(tw_context_t *context,
                              const tw_remote_t *remote,
                              size_t offset,
                              const tw_region_t *region,
                              size_t region_offset,
                              size_t length);

/**
 * Reads `length` bytes at `offset` in `remote` into any buffer, and waits for them.
 * Threads: one per context.
 */
enum tw_error_t tw_get(tw_context_t *context,
                       const tw_remote_t *remote,
                       size_t offset,
                       void *buffer,
                       size_t length);

/**
 * As `tw_get`, for these blocks only. `length` is the size of the whole buffer.
 * Threads: one per context.
 */
enum tw_error_t tw_get_strided(tw_context_t *context,
                               const tw_remote_t *remote,
                               size_t offset,
                               void *buffer,
                               size_t length,
                               const struct tw_stride_t *stride);

/**
 * Reads into a region without waiting. The bytes are there after the next flush.
 * Threads: one per context.
 */
enum tw_error_t tw_get_region(tw_context_t *context,
                              const tw_remote_t *remote,
                              size_t offset,
                              const tw_region_t *region,
                              size_t region_offset,
                              size_t length);

/**
 * Sends up to `TW_MAX_MESSAGE` bytes, with a tag, to `target` in the inbox of `rank`. They are
 * copied during the call. Threads: one per context.
 */
enum tw_error_t tw_send(tw_context_t *context,
                        size_t rank,
                        uint16_t target,
                        uint64_t tag,
                        const void *bytes,
                        size_t length);

/**
 * A wakeup with no wake pending. Give it to a wait in `tw_wait_t`, or to a context's blocking calls
 * with `tw_context_set_wakeup`. It belongs to no engine. Threads: any.
 */
enum tw_error_t tw_wakeup_create(tw_wakeup_t **wakeup);

/**
 * Ends one wait that has this wakeup with `TW_WOKEN`, cancelling nothing: one that is blocked now, or
 * else the next that would block. Pending wakes count as one. It changes neither errno nor the last
 * failure. Threads: any, and signal handlers.
 */
enum tw_error_t tw_wake(const tw_wakeup_t *wakeup);

/**
 * Takes back the pending wake, and says whether there was one. Threads: any.
 */
bool tw_wakeup_take(const tw_wakeup_t *wakeup);

/**
 * Frees the handle, which no wait may be using. A context may still have it. Threads: one per wakeup.
 */
void tw_wakeup_free(tw_wakeup_t *wakeup);

/**
 * Makes the context's blocking calls give up with `TW_WOKEN` once `wakeup` is woken, or with null
 * never. That leaves the operation as a timeout does. Threads: one per context.
 */
enum tw_error_t tw_context_set_wakeup(tw_context_t *context, const tw_wakeup_t *wakeup);

/**
 * Waits until the word at `offset`, of a `tw_type_t` and aligned to its size, compares (a
 * `tw_compare_t`) with `value`. `seen` is optional, and gets the word. Threads: any.
 */
enum tw_error_t tw_word_wait(const tw_region_t *region,
                             size_t offset,
                             uint32_t type,
                             uint32_t compare,
                             uint64_t value,
                             const struct tw_wait_t *wait,
                             uint64_t *seen);

/**
 * The same, but looks once, drives nothing, and gives `TW_WOULD_BLOCK` if it is not ready.
 * Threads: any.
 */
enum tw_error_t tw_word_test(const tw_region_t *region,
                             size_t offset,
                             uint32_t type,
                             uint32_t compare,
                             uint64_t value,
                             uint64_t *seen);

/**
 * Waits until each word has been seen ready. They need not be so at the same time. Threads: any.
 */
enum tw_error_t tw_words_wait_all(const struct tw_words_t *words, const struct tw_wait_t *wait);

/**
 * Looks once: `TW_WOULD_BLOCK` unless every word is ready. Threads: any.
 */
enum tw_error_t tw_words_test_all(const struct tw_words_t *words);

/**
 * Waits for a ready word, and gives its index. Repeated calls reach every word that stays ready. An
 * empty set gives `TW_NONE` at once. Threads: any.
 */
enum tw_error_t tw_words_wait_any(const struct tw_words_t *words,
                                  const struct tw_wait_t *wait,
                                  size_t *index);

/**
 * Looks once. If no word is ready, it succeeds with `TW_NONE`. Threads: any.
 */
enum tw_error_t tw_words_test_any(const struct tw_words_t *words, size_t *index);

/**
 * Waits for a ready word, and gives how many there are, with their indices in ascending order.
 * `indices` has room for every word. An empty set gives 0 at once. Threads: any.
 */
enum tw_error_t tw_words_wait_some(const struct tw_words_t *words,
                                   const struct tw_wait_t *wait,
                                   size_t *found,
                                   size_t *indices);

/**
 * Looks once. If no word is ready, it succeeds with 0. Threads: any.
 */
enum tw_error_t tw_words_test_some(const struct tw_words_t *words, size_t *found, size_t *indices);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TAGWIRE_H */
