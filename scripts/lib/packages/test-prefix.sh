# shellcheck shell=bash
# scripts/install, and programs built on what it installs.
# shellcheck disable=SC2154 # scripts/test-packages sets root and version.

test_prefix() {
    install_packages binutils g++ man-db zsh fish
    cp -r "$root/packaging/tests/c" source
    "$root/scripts/install" --prefix "a prefix"
    # Over the first, and with a program of it running.
    "a prefix/bin/tagwire" run -n 1 "$root/scripts/install" --no-build "--prefix=./a prefix/"
    prints "verified" "a prefix/bin/tagwire" doctor
    builds_with_pkg_config "$PWD/a prefix/lib"
    builds_openshmem_with_pkg_config "$PWD/a prefix" lib
    has_manuals "$PWD/a prefix/share"

    DESTDIR=stage "$root/scripts/install" --no-build --prefix "$PWD/final" --libdir lib/deep
    [[ ! -e final ]] || die "DESTDIR was ignored"
    mv "stage$PWD/final" final
    builds_with_pkg_config "$PWD/final/lib/deep"
    final/bin/oshcc.tagwire source/ring.c -o ring
    prints "a ring of 1" ./ring

    mv "a prefix" "moved prefix"
    cmake -S source -B build -DCMAKE_PREFIX_PATH="$PWD/moved prefix" -DWANTED="$version" >/dev/null
    cmake --build build >/dev/null
    both_run build
    has_openshmem_commands "$PWD/moved prefix"
}

builds_with_pkg_config() {
    local -x PKG_CONFIG_PATH=$1/pkgconfig
    prints "$version" pkg-config --modversion tagwire
    # xargs undoes the escapes, as the shell does in a Makefile.
    pkg-config --cflags --libs tagwire | xargs cc -o shared source/user.c
    pkg-config --cflags --libs --static tagwire | xargs cc -o static source/user.c
    both_run .
}

both_run() {
    prints "$version" "$1/shared"
    prints "$version" "$1/static"
    prints "[libtagwire.so.${version%%.*}]" readelf --dynamic "$1/shared"
    [[ $(readelf --dynamic "$1/static") != *libtagwire.so* ]] || die "$1/static needs the shared library"
}

# shellcheck disable=SC2016 # The inner shells expand these.
has_manuals() {
    prints "tagwire-doctor.1" man --manpath "$1/man" --where tagwire-doctor
    prints "transport" cat "$1/man/man1/tagwire-doctor.1"
    prints "doctor" bash -c 'source "$0"; COMP_WORDS=(tagwire do) COMP_CWORD=1
        _tagwire tagwire do tagwire; echo "${COMPREPLY[@]}"' "$1/bash-completion/completions/tagwire"
    prints "verbs" fish --no-config -c 'source $argv; complete -C "tagwire doctor --transport "' \
        "$1/fish/vendor_completions.d/tagwire.fish"
    prints "" zsh -n "$1/zsh/site-functions/_tagwire"
    ! grep -rl 'doctor.\?-rank' "$1"/{man,bash-completion,fish,zsh} || die "these show a hidden subcommand"
}
