# shellcheck shell=bash
# The host's side of the guests: starts QEMU, relays output and collects statuses. Host and guests
# talk through files in a control folder, so that no console message mixes with a command's output.
# shellcheck disable=SC2154 # scripts/soft-roce sets lib, scratch and nodes; boot-image.sh boot_image.

memory=${SOFT_ROCE_MEMORY:-4G}
cpus=${SOFT_ROCE_CPUS:-2}
time_limit=${SOFT_ROCE_TIMEOUT:-600}
accelerator=${SOFT_ROCE_ACCEL-}
declare -A node_of_pid=()

check_guest_settings() {
    [[ $memory =~ ^[1-9][0-9]*[MG]$ ]] || die "SOFT_ROCE_MEMORY must be like 512M or 12G, not '$memory'"
    [[ $cpus =~ ^[1-9][0-9]*$ ]] || die "SOFT_ROCE_CPUS must be a number of cores, not '$cpus'"
    [[ $time_limit =~ ^[0-9]+$ ]] || die "SOFT_ROCE_TIMEOUT must be in seconds, not '$time_limit'"
    [[ $accelerator =~ ^(kvm|tcg|)$ ]] || die "SOFT_ROCE_ACCEL must be kvm or tcg, not '$accelerator'"
}

qemu=(qemu-system-x86_64 -cpu max -nodefaults -display none -no-reboot)
# Covers SIGKILL, which no trap does.
ends_with_script=(setpriv --pdeathsig TERM)

# Inside another virtual machine /dev/kvm may open and still not run a guest, so boot a kernel:
# with no root file system it panics at once, which ends QEMU. The verdict holds until a reboot.
kvm_works() {
    [[ -r /dev/kvm && -w /dev/kvm ]] || return
    local log
    log=$boot_image/kvm-probe-$(</proc/sys/kernel/random/boot_id)
    if [[ ! -f $log ]]; then
        timeout --foreground 5 "${qemu[@]}" -accel kvm -m 512M -kernel "$boot_image/vmlinuz" \
            -append "console=ttyS0 panic=-1" -serial stdio </dev/null &>"$scratch/kvm-probe" || true
        rm -f "$boot_image"/kvm-probe-*
        mv "$scratch/kvm-probe" "$log"
    fi
    grep -qs "Unable to mount root" "$log"
}

write_request() {
    # shellcheck disable=SC2034 # The guest reads these.
    local command=("$@") directory=$PWD variables=() name
    for name in $(compgen -e); do
        case $name in
            PATH | HOME | TAGWIRE_* | RUST_*) variables+=("$name=${!name}") ;;
        esac
    done
    declare -p nodes command directory variables >"$control/request"
    cp "$lib/soft-roce/node" "$control/"
}

start_guest() {
    local node=$1 network=(-nic none) listens=(on off)
    if ((nodes == 2)); then
        network=(
            -netdev "stream,id=wire,server=${listens[node]},addr.type=unix,addr.path=$scratch/wire"
            -device "virtio-net-pci,netdev=wire,romfile=,mac=52:54:00:00:00:0$((node + 1))"
        )
    fi
    "${ends_with_script[@]}" timeout --kill-after 5 "$time_limit" "${qemu[@]}" \
        -accel "$accelerator" -smp "$cpus" -m "$memory" -serial stdio "${network[@]}" \
        -kernel "$boot_image/vmlinuz" -initrd "$boot_image/initrd" \
        -append "console=ttyS0 loglevel=4 panic=-1 mitigations=off NODE=$node" \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -virtfs "local,path=${job//,/,,},mount_tag=job,security_model=none" \
        -virtfs "local,path=$control,mount_tag=control,security_model=none" \
        </dev/null &>"$control/console$node" &
    node_of_pid[$!]=$node
    relay "$control/stdout$node" $!
    relay "$control/stderr$node" $! >&2
    if ((nodes == 2)); then
        until [[ -S $scratch/wire ]] || ! kill -0 "${!node_of_pid[@]}" 2>/dev/null; do sleep 0.05; done
    fi
}

# Copies a growing file to stdout until a process has ended. Two nodes' lines are kept whole.
relay() {
    local file=$1 pid=$2 copy=(cat)
    ((nodes == 1)) || copy=(grep --text --line-buffered '')
    : >>"$file"
    "${ends_with_script[@]}" tail --bytes +1 --follow --sleep-interval 0.05 --pid "$pid" "$file" |
        "${copy[@]}" &
}

stop_guests() {
    ((${#node_of_pid[@]} == 0)) || kill "${!node_of_pid[@]}" 2>/dev/null || true
    wait
}

wait_for_guests() {
    local pid node status
    while ((${#node_of_pid[@]} > 0)); do
        sleep 0.1
        for pid in "${!node_of_pid[@]}"; do
            kill -0 "$pid" 2>/dev/null && continue
            node=${node_of_pid[$pid]} status=0
            unset "node_of_pid[$pid]"
            wait "$pid" || status=$?
            echo "$status" >"$control/stopped$node"
        done
    done
    wait
}

node_status() {
    local node=$1
    if [[ -s $control/status$node ]]; then
        cat "$control/status$node"
        return
    elif grep -qx 124 "$control/stopped$node"; then
        say "node $node did not finish in $time_limit s (SOFT_ROCE_TIMEOUT); the end of its console:"
        echo 124
    else
        say "node $node stopped before its command ended; the end of its console:"
        echo 125
    fi
    tail --lines 60 "$control/console$node" | tr -d '\r' >&2
}

run_in_guests() {
    local node control=$scratch/control job
    job=$(realpath -m "${SOFT_ROCE_JOB_DIR:-$scratch/job}")
    mkdir -p "$control" "$job"
    if [[ -z $accelerator ]]; then
        if kvm_works; then accelerator=kvm; else accelerator=tcg; fi
    fi
    write_request "$@"
    for ((node = 0; node < nodes; node++)); do start_guest "$node"; done
    wait_for_guests
    return "$(for ((node = 0; node < nodes; node++)); do node_status "$node"; done | sort -n | tail -1)"
}
