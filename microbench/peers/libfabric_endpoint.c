/* Chooses a provider by the variant's name, and connects the two ranks. */
#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "libfabric.h"

struct fi_info *info;
struct fid_domain *domain;
struct fid_ep *endpoint;
struct fid_cq *queue;
fi_addr_t peer_address;
bool is_ordered;
static struct fid_fabric *fabric;

static const struct variant {
    const char *name, *provider;
    enum fi_ep_type type;
    uint64_t caps, order;
    int mr_mode;
} variants[] = {
#define ALL (FI_MSG | FI_RMA | FI_ATOMIC)
#define ORDERED (FI_ORDER_SAS | FI_ORDER_RAW | FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_WAW)
#define BASIC (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
    {"shm", "shm", FI_EP_RDM, ALL, ORDERED, BASIC},
    /* Without an order to keep, the initiator copies by itself with process_vm_writev. */
    {"shm-direct", "shm", FI_EP_RDM, FI_RMA, 0, BASIC},
    {"sm2", "sm2", FI_EP_RDM, FI_MSG | FI_ATOMIC, FI_ORDER_SAS, BASIC},
    {"verbs", "verbs", FI_EP_MSG, ALL, ORDERED, BASIC | FI_MR_LOCAL},
    {"rxm", "verbs;ofi_rxm", FI_EP_RDM, ALL, FI_ORDER_SAS | FI_ORDER_RMA_WAW, BASIC | FI_MR_LOCAL},
    /* It registers the caller's buffers itself, through its cache. */
    {"rxm-cache", "verbs;ofi_rxm", FI_EP_RDM, FI_MSG | FI_RMA, FI_ORDER_SAS | FI_ORDER_RMA_WAW, BASIC},
    {0},
};

static struct fi_info *hints_for(const struct variant *variant) {
    struct fi_info *hints = fi_allocinfo();
    hints->caps = variant->caps;
    hints->mode = FI_RX_CQ_DATA;
    hints->ep_attr->type = variant->type;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = variant->order;
    hints->fabric_attr->prov_name = strdup(variant->provider);
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = variant->mr_mode;
    if (strstr(variant->provider, "verbs")) {
        hints->domain_attr->name = strdup(setting("TAGWIRE_DEVICE"));
        hints->addr_format = FI_SOCKADDR_IN;
    }
    return hints;
}

static void create_endpoint(struct fi_info *from, struct fid *addressing) {
    OK(fi_endpoint(domain, from, &endpoint, NULL));
    OK(fi_ep_bind(endpoint, addressing, 0));
    OK(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_SELECTIVE_COMPLETION));
    OK(fi_ep_bind(endpoint, &queue->fid, FI_RECV));
    OK(fi_enable(endpoint));
}

static void swap_names(struct fid *mine, char theirs[static FI_NAME_MAX * 4]) {
    char name[FI_NAME_MAX * 4] = {0};
    if (mine) OK(fi_getname(mine, name, &(size_t){sizeof name}));
    link_swap(name, theirs, sizeof name);
}

static void open_unconnected(void) {
    struct fid_av *vector;
    char name[FI_NAME_MAX * 4];
    OK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &vector, NULL));
    create_endpoint(info, &vector->fid);
    swap_names(&endpoint->fid, name);
    CHECK(fi_av_insert(vector, name, 1, &peer_address, 0, NULL) == 1);
}

static struct fi_info *await_event(struct fid_eq *events, uint32_t expected) {
    uint32_t event;
    struct fi_eq_cm_entry entry;
    OK(fi_eq_sread(events, &event, &entry, sizeof entry, -1, 0));
    CHECK(event == expected);
    return entry.info;
}

static void open_connected(void) {
    struct fid_eq *events;
    struct fid_pep *door = NULL;
    char name[FI_NAME_MAX * 4];
    OK(fi_eq_open(fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &events, NULL));
    if (!leads) {
        OK(fi_passive_ep(fabric, info, &door, NULL));
        OK(fi_pep_bind(door, &events->fid, 0));
        OK(fi_listen(door));
    }
    swap_names(door ? &door->fid : NULL, name);
    if (leads) {
        info->dest_addr = memcpy(malloc(sizeof name), name, sizeof name), info->dest_addrlen = info->src_addrlen;
        create_endpoint(info, &events->fid);
        OK(fi_connect(endpoint, name, NULL, 0));
    } else {
        create_endpoint(await_event(events, FI_CONNREQ), &events->fid);
        OK(fi_accept(endpoint, NULL, 0));
    }
    await_event(events, FI_CONNECTED);
}

void open_endpoint(const char *name) {
    const struct variant *variant = variants;
    while (variant->name && strcmp(variant->name, name)) variant++;
    if (!variant->name) fail("no variant is called '%s'", name);
    is_ordered = variant->order;
    OK(fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints_for(variant), &info));
    info->tx_attr->op_flags = 0;
    OK(fi_fabric(info->fabric_attr, &fabric, NULL));
    OK(fi_domain(fabric, info, &domain, NULL));
    OK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA, .size = 4096}, &queue, NULL));
    if (variant->type == FI_EP_MSG) open_connected();
    else open_unconnected();
}
