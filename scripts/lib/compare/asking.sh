# shellcheck shell=bash
# Starts the contenders, which microbench/peers/harness/row.h describes, and asks one for the current
# row. `ask` sets `answer` to nanoseconds, "none" or "failed".
# shellcheck disable=SC2034,SC2154 # The parts of scripts/compare share their variables.
contenders=() entered=0
declare -A pid_of=() rows_of input_of output_of launch_of iterations_of benched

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
    echo "$op $mode $size $offset $buffers $((time * 1000)) $iterations" >&"${input_of[$1]}"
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
    # It spends half of its time on percentiles.
    if ((count)); then flags+=(--iterations "$count"); else flags+=(--duration "$((2 * time))ms"); fi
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
    # The first of a trial's transfers finds the caches cold, so long ones need many behind it.
    local time=$((size >= 1 << 20 ? 8 * milliseconds : milliseconds))
    case $1:$op in
        rust:*) ask_bench "$1" "$threads" "$ranks" ;;
        one-thread:* | two-ranks:*) ask_bench "$1" 1 2 ;;
        *:start-up) time_start_up "$1" ;;
        *) ask_program "$1" ;;
    esac
}
