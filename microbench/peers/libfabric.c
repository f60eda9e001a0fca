/* libfabric. It has no flush, so the last operation of a burst asks for a completion on delivery.
 * The others ask for none, and are injected if they fit. */
#include "libfabric.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#define RETRY(call)                                                                                                    \
    ({                                                                                                                 \
        for (ssize_t posted; (posted = (call)); progress())                                                            \
            if (posted != -FI_EAGAIN) OK(posted);                                                                      \
    })
enum { RECEIVES = 256 };

static struct fid_mr *memory;
static void *descriptor, *inbox_descriptor;
static _Alignas(PAGE) char inbox[RECEIVES][MAX_MESSAGE];
static struct { uint64_t base, key; } peer;
static size_t inject_size;
static uint64_t outstanding;

static void progress(void) {
    struct fi_cq_data_entry entries[16];
    ssize_t count = fi_cq_read(queue, entries, 16);
    if (count < 0 && count != -FI_EAGAIN) {
        struct fi_cq_err_entry error = {0};
        fi_cq_readerr(queue, &error, 0);
        fail("%s", fi_strerror(error.err));
    }
    for (struct fi_cq_data_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->op_context == &outstanding) {
            outstanding--;
            continue;
        }
        if (entry->flags & FI_REMOTE_CQ_DATA) tag_arrived(entry->data);
        else if (entry->flags & FI_RECV) message_arrived(entry->op_context, entry->len);
        if (entry->op_context)
            OK(fi_recv(endpoint, entry->op_context, MAX_MESSAGE, inbox_descriptor, FI_ADDR_UNSPEC, entry->op_context));
    }
}

INLINE void complete(enum op) {
    while (outstanding) progress();
}

void settle(void) {
    complete(row.op);
    /* On a connected endpoint the device does all of the target's work. */
    link_meet(info->ep_attr->type == FI_EP_MSG ? NULL : progress);
}

static struct fid_mr *enrol(void *address, size_t length) {
    static uint64_t key;
    struct fid_mr *enrolled;
    uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
    OK(fi_mr_reg(domain, address, length, access, 0, ++key, 0, &enrolled, NULL));
    return enrolled;
}

void start(const char *, const char *variant) {
    open_endpoint(variant);
    inject_size = info->tx_attr->inject_size;
    inbox_descriptor = fi_mr_desc(enrol(inbox, sizeof inbox));
    for (int index = 0; info->caps & FI_MSG && index < RECEIVES; index++)
        OK(fi_recv(endpoint, inbox[index], MAX_MESSAGE, inbox_descriptor, FI_ADDR_UNSPEC, inbox[index]));
    settle();
}

/* Closing the endpoint removes its file from /dev/shm. */
void stop(void) {
    settle();
    OK(fi_close(&endpoint->fid));
}

INLINE enum fi_datatype type_of(enum op op) { return op == FETCH_ADD_32 ? FI_UINT32 : FI_UINT64; }
INLINE enum fi_op code_of(enum op op) { return op == SWAP ? FI_ATOMIC_WRITE : op == COMPARE_SWAP ? FI_CSWAP : FI_SUM; }

/* The verbs provider has only the NIC's atomics, which all fetch. */
static bool adds_without_fetching;

bool offers_row(void) {
    enum op op = row.op;
    size_t count;
    if (op == OTHER) return true;
    if (op == MESSAGE) return info->caps & FI_MSG;
    if (op < MESSAGE && !(info->caps & FI_RMA)) return false;
    if (!row.is_registered && info->domain_attr->mr_mode & FI_MR_LOCAL && (op == GET || row.size > inject_size))
        return false;
    if (op == PUT || op == GET) return true;
    if (op == TAGGED_PUT) return is_ordered;
    if (!(info->caps & FI_ATOMIC)) return false;
    adds_without_fetching = !fi_atomicvalid(endpoint, FI_UINT64, FI_SUM, &count);
    if (op == COMPARE_SWAP) return !fi_compare_atomicvalid(endpoint, FI_UINT64, FI_CSWAP, &count);
    return !fi_fetch_atomicvalid(endpoint, type_of(op), code_of(op), &count);
}

