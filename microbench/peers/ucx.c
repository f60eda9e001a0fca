/* UCX, through UCP. The variant "32-bit" also asks for 32-bit atomics, which can cost it a NIC's. */
#include <ucp/api/ucp.h>

#include "harness/trial.h"

#define OK(call) CHECK((call) == UCS_OK)
enum { MESSAGES, TAGS };

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static ucp_mem_h memory;
static ucp_rkey_h rkey;
static struct {
    uint64_t base;
    char key[2048];
} peer;
static char peer_address[8192];
static bool has_32_bits;
static ucp_request_param_t plain, transfer, eager, adding;
/* The request of a lone get or fetching atomic, which is quicker to wait for than a flush. */
static ucs_status_ptr_t awaited;

static void progress(void) { ucp_worker_progress(worker); }
void settle(void) { link_meet(progress); }

INLINE void release(ucs_status_ptr_t request) {
    if (!request) return;
    if (UCS_PTR_IS_ERR(request)) fail("%s", ucs_status_string(UCS_PTR_STATUS(request)));
    ucp_request_free(request);
}

INLINE void await(ucs_status_ptr_t request) {
    ucs_status_t status = UCS_OK;
    while (UCS_PTR_IS_PTR(request) && (status = ucp_request_check_status(request)) == UCS_INPROGRESS) progress();
    OK(status);
    release(request);
}

static ucs_status_t on_message(void *, const void *, size_t, void *bytes, size_t length, const ucp_am_recv_param_t *) {
    message_arrived(bytes, length);
    return UCS_OK;
}

static ucs_status_t on_tag(void *, const void *, size_t, void *bytes, size_t, const ucp_am_recv_param_t *) {
    uint64_t tag;
    memcpy(&tag, bytes, sizeof tag);
    tag_arrived(tag);
    return UCS_OK;
}

static void handle(unsigned id, ucp_am_recv_callback_t handler) {
    uint64_t fields = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB;
    OK(ucp_worker_set_am_recv_handler(worker,
                                      &(ucp_am_handler_param_t){.field_mask = fields, .id = id, .cb = handler}));
}

static ucp_ep_h connect_to_peer(void) {
    ucp_ep_h made;
    ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)peer_address};
    OK(ucp_ep_create(worker, &to, &made));
    return made;
}

void start(const char *, const char *variant) {
    has_32_bits = !strcmp(variant, "32-bit");
    uint64_t features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_AMO64 | (has_32_bits ? UCP_FEATURE_AMO32 : 0);
    OK(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features}, NULL, &context));
    ucp_worker_params_t single = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    OK(ucp_worker_create(context, &single, &worker));
    handle(MESSAGES, on_message);
    handle(TAGS, on_tag);

    ucp_address_t *address;
    size_t length;
    char mine[sizeof peer_address] = {0};
    OK(ucp_worker_get_address(worker, &address, &length));
    CHECK(length <= sizeof mine);
    link_swap(memcpy(mine, address, length), peer_address, sizeof mine);
    endpoint = connect_to_peer();
    await(ucp_ep_flush_nbx(endpoint, &plain));
    settle();
}

void stop(void) { link_meet(NULL); }

bool offers_row(void) { return has_32_bits == (row.op == FETCH_ADD_32); }

/* UCX allocates the memory if the address is null. Only then can a peer on the node map it. */
static ucp_mem_h map(void *address, size_t length, char *key, size_t room) {
    ucp_mem_h mapped;
    ucp_mem_map_params_t what = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                               UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                 .address = address,
                                 .length = length,
                                 .flags = address ? 0 : UCP_MEM_MAP_ALLOCATE};
    OK(ucp_mem_map(context, &what, &mapped));
    if (!key) return mapped;
    void *packed;
    OK(ucp_rkey_pack(context, mapped, &packed, &length));
    CHECK(length <= room);
    memcpy(key, packed, length);
    ucp_rkey_buffer_release(packed);
    return mapped;
}

char *expose(size_t length) {
    typeof(peer) mine = {0};
    memory = map(NULL, length, mine.key, sizeof mine.key);
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    OK(ucp_mem_query(memory, &mapped));
    mine.base = (uintptr_t)mapped.address;
    link_swap(&mine, &peer, sizeof mine);
    OK(ucp_ep_rkey_unpack(endpoint, peer.key, &rkey));

    /* Each hint saves UCX a look-up, or lets it favour rate. */
    uint32_t hints = UCP_OP_ATTR_FIELD_MEMORY_TYPE | (row.is_rate ? UCP_OP_ATTR_FLAG_MULTI_SEND : 0);
    eager = adding = transfer = (ucp_request_param_t){.op_attr_mask = hints, .memory_type = UCS_MEMORY_TYPE_HOST};
    if (row.is_registered) transfer.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH, transfer.memh = memory;
    eager.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS, eager.flags = UCP_AM_SEND_FLAG_EAGER;
    adding.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE, adding.datatype = ucp_dt_make_contig(has_32_bits ? 4 : 8);
    return mapped.address;
}

