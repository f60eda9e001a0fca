# shellcheck shell=bash
# The command line of scripts/compare.
# shellcheck disable=SC2034 # The other parts read these.
testbed='' action=compare builds=true is_full=false milliseconds='' kept='' filter='' left_out=' '
side='' host='' first_port=7480 names_device=false wants_soft_roce=false is_software=false families=()

# require_number WHAT VALUE LEAST MOST
require_number() {
    if [[ ! $2 =~ ^(0|[1-9][0-9]{0,5})$ ]] || (($2 < $3 || $2 > $4)); then
        die "$1 must be a number from $3 to $4"
    fi
}

# read_value OPTION VALUE
read_value() {
    case $1 in
        --duration) require_number "$1" "$2" 1 10000 && milliseconds=$2 ;;
        --keep) kept=$2 ;;
        --from) action=summarize kept=$2 ;;
        --without)
            [[ $2 =~ ^(ucx|libfabric|perftest|open-mpi-[45]|floor)$ ]] || die "no peer is called $2"
            left_out+="$2 "
            ;;
        --device) names_device=true && export TAGWIRE_DEVICE=$2 ;;
        --port) names_device=true && export TAGWIRE_PORT=$2 ;;
        --gid-index) names_device=true && export TAGWIRE_GID_INDEX=$2 ;;
        --listen | --connect)
            [[ -z $side && $2 =~ ^([[:alnum:]._-]+)(:([0-9]+))?$ ]] ||
                die "give one --listen or --connect, with HOST or HOST:PORT"
            side=${1#--} host=${BASH_REMATCH[1]} first_port=${BASH_REMATCH[3]:-$first_port}
            require_number "the port" "$first_port" 1 65500
            ;;
        *) usage 2 ;;
    esac
}

choose_families() {
    local family all
    case $testbed in
        shm) all=(ucx libfabric floor) ;;
        verbs) all=(ucx libfabric perftest floor) ;;
        openshmem) all=(open-mpi-5 open-mpi-4 floor) ;;
        openshmem-verbs) all=(open-mpi-5 floor) ;;
        *) usage 2 ;;
    esac
    for family in "${all[@]}"; do
        [[ $left_out == *" $family "* ]] || families+=("$family")
    done
}

read_options() {
    while (($#)); do
        case $1 in
            -h | --help) usage 0 ;;
            --list) action=list ;;
            --build-only) action=build ;;
            # For the script itself, inside a guest.
            --measure-only) action=measure ;;
            --no-build) builds=false ;;
            --full) is_full=true ;;
            -*)
                [[ ${2-} ]] || usage 2
                read_value "$1" "$2"
                shift
                ;;
            *) if [[ $testbed ]]; then filter+=${filter:+|}$1; else testbed=$1; fi ;;
        esac
        shift
    done
    [[ $action != summarize ]] || return 0
    choose_families
    [[ -z ${COMPARE_ROUNDS-} ]] || require_number COMPARE_ROUNDS "$COMPARE_ROUNDS" 5 9999
    [[ -z $side || $testbed == verbs ]] || die "only the testbed verbs spans two nodes"
    [[ -z $side || ${TAGWIRE_TOKEN-} ]] || die "set TAGWIRE_TOKEN to the same secret on both nodes"
    [[ $testbed == *verbs ]] || ! $names_device || die "$testbed uses no device"
    [[ $testbed != *verbs || $side ]] || $names_device || wants_soft_roce=true is_software=true
}
