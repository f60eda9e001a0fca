# shellcheck shell=bash
# Asks each contender in turn for each row, and prints "ROUND ROW CONTENDER NANOSECONDS", with "failed"
# for the last if need be. On the node that listens, it only keeps the contenders' other ranks running.
# shellcheck disable=SC2034,SC2154 # The parts of scripts/compare share their variables.
declare -A strikes

# The programs have two ranks of one thread. Beside more ranks they show what a peer costs at best.
choose_entrants() {
    local name
    entrants=()
    [[ $testbed == openshmem* ]] || entrants+=(rust)
    ((threads == 1)) || { entrants+=(one-thread) && return; }
    ((ranks == 2)) || entrants+=(two-ranks)
    for name in "${contenders[@]}"; do
        [[ $row =~ ${rows_of[$name]} && ${strikes[$row $name]-} != xx ]] || continue
        if ((ranks == 2)) || is_peer "$name"; then entrants+=("$name"); fi
    done
}

is_peer() {
    [[ $1 == ucx* || $1 == libfabric* || $1 == open-mpi* ]]
}

# A peer that takes over three times as long as the best one, in two rounds running, leaves the row.
strike_slow_peers() {
    local name best=''
    for name in "${!peer_times[@]}"; do
        [[ $best ]] && ((best <= peer_times[$name])) || best=${peer_times[$name]}
    done
    for name in "${!peer_times[@]}"; do
        if ((peer_times[$name] > 3 * best)); then strikes[$row $name]+=x; else strikes[$row $name]=''; fi
    done
}

# On soft-RoCE the time holds only a few bursts, or less than one, so all contenders get the same
# count. An operation takes about 40 µs there, and 20 ns for each byte.
choose_count() {
    count=$((milliseconds * 1000000 / (40000 + 20 * size)))
    count=$((size < 65536 ? count / 64 * 64 + 64 : count + 2))
}

run_row() {
    local row=$1 op mode size offset buffers threads ranks entrants turn name answer count=0
    local -A peer_times=()
    read_row "$row"
    choose_entrants
    if $is_software && [[ $mode == rate ]]; then choose_count; fi
    for turn in "${!entrants[@]}"; do
        # Odd rounds go forwards and even ones backwards, so that a drift favours nobody.
        name=${entrants[round % 2 ? turn : -1 - turn]}
        ask "$name"
        [[ $answer == none ]] || echo "$round $row $name $answer"
        [[ $answer != failed ]] || say "$name failed at $row"
        if is_peer "$name" && [[ $answer == [0-9]* ]]; then peer_times[$name]=${answer%.*}; fi
    done
    strike_slow_peers
}

run_rounds() {
    local name row round answer rounds=${COMPARE_ROUNDS:-$rounds}
    for name in "${contenders[@]}"; do
        hear "$name"
        [[ $answer == ready ]] || die "$name did not start; --without leaves out a peer"
    done
    for ((round = 1; round <= rounds; round++)); do
        say "round $round of $rounds, after $SECONDS s"
        for row in "${rows[@]}"; do run_row "$row"; done
    done
    for name in "${contenders[@]}"; do echo >&"${input_of[$name]}"; done
    # One that failed has been reported.
    wait "${pid_of[@]}" || true
    pid_of=()
}

# `tagwire bench` serves one row and exits, and the programs end when the other node's do.
serve_rounds() {
    local pid status=0 serving=("${pid_of[@]}")
    (
        trap 'kill $!; exit' TERM
        while sleep 0.01; do
            "$programs/prefix/bin/tagwire" bench --listen "$host:$first_port" &>"$scratch/listener" &
            wait $! || { cat "$scratch/listener" >&2 && sleep 1; }
        done
    ) &
    pid_of[rust]=$!
    say "waiting for scripts/compare verbs --connect $host:$first_port"
    for pid in "${serving[@]}"; do wait "$pid" || status=1; done
    pid_of=([rust]=${pid_of[rust]})
    return "$status"
}

# Every contender gets the port and the settings that tagwire chooses.
choose_nic() {
    local info pattern='device for verbs +([^ ]+) port ([0-9]+)[[:space:]]+GID ([0-9]+).*traffic class +([0-9]+)'
    info=$("$programs/prefix/bin/tagwire" info)
    [[ $info =~ $pattern ]] || die "$(grep 'device for verbs' <<<"$info" | tr -s " " | cut -c2-)"
    export TAGWIRE_DEVICE=${BASH_REMATCH[1]} TAGWIRE_PORT=${BASH_REMATCH[2]}
    export TAGWIRE_GID_INDEX=${BASH_REMATCH[3]} TAGWIRE_TRAFFIC_CLASS=${BASH_REMATCH[4]}
    export TAGWIRE_INLINE_LIMIT=${TAGWIRE_INLINE_LIMIT:-220}
    [[ $info != *"Device $TAGWIRE_DEVICE (soft-RoCE"* ]] || is_software=true
    say "on $TAGWIRE_DEVICE, port $TAGWIRE_PORT, GID $TAGWIRE_GID_INDEX"
    choose_rows
}

take_part() {
    local rounds=9 usual_milliseconds=5
    export TAGWIRE_TRANSPORT=shm TAGWIRE_PEER_TIMEOUT=${TAGWIRE_PEER_TIMEOUT:-2m}
    [[ $testbed != *verbs ]] || { TAGWIRE_TRANSPORT=verbs usual_milliseconds=20 && choose_nic; }
    ! $is_software || rounds=5 usual_milliseconds=40
    milliseconds=${milliseconds:-$usual_milliseconds}
    configure_ucx
    "enter_on_${testbed//-/_}"
    if [[ $side == listen ]]; then serve_rounds; else run_rounds; fi
}
