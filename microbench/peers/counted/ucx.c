/* The rows through UCP, between two workers of one process. Only the one under test is counted.
 * A signal is a put, a fence and an add; a tagged put is a put, a fence and an active message. */
#include <ucp/api/ucp.h>

#include "rows.h"

#define OK(call) CHECK((call) == UCS_OK)

static ucp_context_h context;
static ucp_worker_h sender, receiver;
static ucp_ep_h endpoint;
static ucp_rkey_h rkey;
static struct area *near, *far;
static ucp_request_param_t plain, registered, adding, fetching, fetching_32, eager;
static const uint64_t one = 1, operand = OPERAND;
static size_t arrivals;

static ucs_status_t on_message(void *, const void *, size_t, void *bytes, size_t size, const ucp_am_recv_param_t *) {
    CHECK(arrivals++ || !memcmp(bytes, source, size));
    return UCS_OK;
}

INLINE void release(ucs_status_ptr_t request) {
    if (!request) return;
    CHECK(!UCS_PTR_IS_ERR(request));
    ucp_request_free(request);
}

INLINE bool is_pending(ucs_status_ptr_t request) {
    return UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS;
}

static void let_receiver_run(void) {
    do await_device();
    while (ucp_worker_progress(receiver));
}

INLINE void flush(void) {
    ucs_status_ptr_t request = ucp_ep_flush_nbx(endpoint, &plain);
    UNCOUNTED(let_receiver_run());
    while (is_pending(request))
        if (!ucp_worker_progress(sender)) UNCOUNTED(let_receiver_run());
    release(request);
}

#define BURST_OF(name, ...) \
    static void name([[maybe_unused]] size_t size) { \
        [[maybe_unused]] union slot *local = near->slots; \
        uint64_t remote = (uintptr_t)far->slots, end = remote + sizeof far->slots; \
        for (; remote < end; remote += sizeof *local, local++) __VA_ARGS__; \
    }
#define PUT release(ucp_put_nbx(endpoint, source, size, remote, rkey, &plain))
#define FENCE OK(ucp_worker_fence(sender))
#define SEND(size) release(ucp_am_send_nbx(endpoint, 0, NULL, 0, source, size, &eager))
#define ATOMIC(op, operand, word, how) release(ucp_atomic_op_nbx(endpoint, op, &operand, 1, word, rkey, &how))

BURST_OF(put, PUT)
BURST_OF(put_region, release(ucp_put_nbx(endpoint, local, size, remote, rkey, &registered)))
BURST_OF(tagged_put, PUT, FENCE, SEND(8))
BURST_OF(put_signal, PUT, FENCE, ATOMIC(UCP_ATOMIC_OP_ADD, one, (uintptr_t)&far->signal, adding))
BURST_OF(message, SEND(size))
BURST_OF(get, release(ucp_get_nbx(endpoint, local, size, remote, rkey, &registered)))
BURST_OF(fetch_add, fetching.reply_buffer = local, ATOMIC(UCP_ATOMIC_OP_ADD, operand, remote, fetching))
BURST_OF(fetch_add_32, fetching_32.reply_buffer = local, ATOMIC(UCP_ATOMIC_OP_ADD, operand, remote, fetching_32))
BURST_OF(swap, fetching.reply_buffer = local, ATOMIC(UCP_ATOMIC_OP_SWAP, operand, remote, fetching))
BURST_OF(flip, ATOMIC(UCP_ATOMIC_OP_XOR, operand, remote, adding))
BURST_OF(empty_poll, ucp_worker_progress(sender))

static const struct row sent[] = {
    {"put/%zu", put, WRITES, INLINE_SIZES},
    {"put-region/%zu", put_region, WRITES, REGION_SIZES},
    {"tagged-put/%zu", tagged_put, TAGS, INLINE_SIZES},
    {"put-signal/%zu", put_signal, SIGNALS, INLINE_SIZES},
    {"message/%zu", message, SENDS, INLINE_SIZES},
    {"get/%zu", get, READS, INLINE_SIZES},
    {"fetch-add/%zu", fetch_add, FETCH_ADDS, SIZES(8)},
    {"fetch-add/%zu", fetch_add_32, FETCH_ADDS, SIZES(4)},
    {"swap/%zu", swap, SWAPS, SIZES(8)},
    {"xor/%zu", flip, XORS, SIZES(8)},
    {"empty-poll", empty_poll, NOTHING, SIZES(1)},
    {0},
};
static const struct row received[] = {{"receive-message/%zu", message, SENDS, SIZES(8)}, {0}};

static void check(void) {
    CHECK(arrivals == (row->effect == TAGS || row->effect == SENDS ? BURST : 0));
    check_near(near), check_far(far);
}

static void send_round(bool) {
    arrivals = 0, fill_near(near), fill_far(far);
    COUNTED(row->burst(row_size));
    if (row->effect != NOTHING) COUNTED(flush());
    check();
}

static void receive(void) {
    while (arrivals < BURST)
        if (!ucp_worker_progress(receiver)) UNCOUNTED((ucp_worker_progress(sender), await_device()));
}

static void receive_round(bool) {
    arrivals = 0, fill_far(far);
    while (ucp_worker_progress(sender)) {}
    row->burst(row_size), await_device();
    COUNTED(receive());
    check();
}

static struct area *allocate(ucp_mem_h *memory) {
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    OK(ucp_mem_map(context,
                   &(ucp_mem_map_params_t){.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                           .length = sizeof(struct area),
                                           .flags = UCP_MEM_MAP_ALLOCATE},
                   memory));
    OK(ucp_mem_query(*memory, &mapped));
    return memset(mapped.address, 0, sizeof(struct area));
}

static void start(void) {
    ucp_worker_params_t single = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucp_mem_h near_memory, far_memory;
    ucp_address_t *address;
    void *key;
    size_t length;
    OK(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_AM},
                NULL, &context));
    OK(ucp_worker_create(context, &single, &sender));
    OK(ucp_worker_create(context, &single, &receiver));
    OK(ucp_worker_set_am_recv_handler(
        receiver, &(ucp_am_handler_param_t){.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
                                            .cb = on_message}));
    near = allocate(&near_memory), far = allocate(&far_memory);
    OK(ucp_worker_get_address(receiver, &address, &length));
    OK(ucp_ep_create(sender, &(ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address},
                     &endpoint));
    for (ucs_status_ptr_t flush = ucp_ep_flush_nbx(endpoint, &plain); is_pending(flush); usleep(1000))
        ucp_worker_progress(sender), ucp_worker_progress(receiver);
    OK(ucp_rkey_pack(context, far_memory, &key, &length));
    OK(ucp_ep_rkey_unpack(endpoint, key, &rkey));

    /* Each hint saves UCX a look-up. UCP_OP_ATTR_FLAG_MULTI_SEND changes nothing here. */
    ucp_request_param_t host = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE, .memory_type = UCS_MEMORY_TYPE_HOST};
    registered = adding = eager = host;
    registered.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH, registered.memh = near_memory;
    eager.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS, eager.flags = UCP_AM_SEND_FLAG_EAGER;
    adding.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE, adding.datatype = ucp_dt_make_contig(8);
    fetching = adding, fetching.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    fetching_32 = fetching, fetching_32.datatype = ucp_dt_make_contig(4);
}

int main(int, char **arguments) {
    prefixes = arguments + 1;
    start();
    measure_rows(sent, send_round), measure_rows(received, receive_round);
    /* UCX would complain of all that is still open. */
    _exit(0);
}
