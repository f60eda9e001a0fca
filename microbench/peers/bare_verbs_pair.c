/* Connects one reliable queue pair, on the port and with the settings that tagwire has. */
#include "bare_verbs.h"

struct ibv_pd *domain;
struct ibv_cq *queue;
struct ibv_qp *pair;
size_t inline_limit;
int remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

struct end {
    union ibv_gid gid;
    uint32_t number, lid, mtu, reads;
};

static int number(const char *name) { return atoi(setting(name)); }
static uint32_t least(uint32_t one, uint32_t other) { return one < other ? one : other; }

static struct ibv_context *open_device(const char *name) {
    for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++)
        if (!strcmp(ibv_get_device_name(*device), name)) return ibv_open_device(*device);
    return NULL;
}

static void create_pair(struct ibv_context *device) {
    CHECK(domain = ibv_alloc_pd(device));
    CHECK(queue = ibv_create_cq(device, DEPTH + RECEIVES, NULL, NULL, 0));
    for (inline_limit = number("TAGWIRE_INLINE_LIMIT");; inline_limit /= 2) {
        struct ibv_qp_init_attr wanted = {
            .send_cq = queue, .recv_cq = queue, .qp_type = IBV_QPT_RC, .cap = {DEPTH, RECEIVES, 1, 1, inline_limit}};
        if ((pair = ibv_create_qp(domain, &wanted))) return;
        CHECK(inline_limit > 0);
    }
}

void connect_pair(void) {
    int port = number("TAGWIRE_PORT"), gid = number("TAGWIRE_GID_INDEX");
    struct ibv_context *device = open_device(setting("TAGWIRE_DEVICE"));
    struct ibv_device_attr limits;
    struct ibv_port_attr link;
    CHECK(device && !ibv_query_device(device, &limits) && !ibv_query_port(device, port, &link));
    if (limits.atomic_cap != IBV_ATOMIC_NONE) remote_access |= IBV_ACCESS_REMOTE_ATOMIC;
    create_pair(device);

    struct end theirs, mine = {.number = pair->qp_num,
                               .lid = link.lid,
                               .mtu = link.active_mtu,
                               .reads = least(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom)};
    CHECK(!ibv_query_gid(device, port, gid, &mine.gid));
    link_swap(&mine, &theirs, sizeof mine);

    uint32_t reads = least(mine.reads, theirs.reads);
    struct ibv_qp_attr state = {.port_num = port,
                                .qp_access_flags = remote_access,
                                .path_mtu = least(mine.mtu, theirs.mtu),
                                .dest_qp_num = theirs.number,
                                .max_dest_rd_atomic = reads,
                                .max_rd_atomic = reads,
                                .min_rnr_timer = 1,
                                .timeout = 17,
                                .retry_cnt = 6,
                                .rnr_retry = 7,
                                .ah_attr = {.dlid = theirs.lid,
                                            .port_num = port,
                                            .is_global = link.link_layer == IBV_LINK_LAYER_ETHERNET,
                                            .grh = {.dgid = theirs.gid,
                                                    .sgid_index = gid,
                                                    .hop_limit = 255,
                                                    .traffic_class = number("TAGWIRE_TRAFFIC_CLASS")}}};
    state.qp_state = IBV_QPS_INIT;
    CHECK(!ibv_modify_qp(pair, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    state.qp_state = IBV_QPS_RTR;
    CHECK(!ibv_modify_qp(pair, &state,
                         IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    state.qp_state = IBV_QPS_RTS;
    CHECK(!ibv_modify_qp(pair, &state,
                         IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                             IBV_QP_MAX_QP_RD_ATOMIC));
}
