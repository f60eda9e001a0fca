# shellcheck shell=bash
# Builds the OpenSHMEM tests, with the installed commands.
# shellcheck disable=SC2154 # scripts/test-shmem sets out.

strict=(-Wall -Wextra -pedantic -Werror)

# program NAME COMMAND...: builds it beside the others. NAME is its source's, with any -VARIANT.
program() {
    while (($(jobs -rp | wc -l) >= $(nproc))); do wait -n || true; done
    { "${@:2}" "${strict[@]}" "ffi/shmem/tests/${1%%-*}.c" -o "$out/$1" 2>"$out/$1.log" || touch "$out/$1.failed"; } &
}

with_static_library() {
    PKG_CONFIG_PATH=$out/prefix/lib/pkgconfig pkg-config --cflags --libs --static tagwire-shmem | xargs cc "$@"
}

build_programs() {
    local name failed
    for name in rma atomics waits typed_collectives; do
        program "$name" oshcc.tagwire -std=c99
        program "$name-c11" oshcc.tagwire -std=c11 -ftrack-macro-expansion=0
        program "$name-c++" oshc++.tagwire -std=c++11 -x c++
    done
    for name in transfers collectives teams heap threads locks globals progress extensions profiling exits; do
        program "$name" oshcc.tagwire -std=c11 -O1 -fPIE -pie
    done
    program misuse oshcc.tagwire
    program globals-fixed oshcc.tagwire -fno-PIE -no-pie
    program globals-large oshcc.tagwire "-DBSS=(1 << 30)"
    program globals-malloc oshcc.tagwire -DOWN_MALLOC
    program globals-asan oshcc.tagwire -fsanitize=address
    program globals-static oshcc.tagwire -static -s
    program globals-archive with_static_library -s
    program globals-norelro with_static_library -s -Wl,-z,norelro
    program profiling-archive with_static_library -s
    program profiling-static oshcc.tagwire -static -s
    cc -shared -fPIC -Iffi/c/include ffi/c/examples/count_posts.c -o "$out/count_posts.so"
    wait
    for failed in "$out"/*.failed; do
        [[ ! -e $failed ]] || die "could not build ${failed%.*}: $(head -n 40 "${failed%.*}.log")"
    done
}
