# shellcheck shell=bash
# The OpenSHMEM library and commands below a prefix.
# shellcheck disable=SC2154 # scripts/test-packages sets version.

# refuses TEXT COMMAND...: the command ends with status 2, and says the text.
refuses() {
    local output status=0
    output=$("${@:2}" 2>&1) || status=$?
    [[ $status == 2 && $output == *"$1"* ]] || die "expected '$1' from ${*:2}, got status $status and: $output"
}

# builds_openshmem_with_pkg_config PREFIX LIBDIR
builds_openshmem_with_pkg_config() {
    local -x PKG_CONFIG_PATH=$1/$2/pkgconfig
    pkg-config --cflags --libs tagwire-shmem | xargs cc -o ring source/ring.c
    pkg-config --cflags --libs --static tagwire-shmem | xargs cc -o static-ring source/ring.c
    prints "a ring of 2" "$1/bin/oshrun.tagwire" -n 2 ./ring
    prints "a ring of 2" "$1/bin/oshrun.tagwire" -n 2 ./static-ring
    prints "[libtagwire-shmem.so.${version%%.*}]" readelf --dynamic ring
    [[ $(readelf --dynamic static-ring) != *libtagwire* ]] || die "static-ring needs the shared library"
}

# has_openshmem_commands PREFIX
# shellcheck disable=SC2016 # The inner shell expands these.
has_openshmem_commands() {
    local -x PATH=$1/bin:$PATH
    prints "" oshcc.tagwire -c source/ring.c
    prints "" oshcc.tagwire ring.o -o ring
    prints "" oshc++.tagwire -x c++ source/ring.c -o ring++
    prints "shmem_double_p" oshcc.tagwire -E source/ring.c
    oshcc.tagwire -v 2>/dev/null
    [[ $(oshcc.tagwire --showme -c x.c) != *-ltagwire* ]] || die "-c links"
    prints "-ltagwire-shmem" oshcc.tagwire --showme:link
    prints "other -m64 -I" env CC="other -m64" oshcc.tagwire --showme
    prints "first -I" env SHMEM_CXX=first CXX=second oshc++.tagwire --showme
    prints "" env CC="$1/bin/oshcc.tagwire" oshcc.tagwire -fsyntax-only source/ring.c
    eval "$(oshcc.tagwire --showme source/ring.c -o shown)"

    prints "a ring of 1" ./shown
    prints "a ring of 3" oshrun.tagwire -np 3 ring++
    prints "a ring of 2" oshrun.tagwire --allow-run-as-root -oversubscribe --mca spml ucx --bind-to none \
        --map-by core --host localhost:4 --np=2 ./ring
    prints "a b -n /" oshrun.tagwire -x "pes=a b" -x HOME -wdir / -n 1 sh -c 'echo "$pes $0 $PWD"' -n
    refuses "one machine" oshrun.tagwire --hostfile hosts -n 2 ./ring
    refuses "no option --nonsense" oshrun.tagwire --nonsense ./ring
    refuses "number of PEs" oshrun.tagwire -np ./ring
    refuses "lacks its value" oshrun.tagwire -np
}
