/* MLX5_MODEL_FAULT: a device that is wrong on purpose, for the tests of a client's self-tests. */
#include "nic.h"

int choose_fault(struct context *context, const char *name) {
    static const char *const names[] = {
        [NO_FAULT] = "",
        [WRONG_BYTES] = "wrong-bytes",
        [NO_COMPLETIONS] = "no-completions",
        [NO_EVENTS] = "no-events",
        [SWAPPED_ATOMICS] = "swapped-atomics",
        [NO_MASKED_ATOMICS] = "no-masked-atomics",
        [IGNORED_MASKS] = "ignored-masks",
    };
    for (unsigned fault = 0; fault < sizeof names / sizeof *names; fault++)
        if (!strcmp(name, names[fault])) return context->fault = fault, 0;
    violation(context, "MLX5_MODEL_FAULT names no fault: %s", name);
    return EINVAL;
}

bool has_fault(const struct qp *qp, enum fault fault) {
    const struct context *context = qp->object.context;
    return context->fault == fault && (fault > NO_EVENTS || qp->object.number == context->first_connected);
}

bool loses_events(const struct cq *cq) {
    const struct qp *first = find(cq->object.context, QP, cq->object.context->first_connected);
    return first && first->send_cq == cq && has_fault(first, NO_EVENTS);
}
