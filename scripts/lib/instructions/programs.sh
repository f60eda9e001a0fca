# shellcheck shell=bash
# Builds the programs that scripts/instructions counts.
# shellcheck disable=SC2154 # That script sets root, scratch and ucx.

built=$(cd "$root" && realpath -m "${CARGO_TARGET_DIR:-target}/release")
peers=$root/microbench/peers/counted

# build_release INTERFACE...
build_release() {
    local interface targets=()
    for interface; do
        case $interface in
            rust) targets+=(--bin=tagwire-instructions) ;;
            c | openshmem) targets+=(--lib) ;;
        esac
        # Installing needs the command, but nothing that is counted does, so an old one will do.
        [[ $interface != openshmem || -x $built/tagwire ]] || targets+=(--bin=tagwire)
    done
    ((${#targets[@]} > 0)) || return 0
    install_build_tools
    mapfile -t targets < <(printf '%s\n' "${targets[@]}" | sort -u)
    (cd "$root" && cargo build --quiet --release --workspace "${targets[@]}" >&2)
}

# build_program PATH INTERFACE: makes $scratch/PATH/INTERFACE/program. What it takes from Cargo is copied, so that
# another build cannot change it.
build_program() {
    local program=$scratch/$1/$2/program way=()
    local flags=(-std=gnu2x -O2 -g -Wall -Wextra -Werror -fno-strict-aliasing -I"$peers" -o "$program")
    mkdir -p "${program%/*}"
    case $2 in
        rust) cp "$built/tagwire-instructions" "$program" ;;
        c)
            [[ -e $scratch/libtagwire.so.0 ]] || cp "$built/libtagwire_c.so" "$scratch/libtagwire.so.0"
            cc "${flags[@]}" -I"$root/ffi/c/include" "$root/ffi/c/bench/operations.c" \
                "$scratch/libtagwire.so.0" -Wl,-rpath,"$scratch"
            ;;
        openshmem)
            [[ -d $scratch/prefix ]] || "$root/scripts/install" --no-build --prefix "$scratch/prefix" >&2
            "$scratch/prefix/bin/oshcc.tagwire" "${flags[@]}" "$root/ffi/shmem/bench/counted.c"
            ;;
        floor)
            [[ $1 != direct ]] || way=(-DDIRECT)
            cc "${flags[@]}" "${way[@]}" "$peers/floor.c" -libverbs -lmlx5
            ;;
        ucx) cc "${flags[@]}" -isystem "$ucx/include" "$peers/ucx.c" -L"$ucx/lib" -Wl,-rpath,"$ucx/lib" -lucp -lucs ;;
    esac
}
