/* The floor on a device: one work request to a doorbell, and one completion to a burst. */
#include <arpa/inet.h>

#include "bare_verbs.h"

static struct ibv_mr *memory, *inbox_memory;
static _Alignas(PAGE) char inbox[RECEIVES][MAX_MESSAGE];
static struct {
    uint64_t base;
    uint32_t key;
} peer;
/* Counts of work requests. A completion carries the count up to its own. */
static uint64_t posted, signalled, completed;

static struct ibv_mr *enrol(void *address, size_t length) {
    int access = IBV_ACCESS_LOCAL_WRITE | remote_access;
    struct ibv_mr *enrolled = ibv_reg_mr(domain, address, length, access);
    CHECK(enrolled);
    return enrolled;
}

static void post_receive(uint64_t index) {
    struct ibv_sge bytes = {(uintptr_t)inbox[index], MAX_MESSAGE, inbox_memory->lkey};
    struct ibv_recv_wr receive = {.wr_id = index, .sg_list = &bytes, .num_sge = 1}, *bad;
    CHECK(!ibv_post_recv(pair, &receive, &bad));
}

static void progress(void) {
    struct ibv_wc entries[16];
    int count = ibv_poll_cq(queue, 16, entries);
    for (struct ibv_wc *entry = entries; entry < entries + count; entry++) {
        if (entry->status) fail("%s", ibv_wc_status_str(entry->status));
        if (entry->opcode == IBV_WC_RECV) message_arrived(inbox[entry->wr_id], entry->byte_len);
        if (entry->opcode == IBV_WC_RECV_RDMA_WITH_IMM) tag_arrived(ntohl(entry->imm_data));
        if (entry->opcode & IBV_WC_RECV) post_receive(entry->wr_id);
        else completed = entry->wr_id;
    }
}

void start(const char *, const char *) {
    connect_pair();
    inbox_memory = enrol(inbox, sizeof inbox);
    for (int index = 0; index < RECEIVES; index++) post_receive(index);
    link_meet(NULL);
}

void stop(void) { link_meet(NULL); }

bool offers_row(void) {
    enum op op = row.op;
    if (op == OTHER) return true;
    if (op == SWAP || op == FETCH_ADD_32 || row.is_special) return false;
    if ((is_atomic(op) || op == PUT_SIGNAL) && !(remote_access & IBV_ACCESS_REMOTE_ATOMIC)) return false;
    return row.is_registered || (op != GET && row.size <= inline_limit);
}

char *expose(size_t length) {
    memory = enrol(allocate_private(length), length);
    link_swap(&(typeof(peer)){(uintptr_t)memory->addr, memory->rkey}, &peer, sizeof peer);
    return memory->addr;
}

void withdraw(void) {
    CHECK(!ibv_dereg_mr(memory));
    free(region);
}

INLINE void describe_atomic(struct ibv_send_wr *request, enum op op, struct turn turn) {
    *request->sg_list = (struct ibv_sge){(uintptr_t)region + FETCHED + 8 * turn.index, 8, memory->lkey};
    request->opcode = op == COMPARE_SWAP ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD;
    request->send_flags = 0;
    request->wr.atomic.remote_addr = peer.base + COUNTER, request->wr.atomic.rkey = peer.key;
    request->wr.atomic.compare_add = op == COMPARE_SWAP ? turn.number : 1;
    request->wr.atomic.swap = operand(op, turn);
}

INLINE void describe_transfer(struct ibv_send_wr *request, enum op op, struct turn turn) {
    *request->sg_list = (struct ibv_sge){(uintptr_t)turn.local, turn.size, memory->lkey};
    request->opcode = op == GET          ? IBV_WR_RDMA_READ
                      : op == MESSAGE    ? IBV_WR_SEND
                      : op == TAGGED_PUT ? IBV_WR_RDMA_WRITE_WITH_IMM
                                         : IBV_WR_RDMA_WRITE;
    request->send_flags = op != GET && turn.size <= inline_limit ? IBV_SEND_INLINE : 0;
    request->wr.rdma.remote_addr = peer.base + turn.remote, request->wr.rdma.rkey = peer.key;
    if (op == TAGGED_PUT) request->imm_data = htonl(turn.index);
}

INLINE void post(enum op op, struct turn turn) {
    static struct ibv_sge bytes[2];
    static struct ibv_send_wr requests[2] = {{.next = requests + 1, .sg_list = bytes, .num_sge = 1},
                                             {.sg_list = bytes + 1, .num_sge = 1}};
    struct ibv_send_wr *last = requests + 1, *first = op == PUT_SIGNAL ? requests : last, *bad;
    if (!is_atomic(op)) describe_transfer(first, op, turn);
    if (is_atomic(op) || op == PUT_SIGNAL) describe_atomic(last, op, turn);
    posted += last - first + 1;
    if (turn.is_last || posted - signalled >= DEPTH / 2) {
        last->send_flags |= IBV_SEND_SIGNALED;
        last->wr_id = signalled = posted;
    }
    while (posted - completed > DEPTH) progress();
    CHECK(!ibv_post_send(pair, first, &bad));
}

INLINE void complete(enum op) {
    while (completed < posted) progress();
}

/* A ping-pong's last requests are not signalled, and must not outlive the region. */
void settle(void) {
    if (completed < posted)
        post(PUT, (struct turn){.local = region + OPERANDS, .remote = OPERANDS, .size = 8, .is_last = true});
    complete(PUT);
    link_meet(NULL);
}

INLINE void await_arrivals(enum op, uint64_t count) {
    while (arrivals.count < count) progress();
}

INLINE uint64_t await_change(size_t offset, uint64_t seen) {
    uint64_t word;
    while ((word = load_word(offset)) == seen) {}
    return word;
}

static void empty_poll(uint64_t count) {
    while (leads && count--) progress();
}

static void register_memory(uint64_t count) {
    while (leads && count--) CHECK(!ibv_dereg_mr(enrol(buffers + PAGE, row.size)));
}

const struct other others[] = {{"empty-poll", empty_poll}, {"register", register_memory}, {0}};

#include "harness/loops.h"
