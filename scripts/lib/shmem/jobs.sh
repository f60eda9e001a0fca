# shellcheck shell=bash
# Runs the OpenSHMEM tests' jobs and judges their ends. A failure is counted, and the rest still run.

failures=0 deadline=120
# It gets the number of PEs, and then the command.
starter=(with_oshrun)

use_programs_in() {
    unset "${!SHMEM_@}" "${!SMA_@}" LD_LIBRARY_PATH REDUCED
    programs=$1
    export PATH=$1/prefix/bin:$PATH SHMEM_SYMMETRIC_SIZE=16M
}

with_oshrun() {
    timeout --kill-after=5 "$deadline" oshrun.tagwire -np "$@" </dev/null
}

fail() {
    say "FAILED: $job: $1"$'\n'"$output"
    failures=$((failures + 1))
}

# ends STATUS PES PROGRAM [ARG...]
ends() {
    local status=0
    job="${starter[*]} ${*:2}"
    output=$("${starter[@]}" "$2" "$programs/$3" "${@:4}" 2>&1) || status=$?
    ((status == $1)) || fail "status $status, not $1"
}

# printed COUNT PATTERN: the last job had that many such lines.
printed() {
    [[ $(grep -cE -- "$2" <<<"$output") == "$1" ]] || fail "expected $1 of '$2'"
}

# passes PES PROGRAM [ARG...]
passes() {
    ends 0 "$@"
    [[ -z $output ]] || fail "it was not silent"
}

# ends_job PES HOW STATUS: no PE's buffered output is lost.
ends_job() {
    ends "$3" "$1" exits "$2" "$3"
    printed "$1" '^line of PE'
    [[ $2 == all_* ]] || printed 1 '^handler of PE'
}
