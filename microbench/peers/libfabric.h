/* What libfabric.c needs of the endpoint that libfabric_endpoint.c opens. */
#pragma once
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "harness/trial.h"

#define OK(call)                                                                                                       \
    ({                                                                                                                 \
        int status = (call);                                                                                           \
        if (status < 0) fail("%s: %s", #call, fi_strerror(-status));                                                   \
    })

extern struct fi_info *info;
extern struct fid_domain *domain;
extern struct fid_ep *endpoint;
/* For both directions. A transmit reports to it only if it asks to. */
extern struct fid_cq *queue;
extern fi_addr_t peer_address;
/* Whether writes and atomics take effect in order. If not, the provider copies during the call. */
extern bool is_ordered;

void open_endpoint(const char *variant);
