/* The timed loops, which are those of `tagwire bench`. Each is compiled for one operation of one
 * library, and once more for 8 bytes. The file that includes this has defined: */

INLINE void post(enum op op, struct turn turn);
/* Waits until all that was posted has taken effect. */
INLINE void complete(enum op op);
/* Waits until `arrivals.count` has reached `count`. */
INLINE void await_arrivals(enum op op, uint64_t count);
/* Waits until the word at this offset of the region is no longer `seen`, and gives it. */
INLINE uint64_t await_change(size_t offset, uint64_t seen);

INLINE struct turn turn_of(enum op op, struct layout at, char *local, uint64_t index, uint64_t number, size_t version,
                           bool is_last) {
    size_t in = incoming(at) + slot(at, index), out = outgoing(at, version) + slot(at, index);
    if (is_atomic(op)) in = COUNTER, out = FETCHED + 8 * index;
    return (struct turn){local + (op == GET ? in : out), op == GET ? out : in, at.size, index, number, is_last};
}

INLINE void bursts(enum op op, struct layout at, uint64_t count) {
    char *local = buffers;
    for (uint64_t done = 0; done < count; done += BURST) {
        uint64_t last = (count - done < BURST ? count - done : BURST) - 1;
        for (uint64_t index = 0; index < last; index++) post(op, turn_of(op, at, local, index, done + index, 0, false));
        post(op, turn_of(op, at, local, last, done + last, 0, true));
        complete(op);
    }
}

INLINE void round_trips(enum op op, struct layout at, uint64_t count) {
    for (uint64_t round = 0; round < count; round++) {
        post(op, turn_of(op, at, buffers, 0, round, 0, true));
        complete(op);
    }
}

/* A plain put has arrived when its last byte changes. The word's other bytes may change earlier. */
INLINE void await_turn(enum op op, struct layout at, uint64_t round, uint64_t *seen) {
    if (op == PUT) {
        size_t last = incoming(at) + at.size - 1;
        for (uint64_t before = *seen; ((char *)seen)[last % 8] == ((char *)&before)[last % 8];)
            *seen = await_change(last & ~7ul, *seen);
    } else if (op == PUT_SIGNAL) {
        await_change(COUNTER, round);
    } else {
        await_arrivals(op, round + 1);
    }
}

INLINE void ping_pong(enum op op, struct layout at, uint64_t count) {
    uint64_t seen = 0;
    for (uint64_t round = 0; round < count; round++) {
        if (!leads) await_turn(op, at, round, &seen);
        post(op, turn_of(op, at, buffers, 0, round, round % 2, false));
        if (leads) await_turn(op, at, round, &seen);
    }
}

INLINE void loop_on(enum op op, struct layout at, uint64_t count) {
    if (is_ping_pong(op)) ping_pong(op, at, count);
    else if (leads && row.is_rate) bursts(op, at, count);
    else if (leads) round_trips(op, at, count);
    else if (op == TAGGED_PUT || op == MESSAGE) await_arrivals(op, count);
}

INLINE void loop_of(enum op op, uint64_t count) {
    if (is_atomic(op)) loop_on(op, layout_of(op == FETCH_ADD_32 ? 4 : 8, 0, false), count);
    else if (row.size == 8 && !row.offset && !row.is_adjacent) loop_on(op, layout_of(8, 0, false), count);
    else loop_on(op, layout, count);
}

void run_loop(uint64_t count) {
    switch (row.op) {
    case PUT: return loop_of(PUT, count);
    case GET: return loop_of(GET, count);
    case PUT_SIGNAL: return loop_of(PUT_SIGNAL, count);
    case TAGGED_PUT: return loop_of(TAGGED_PUT, count);
    case MESSAGE: return loop_of(MESSAGE, count);
    case ADD: return loop_of(ADD, count);
    case FETCH_ADD: return loop_of(FETCH_ADD, count);
    case FETCH_ADD_32: return loop_of(FETCH_ADD_32, count);
    case COMPARE_SWAP: return loop_of(COMPARE_SWAP, count);
    case SWAP: return loop_of(SWAP, count);
    case OTHER: return;
    }
}