void withdraw(void) {
    await(ucp_worker_flush_nbx(worker, &plain));
    ucp_rkey_destroy(rkey);
    settle();
    OK(ucp_mem_unmap(context, memory));
}

INLINE ucs_status_ptr_t fetch(enum op op, struct turn turn) {
    static ucp_request_param_t fetching = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER |
                                                           UCP_OP_ATTR_FIELD_MEMORY_TYPE};
    fetching.datatype = ucp_dt_make_contig(turn.size), fetching.reply_buffer = turn.local;
    uint64_t *value = (uint64_t *)(region + OPERANDS) + turn.index;
    *value = op == COMPARE_SWAP ? turn.number : operand(op, turn);
    if (op == COMPARE_SWAP) *(uint64_t *)turn.local = operand(op, turn);
    ucp_atomic_op_t code = op == SWAP           ? UCP_ATOMIC_OP_SWAP
                           : op == COMPARE_SWAP ? UCP_ATOMIC_OP_CSWAP
                                                : UCP_ATOMIC_OP_ADD;
    return ucp_atomic_op_nbx(endpoint, code, value, 1, peer.base + COUNTER, rkey, &fetching);
}

INLINE void post(enum op op, struct turn turn) {
    static const uint64_t one = 1;
    uint64_t remote = peer.base + turn.remote;
    if (op == GET || op > ADD) {
        ucs_status_ptr_t request =
            op == GET ? ucp_get_nbx(endpoint, turn.local, turn.size, remote, rkey, &transfer) : fetch(op, turn);
        if (turn.is_last && !row.is_rate) awaited = request;
        else release(request);
    }
    if (op == PUT || op == PUT_SIGNAL || op == TAGGED_PUT)
        release(ucp_put_nbx(endpoint, turn.local, turn.size, remote, rkey, &transfer));
    if (op == PUT_SIGNAL || op == TAGGED_PUT) OK(ucp_worker_fence(worker));
    if (op == PUT_SIGNAL || op == ADD)
        release(ucp_atomic_op_nbx(endpoint, UCP_ATOMIC_OP_ADD, &one, 1, peer.base + COUNTER, rkey, &adding));
    if (op == TAGGED_PUT) {
        uint64_t *tag = (uint64_t *)(region + OPERANDS) + turn.index;
        *tag = turn.index;
        release(ucp_am_send_nbx(endpoint, TAGS, NULL, 0, tag, sizeof *tag, &eager));
    }
    if (op == MESSAGE) release(ucp_am_send_nbx(endpoint, MESSAGES, NULL, 0, turn.local, turn.size, &eager));
}

INLINE void complete(enum op op) {
    await((op == GET || op > ADD) && !row.is_rate ? awaited : ucp_ep_flush_nbx(endpoint, &plain));
}

INLINE void await_arrivals(enum op, uint64_t count) {
    while (arrivals.count < count) progress();
}

/* On shared memory the word changes without progress, and a look is much quicker than that. */
INLINE uint64_t await_change(size_t offset, uint64_t seen) {
    uint64_t word;
    for (unsigned look = 1; (word = load_word(offset)) == seen; look++)
        look % 64 ? pause_core() : progress();
    return word;
}

static void empty_poll(uint64_t count) {
    while (leads && count--) progress();
}

static void register_memory(uint64_t count) {
    while (leads && count--) OK(ucp_mem_unmap(context, map(buffers + PAGE, row.size, NULL, 0)));
}

static void first_contact(uint64_t count) {
    while (leads && count--) {
        ucp_rkey_h key;
        ucp_ep_h fresh = connect_to_peer();
        OK(ucp_ep_rkey_unpack(fresh, peer.key, &key));
        release(ucp_put_nbx(fresh, buffers, 8, peer.base + PAGE, key, &plain));
        await(ucp_ep_flush_nbx(fresh, &plain));
        ucp_rkey_destroy(key);
        await(ucp_ep_close_nbx(fresh, &plain));
    }
}

const struct other others[] = {
    {"empty-poll", empty_poll}, {"register", register_memory}, {"first-contact", first_contact}, {0}};

#include "harness/loops.h"
