/* What bare_verbs.c needs of the queue pair that bare_verbs_pair.c connects. */
#pragma once
#include <infiniband/verbs.h>

#include "harness/trial.h"

enum { DEPTH = 256, RECEIVES = 512 };

extern struct ibv_pd *domain;
extern struct ibv_cq *queue;
extern struct ibv_qp *pair;
extern size_t inline_limit;
extern int remote_access;

void connect_pair(void);
