# shellcheck shell=bash
# The work. A row is OP/MODE/BYTES, and then any of /offset=N, /unregistered, /threads=N and /ranks=N.
# shellcheck disable=SC2154 # options.sh sets the rest.
large=$((3 << 20))

rows_of_any_library() {
    echo {put,get,put-signal}/{rate,latency}/{8,1,24,100,1000,5000,70000,"$large"}
    echo {put,get}/rate/{8,24,100,5000,70000,"$large"}/offset=1
    echo {put/rate,get/latency}/{8,100,5000,70000,"$large"}/unregistered put/latency/{100,5000}/unregistered
    echo {add,fetch-add,compare-swap,swap}/{rate,latency}/8 fetch-add-32/{rate,latency}/4
    echo barrier/latency/8
}

rows_of_the_engine() {
    rows_of_any_library
    echo tagged-put/{rate,latency}/{8,1,24,100,1000,5000,70000} "tagged-put/rate/$large"
    echo message/{rate,latency}/{8,1,24,100,1000,5000}
    echo {message-handled,message-batched,put-batched,put-adjacent}/rate/8
    echo {empty-poll,first-contact}/latency/8 register/latency/{5000,"$large"}
    echo {put,get}/rate/8/threads=2 put/rate/70000/threads=2
    echo {put,message}/rate/8/ranks=64 {message,empty-poll}/latency/8/ranks=64
}

rows_of_openshmem() {
    rows_of_any_library
    echo {put-int,global-fetch-add-32}/rate/4 {global-put,signal-stream}/rate/8 {iput,iget}/rate/8192
    echo {lock,lock-contended}/latency/8 broadcast/latency/{8,65536} sum/latency/{8,1000,65536}
    echo start-up/latency/8
}

# An emulated guest is too slow for all of them. Those that differ only in the operation stay together.
rows_for_soft_roce() {
    echo {put,get,put-signal,add,fetch-add,compare-swap,swap}/rate/8
    [[ $testbed != verbs ]] || echo {tagged-put,message,message-batched,put-adjacent}/rate/8
    echo {put,get,put-signal,fetch-add}/latency/8
    [[ $testbed != verbs ]] || echo {tagged-put,message,empty-poll,first-contact}/latency/8
    [[ $testbed == verbs ]] || echo {barrier,lock,broadcast,sum}/latency/8
    echo fetch-add-32/rate/4 put/rate/{1,24} {put,get}/rate/100 {put,get}/rate/5000 {put,get}/rate/70000
    echo "put/rate/$large" put/rate/5000/offset=1 put/rate/{5000,70000}/unregistered get/latency/5000/unregistered
    echo put/rate/1000
    [[ $testbed != verbs ]] || echo {tagged-put,message}/rate/1000 register/latency/5000
}

choose_rows() {
    local row all
    if $is_software && ! $is_full; then
        all=$(rows_for_soft_roce)
    elif [[ $testbed == openshmem* ]]; then
        all=$(rows_of_openshmem)
    else
        all=$(rows_of_the_engine)
    fi
    rows=()
    for row in $all; do
        # Two nodes have one rank each.
        if [[ $row =~ ${filter:-.} && ! ($side && $row == */ranks=*) ]]; then rows+=("$row"); fi
    done
    ((${#rows[@]} > 0)) || die "no row matches $filter; --list names them"
}

# read_row ROW: sets op, mode, size, offset, buffers, threads and ranks.
read_row() {
    local part parts
    IFS=/ read -ra parts <<<"$1"
    # shellcheck disable=SC2034 # asking.sh reads these.
    op=${parts[0]} mode=${parts[1]} size=${parts[2]} offset=0 buffers=registered threads=1 ranks=2
    for part in "${parts[@]:3}"; do
        [[ $part == *=* ]] || part=buffers=$part
        printf -v "${part%=*}" %s "${part#*=}"
    done
}
