# shellcheck shell=bash
# Who runs on each testbed, in which configurations, and on which rows. Each line is
#
#   enter FAMILY NAME ROWS [VARIABLE=VALUE...] LAUNCHER PROGRAM [VARIANT]
#
# asking.sh has `enter`. ROWS is a regular expression. A program also declines the work that its
# library lacks.
# shellcheck disable=SC2154 # scripts/compare and rounds.sh set the rest.

# UCX 1.22 has dropped the puts and gets of its old protocols.
not_rma='^(message|add|fetch-add|compare-swap|swap)'

# A launcher replaces its shell with two ranks of a program in `programs`, or on two nodes with one.

by_tagwire() {
    [[ $side ]] || exec "$programs/prefix/bin/tagwire" run -n 2 "$programs/$1" "${@:2}"
    local -A rank_of=([connect]=0 [listen]=1)
    TAGWIRE_RANK=${rank_of[$side]} exec "$programs/$1" "${@:2}"
}

by_our_oshrun() {
    exec "$programs/prefix/bin/oshrun.tagwire" -n 2 "$programs/$1" "${@:2}"
}

# by_oshrun PREFIX PROGRAM ARG...
by_oshrun() {
    exec "$1/bin/oshrun" --allow-run-as-root -n 2 --bind-to core "$programs/$2" "${@:3}"
}

# With its memory patcher, 4.1 crashes in shmem_finalize.
by_open_mpi_4() {
    OMPI_MCA_btl=self,vader OMPI_MCA_memory=^patcher UCX_TLS=sm,self by_oshrun /usr "$@"
}

by_open_mpi_5() {
    OMPI_MCA_btl=self,sm by_oshrun "$(realpath "$programs/open-mpi-5-prefix")" "$@"
}

# UCX may choose any transport of a NIC, such as rc_mlx5 or dc_mlx5, but no other way between the ranks.
configure_ucx() {
    export UCX_LOG_FILE=stderr UCX_WARN_UNUSED_ENV_VARS=n UCX_MEMTYPE_CACHE=n
    if [[ $testbed != *verbs ]]; then
        export UCX_TLS=${UCX_TLS:-posix,sysv,self}
        return
    fi
    export UCX_NET_DEVICES=$TAGWIRE_DEVICE:$TAGWIRE_PORT UCX_IB_GID_INDEX=$TAGWIRE_GID_INDEX
    if $is_software; then
        export UCX_TLS=${UCX_TLS:-rc_verbs,ud_verbs,self} UCX_FENCE_MODE=weak
    else
        export UCX_TLS=${UCX_TLS:-ib,self}
    fi
}

enter_bare_memory() {
    enter floor memory . by_tagwire bare-memory
    enter floor memory:pause '^((put|put-signal|barrier)/latency|tagged-put|message)' by_tagwire bare-memory pause
}

enter_on_shm() {
    local queued='^(message|tagged-put)'
    enter tagwire c . by_tagwire tagwire-c
    enter_bare_memory
    enter ucx ucx . by_tagwire ucx
    enter ucx ucx:32-bit '^fetch-add-32' by_tagwire ucx 32-bit
    enter ucx ucx:old-protocols "$not_rma" UCX_PROTO_ENABLE=n by_tagwire ucx
    # 1.22 serves a get in the target's software, or with process_vm_readv. Debian's 1.13 copies directly.
    enter ucx ucx:system . by_tagwire ucx-system
    enter ucx ucx:long-fifo "$queued.*/rate" UCX_MM_FIFO_SIZE=4096 UCX_MM_FIFO_MAX_POLL=64 by_tagwire ucx
    enter ucx ucx:small-cells "$queued.*/(1|8|24)$" UCX_MM_FIFO_SIZE=1024 UCX_MM_FIFO_ELEM_SIZE=64 by_tagwire ucx
    enter libfabric libfabric:shm . by_tagwire libfabric shm
    enter libfabric libfabric:shm-no-cma . FI_SHM_DISABLE_CMA=1 by_tagwire libfabric shm
    enter libfabric libfabric:shm-direct '^(put|get)/[a-z]*/(5000|[0-9]{5})' by_tagwire libfabric shm-direct
    enter libfabric libfabric:sm2 . by_tagwire libfabric sm2
}

enter_on_verbs() {
    # Each start of it takes seconds in a guest.
    local timed_by_perftest='^((put|get|fetch-add)/latency/8|put/rate/8|(put|get)/rate/[0-9]{5,})$'
    $is_software || timed_by_perftest=.
    # ofi_rxm sizes its completion queue for the universe, and by default beyond what soft-RoCE has.
    export FI_VERBS_GID_IDX=$TAGWIRE_GID_INDEX FI_VERBS_DEVICE_NAME=$TAGWIRE_DEVICE FI_UNIVERSE_SIZE=2
    enter tagwire c . by_tagwire tagwire-c
    enter floor verbs . by_tagwire bare-verbs
    enter perftest perftest "$timed_by_perftest" by_tagwire perftest
    enter ucx ucx . by_tagwire ucx
    enter ucx ucx:32-bit '^fetch-add-32' by_tagwire ucx 32-bit
    enter ucx ucx:old-protocols "$not_rma" UCX_PROTO_ENABLE=n by_tagwire ucx
    enter libfabric libfabric:verbs . by_tagwire libfabric verbs
    enter libfabric libfabric:rxm . by_tagwire libfabric rxm
    enter libfabric libfabric:rxm-cache '^(put|get)/.*unregistered' by_tagwire libfabric rxm-cache
}

enter_on_openshmem() {
    enter tagwire openshmem . by_our_oshrun openshmem
    enter_bare_memory
    enter open-mpi-4 open-mpi-4 . by_open_mpi_4 open-mpi-4
    enter open-mpi-5 open-mpi-5 . OMPI_MCA_sshmem=ucx by_open_mpi_5 open-mpi-5
}

enter_on_openshmem_verbs() {
    enter tagwire openshmem . by_our_oshrun openshmem
    enter floor verbs . by_tagwire bare-verbs
    # By default Open MPI takes UCX only on Mellanox's devices.
    enter open-mpi-5 open-mpi-5 . OMPI_MCA_opal_common_ucx_{tls,devices}=any by_open_mpi_5 open-mpi-5
}