char *expose(size_t length) {
    char *bytes = allocate_private(length);
    memory = enrol(bytes, length);
    /* The verbs provider looks at one even for bytes that it injects. */
    descriptor = row.is_registered || info->domain_attr->mr_mode & FI_MR_LOCAL ? fi_mr_desc(memory) : NULL;
    typeof(peer) mine = {info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)bytes : 0, fi_mr_key(memory)};
    link_swap(&mine, &peer, sizeof mine);
    return bytes;
}

void withdraw(void) {
    settle();
    OK(fi_close(&memory->fid));
    free(region);
}

INLINE uint64_t ask_for_completion(bool on_delivery) {
    outstanding++;
    return FI_COMPLETION | (on_delivery && is_ordered ? FI_DELIVERY_COMPLETE : 0);
}

INLINE void transfer(enum op op, struct turn turn, bool is_last) {
    uint64_t at = peer.base + turn.remote, flags = op == TAGGED_PUT ? FI_REMOTE_CQ_DATA : 0;
    bool is_injected = op != GET && turn.size <= inject_size;
    if (is_injected && !is_last) {
        if (op == MESSAGE) RETRY(fi_inject(endpoint, turn.local, turn.size, peer_address));
        else if (op == TAGGED_PUT)
            RETRY(fi_inject_writedata(endpoint, turn.local, turn.size, turn.index, peer_address, at, peer.key));
        else RETRY(fi_inject_write(endpoint, turn.local, turn.size, peer_address, at, peer.key));
        return;
    }
    /* What is not injected can end out of order. */
    flags |= ask_for_completion(is_last && op != GET && op != MESSAGE) | (is_injected ? FI_INJECT : 0);
    struct iovec local = {turn.local, turn.size};
    struct fi_rma_iov remote = {at, turn.size, peer.key};
    struct fi_msg_rma rma = {&local, &descriptor, 1, peer_address, &remote, 1, &outstanding, turn.index};
    if (op == MESSAGE)
        RETRY(fi_sendmsg(endpoint, &(struct fi_msg){&local, &descriptor, 1, peer_address, &outstanding, 0}, flags));
    else if (op == GET) RETRY(fi_readmsg(endpoint, &rma, flags));
    else RETRY(fi_writemsg(endpoint, &rma, flags));
}

INLINE void atomic(enum op op, struct turn turn) {
    uint64_t *values = (uint64_t *)(region + OPERANDS) + 2 * turn.index, at = peer.base + COUNTER;
    values[0] = operand(op, turn), values[1] = turn.number;
    bool fetches = op != ADD || !adds_without_fetching;
    if (!fetches && !turn.is_last) {
        RETRY(fi_inject_atomic(endpoint, values, 1, peer_address, at, peer.key, FI_UINT64, FI_SUM));
        return;
    }
    void *ours = fi_mr_desc(memory);
    uint64_t flags = turn.is_last ? ask_for_completion(!fetches) : 0;
    struct fi_ioc value = {values, 1}, expected = {values + 1, 1}, old = {region + FETCHED + 8 * turn.index, 1};
    struct fi_rma_ioc word = {at, 1, peer.key};
    struct fi_msg_atomic message = {
        &value, &ours, 1, peer_address, &word, 1, type_of(op), code_of(op), flags ? &outstanding : NULL, 0};
    if (!fetches) RETRY(fi_atomicmsg(endpoint, &message, flags));
    else if (op == COMPARE_SWAP)
        RETRY(fi_compare_atomicmsg(endpoint, &message, &expected, &ours, 1, &old, &ours, 1, flags));
    else RETRY(fi_fetch_atomicmsg(endpoint, &message, &old, &ours, 1, flags));
}

INLINE void post(enum op op, struct turn turn) {
    if (!is_atomic(op)) transfer(op, turn, turn.is_last && op != PUT_SIGNAL);
    if (is_atomic(op) || op == PUT_SIGNAL) atomic(op == PUT_SIGNAL ? ADD : op, turn);
}

INLINE void await_arrivals(enum op, uint64_t count) {
    while (arrivals.count < count) progress();
}

INLINE uint64_t await_change(size_t offset, uint64_t seen) {
    uint64_t word;
    while ((word = load_word(offset)) == seen) progress();
    return word;
}

static void empty_poll(uint64_t count) {
    while (leads && count--) progress();
}

static void register_memory(uint64_t count) {
    while (leads && count--) OK(fi_close(&enrol(buffers + PAGE, row.size)->fid));
}

const struct other others[] = {{"empty-poll", empty_poll}, {"register", register_memory}, {0}};

#include "harness/loops.h"
