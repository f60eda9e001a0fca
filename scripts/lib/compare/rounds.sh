# shellcheck shell=bash
# Starts the contenders, which microbench/peers/harness/row.h describes, and asks each in turn for
# each row. It prints "ROUND ROW CONTENDER NANOSECONDS", with "failed" for the last if need be.
# shellcheck disable=SC2154 # scripts/compare, options.sh and rows.sh set the rest.
contenders=() entered=0
declare -A rows_of pid_of input_of output_of launch_of iterations_of benched

# launch [VARIABLE=VALUE...] LAUNCHER ARG...
launch() {
    while [[ $1 == *=* ]]; do
        export "${1?}"
        shift
    done
    "$@"
}

enter() {
    local family=$1 name=$2 address input output
    # The two nodes agree on a contender's port even if they leave out different ones.
    entered=$((entered + 1))
    [[ " tagwire ${families[*]} " == *" $family "* ]] || return 0
    contenders+=("$name") rows_of[$name]=$3
    shift 3
    launch_of[$name]=$*
    address=@${scratch##*/}-$entered
    [[ -z $side ]] || address=$host:$((first_port + entered))
    mkfifo "$scratch/$name".{in,out}
    launch "$@" "$address" <"$scratch/$name.in" >"$scratch/$name.out" &
    pid_of[$name]=$!
    # The input is open for reading too, so that writing to a contender that has died raises no SIGPIPE.
    exec {input}<>"$scratch/$name.in" {output}<"$scratch/$name.out"
    input_of[$name]=$input output_of[$name]=$output
}

end_contenders() {
    ((${#pid_of[@]} == 0)) || kill "${pid_of[@]}" 2>/dev/null || true
    wait
}

# hear CONTENDER: sets `answer`, and passes on what a library prints besides.
hear() {
    while read -r -u "${output_of[$1]}" answer; do
        [[ $answer != '= '* ]] || { answer=${answer#= } && return; }
        echo "$answer" >&2
    done
    answer=failed
}

ask_program() {
    local iterations=$count
    # perftest cannot time less than a second, so it does as many operations as tagwire did.
    [[ $1 != perftest ]] || iterations=${iterations_of[$row]:-1000}
    echo "$op $mode $size $offset $buffers $((milliseconds * 1000)) $iterations" >&"${input_of[$1]}"
    hear "$1"
    # Nothing matches this.
    [[ $answer != failed ]] || rows_of[$1]='^$'
}

# run_bench CONTENDER THREADS RANKS: fills `benched`. In an emulated guest a start takes a second, so
# there one start measures all the rows that differ only in the operation.
run_bench() {
    local other line ops=("$op") flags=(--mode "$mode" --sizes "$size" --json)
    for other in "${rows[@]}"; do
        if $is_software && [[ $other != "$row" && ${other#*/} == "${row#*/}" ]]; then ops+=("${other%%/*}"); fi
    done
    if ((count)); then flags+=(--iterations "$count"); else flags+=(--duration "${milliseconds}ms"); fi
    ((offset == 0)) || flags+=(--offset "$offset")
    [[ $buffers == registered ]] || flags+=(--buffers "$buffers")
    (($2 == 1)) || flags+=(--threads "$2")
    (($3 == 2)) || flags+=(--ranks "$3")
    [[ -z $side ]] || flags+=(--connect "$host:$first_port")
    while read -r line; do
        [[ $line == *'"verified":true'* && $line =~ \"op\":\"([^\"]+) ]] || continue
        other=${BASH_REMATCH[1]}/${row#*/}
        [[ ! $line =~ \"ns_per_op\":([0-9.e+-]+) ]] || benched[$round $other $1]=${BASH_REMATCH[1]}
        [[ ! $line =~ \"iterations\":([0-9]+) ]] || iterations_of[$other]=${BASH_REMATCH[1]}
    done <<<"$("$programs/prefix/bin/tagwire" bench "${ops[@]}" "${flags[@]}" 2>"$scratch/bench")"
    [[ ${benched[$round $row $1]-} ]] || cat "$scratch/bench" >&2
}

ask_bench() {
    [[ ${benched[$round $row $1]-} ]] || run_bench "$@"
    answer=${benched[$round $row $1]:-failed}
}

# The whole launch of a contender's least program, which is named after its other one.
time_start_up() {
    local words begun=${EPOCHREALTIME/./}
    read -ra words <<<"${launch_of[$1]}-start"
    answer=none
    [[ -x $programs/${words[-1]} ]] || return 0
    answer=failed
    if (launch "${words[@]}") </dev/null >&2; then answer=$((${EPOCHREALTIME/./} - begun))000; fi
}

ask() {
    case $1:$op in
        rust:*) ask_bench "$1" "$threads" "$ranks" ;;
        one-thread:* | two-ranks:*) ask_bench "$1" 1 2 ;;
        *:start-up) time_start_up "$1" ;;
        *) ask_program "$1" ;;
    esac
}

# The programs have two ranks of one thread. Beside more ranks they show what a peer costs at best.
choose_entrants() {
    local name
    entrants=()
    [[ $testbed == openshmem* ]] || entrants+=(rust)
    ((threads == 1)) || { entrants+=(one-thread) && return; }
    ((ranks == 2)) || entrants+=(two-ranks)
    for name in "${contenders[@]}"; do
        if [[ $row =~ ${rows_of[$name]} && ($ranks == 2 || $name == ucx* || $name == libfabric*) ]]; then
            entrants+=("$name")
        fi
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
    read_row "$row"
    choose_entrants
    if $is_software && [[ $mode == rate ]]; then choose_count; fi
    for turn in "${!entrants[@]}"; do
        # Odd rounds go forwards and even ones backwards, so that a drift favours nobody.
        name=${entrants[round % 2 ? turn : -1 - turn]}
        ask "$name"
        [[ $answer == none ]] || echo "$round $row $name $answer"
        [[ $answer != failed ]] || say "$name failed at $row"
    done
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
    [[ $info =~ $pattern ]] || die "$(grep 'device for verbs' <<<"$info" | tr -s ' ')"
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
