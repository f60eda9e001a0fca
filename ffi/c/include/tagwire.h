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
 * A callback must return: no longjmp or C++ exception may leave it.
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

/** A context that the progress thread drives. */
typedef struct tw_shared_t tw_shared_t;

/** Where tags, messages and slot signals arrive. */
typedef struct tw_inbox_t tw_inbox_t;

/** A completion target that counts. In an inbox it is also a signal slot. */
typedef struct tw_counter_t tw_counter_t;

/** A completion target that keeps events in order. */
typedef struct tw_queue_t tw_queue_t;

/** Lets a handler post. It is valid until the handler returns. */
typedef struct tw_poster_t tw_poster_t;

/** A handle on one operation, flush or barrier. It is a value, and NULL is the null request. */
typedef struct tw_request *tw_request_t;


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
} tw_error_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TAGWIRE_H */
