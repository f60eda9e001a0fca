# shellcheck shell=bash
# Runs a program under the real launchers, on this machine.
#
#   trap stop_launchers EXIT
#   start_launchers
#   for launcher in "${launchers[@]}"; do launch "$launcher" 4 ./program || exit; done
#
# OPENMPI5_PREFIX adds the mpirun of a second Open MPI, such as conda-forge's.
# shellcheck source=scripts/lib/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/install.sh"

launchers=(tagwire mpich openmpi srun-pmi2 srun-pmix)
[[ -z ${OPENMPI5_PREFIX:-} ]] || launchers+=(openmpi5)
slurm_daemons=()

# launch LAUNCHER RANKS COMMAND...: returns the launcher's status, or 124 after LAUNCH_TIMEOUT
# seconds. Besides those in `launchers` there is srun-none.
launch() {
    local launcher=$1 ranks=$2 command
    local open_mpi=(--allow-run-as-root --oversubscribe --bind-to none)
    shift 2
    case $launcher in
        tagwire) command=("${tagwire_command:-${CARGO_TARGET_DIR:-target}/release/tagwire}" run) ;;
        mpich) command=(mpiexec.mpich -launcher fork) ;;
        openmpi) command=(mpirun.openmpi "${open_mpi[@]}") ;;
        openmpi5) command=("$OPENMPI5_PREFIX/bin/mpirun" "${open_mpi[@]}") ;;
        srun-*) command=(srun --quiet --overcommit --overlap "--mpi=${launcher#srun-}") ;;
        *) die "no such launcher: $launcher" ;;
    esac
    timeout --kill-after=5 "${LAUNCH_TIMEOUT:-60}" "${command[@]}" -n "$ranks" "$@" </dev/null
}

start_launchers() {
    install_without_daemons "munge slurmctld slurmd" \
        mpich openmpi-bin libpmix-dev slurm-wlm munge python3
    [[ -n ${OPENMPI5_PREFIX:-} ]] || say "not running Open MPI 5: OPENMPI5_PREFIX is not set"
    start_slurm
}

stop_launchers() {
    local index
    [[ -n ${slurm_folder:-} ]] || return 0
    timeout 10 scancel --quiet --full --signal=KILL --partition=test || true
    # A job that outlives the daemons leaves its slurmstepd behind.
    within_seconds 15 slurm_has_no_job || say "Slurm still has jobs"
    for ((index = ${#slurm_daemons[@]} - 1; index >= 0; index--)); do
        kill -KILL "${slurm_daemons[index]}" || true
        wait "${slurm_daemons[index]}" || true
    done 2>/dev/null
    rm -rf "$slurm_folder"
    slurm_folder='' slurm_daemons=()
}

# A cluster of one node, with its own key, ports and state. Slurm's commands find it by SLURM_CONF.
start_slurm() {
    local PATH=$PATH:/usr/sbin
    # The caller may itself be inside a job of a real cluster.
    unset "${!SLURM_@}"
    slurm_folder=$(mktemp -d)
    export SLURM_CONF=$slurm_folder/slurm.conf
    mkdir "$slurm_folder"/{state,spool}
    write_slurm_conf >"$SLURM_CONF"
    (umask 077 && head -c 128 /dev/urandom >"$slurm_folder/key")
    # --force: the socket's folder is closed to other users, which is what we want.
    start_daemon munged --foreground --force --key-file="$slurm_folder/key" \
        --socket="$slurm_folder/munge" --pid-file="$slurm_folder/munged.pid" \
        --seed-file="$slurm_folder/seed"
    within_seconds 10 test -S "$slurm_folder/munge" || slurm_failed
    start_daemon slurmctld -D
    start_daemon slurmd -D -N localhost
    within_seconds 40 slurm_is_idle || slurm_failed
}

write_slurm_conf() {
    local ports
    read -ra ports < <(python3 -c 'import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in sockets))')
    cat <<CONF
ClusterName=tagwire
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmdPort=${ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$slurm_folder/munge
StateSaveLocation=$slurm_folder/state
SlurmdSpoolDir=$slurm_folder/spool
SlurmctldPidFile=$slurm_folder/slurmctld.pid
SlurmdPidFile=$slurm_folder/slurmd.pid
TmpFS=$slurm_folder
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=64
PartitionName=test Nodes=localhost Default=YES
CONF
}

start_daemon() {
    "$@" </dev/null &>"$slurm_folder/$1.log" &
    slurm_daemons+=($!)
}

slurm_is_idle() {
    [[ $(timeout 5 sinfo --noheader --format=%T 2>/dev/null) == idle ]]
}

slurm_has_no_job() {
    [[ -z $(timeout 5 squeue --noheader 2>/dev/null) ]]
}

slurm_failed() {
    tail -n 20 "$slurm_folder"/*.log >&2
    die "Slurm did not start"
}

# within_seconds LIMIT COMMAND...: repeats the command until it succeeds.
within_seconds() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}
