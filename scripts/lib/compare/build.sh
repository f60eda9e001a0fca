# shellcheck shell=bash
# Builds the contenders' programs in the folder `programs`, and says which peers they use.
# shellcheck disable=SC2154 # scripts/compare sets root, programs and testbed.
peers=$root/microbench/peers

# compile COMPILER PROGRAM ARG...: with the harness. An ARG may name a file in microbench/peers.
compile() {
    local compiler=$1 program=$2
    shift 2
    (cd "$peers" && "$compiler" -std=gnu2x -D_GNU_SOURCE -O2 -Wall -Wextra -fno-strict-aliasing \
        -o "$programs/$program" harness/{link,row}.c "$@")
}

# missing NAME PACKAGE VARIABLE
missing() {
    die "cannot find $1. Run 'micromamba create -y -p DIR -c conda-forge $2' and set $3=DIR, or pass --without $1"
}

build_tagwire() {
    "$root/scripts/install" --prefix "$programs/prefix" >&2
    if [[ $testbed == openshmem* ]]; then
        build_on_oshcc "$programs/prefix/bin/oshcc.tagwire" openshmem
    else
        compile gcc tagwire-c harness/trial.c tagwire.c -I"$programs/prefix/include" \
            -L"$programs/prefix/lib" -ltagwire -Wl,-rpath,"$programs/prefix/lib"
    fi
}

build_floor() {
    compile gcc bare-memory harness/trial.c bare_memory.c
    [[ $testbed != *verbs ]] || compile gcc bare-verbs harness/trial.c bare_verbs{,_pair}.c -libverbs
}

build_ucx() {
    local flags
    local -x PKG_CONFIG_PATH=${UCX_PREFIX:+$UCX_PREFIX/lib/pkgconfig:}${PKG_CONFIG_PATH-}
    [[ -z ${UCX_PREFIX-} || -e $UCX_PREFIX/lib/pkgconfig/ucx.pc ]] || missing ucx ucx=1.22 UCX_PREFIX
    pkg-config --atleast-version 1.22 ucx || missing ucx ucx=1.22 UCX_PREFIX
    say "UCX $(pkg-config --modversion ucx)"
    read -ra flags <<<"$(pkg-config --cflags --libs ucx)"
    compile gcc ucx harness/trial.c ucx.c "${flags[@]/#-I/-isystem}" -Wl,-rpath,"$(pkg-config --variable=libdir ucx)"
    [[ $testbed == shm ]] || return 0
    install_packages libucx-dev
    compile gcc ucx-system harness/trial.c ucx.c -lucp -lucs ||
        die "cannot build on the system's own UCX; install its headers, or pass --without ucx"
}

# The system's headers serve any later library, and conda-forge's package may have none.
build_libfabric() {
    local library=(-lfabric) folder=${LIBFABRIC_PREFIX:+$LIBFABRIC_PREFIX/lib}
    [[ -z $folder || -e $folder/libfabric.so.1 ]] || missing libfabric libfabric LIBFABRIC_PREFIX
    [[ -z $folder ]] || library=("$folder/libfabric.so.1" "-Wl,-rpath,$folder")
    install_packages libfabric-dev
    compile gcc libfabric harness/trial.c libfabric{,_endpoint}.c "${library[@]}"
}

# build_on_oshcc COMPILER NAME
build_on_oshcc() {
    compile "$1" "$2" harness/trial.c shmem_{ops,others}.c
    "$1" -O2 -Wall -Wextra "$peers/shmem_start.c" -o "$programs/$2-start"
}

build_open_mpi_4() {
    install_packages openmpi-bin libopenmpi-dev
    say "$(/usr/bin/oshrun --version | head -1)"
    build_on_oshcc /usr/bin/oshcc open-mpi-4
}

build_open_mpi_5() {
    [[ ${OPENMPI5_PREFIX-} && -x $OPENMPI5_PREFIX/bin/oshcc ]] || missing open-mpi-5 openmpi=5 OPENMPI5_PREFIX
    say "$("$OPENMPI5_PREFIX/bin/oshrun" --version | head -1)"
    ln -sfn "$(realpath "$OPENMPI5_PREFIX")" "$programs/open-mpi-5-prefix"
    OSHMEM_CC=gcc build_on_oshcc "$OPENMPI5_PREFIX/bin/oshcc" open-mpi-5
}

build_perftest() {
    install_packages perftest
    compile gcc perftest perftest.c
}

build_programs() {
    local family
    install_build_tools
    mkdir -p "$programs"
    # The peers come first, so that a missing one is reported at once.
    for family in "${families[@]}" tagwire; do
        "build_${family//-/_}"
    done
}
