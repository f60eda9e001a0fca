# shellcheck shell=bash
# Builds the programs that a measurement runs.
# shellcheck source=scripts/lib/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/install.sh"

# build_copies FOLDER PROGRAM...: makes a default release build, and copies the programs to the
# folder, so that another build cannot change them under a running guest.
build_copies() {
    local folder=$1
    shift
    install_build_tools
    (
        cd "$(dirname "${BASH_SOURCE[0]}")/../.." &&
            cargo build --quiet --release "${@/#/--bin=}" >&2 &&
            cd "${CARGO_TARGET_DIR:-target}/release" &&
            cp "$@" "$folder"
    )
}

# build_c_operations FOLDER: builds ffi/c/bench/operations.c there, beside a copy of the library.
build_c_operations() {
    install_build_tools
    install_packages valgrind
    (
        cd "$(dirname "${BASH_SOURCE[0]}")/../.." &&
            cargo build --quiet --release --workspace --lib >&2 &&
            cp "${CARGO_TARGET_DIR:-target}/release/libtagwire_c.so" "$1/libtagwire.so.0" &&
            cc -std=c99 -O2 -Wall -Wextra -Werror -Iffi/c/include ffi/c/bench/operations.c \
                "$1/libtagwire.so.0" -Wl,-rpath,"$1" -o "$1/operations"
    )
}

# build_on_openshmem FOLDER SOURCE NAME: installs to FOLDER/prefix, and builds FOLDER/NAME on that.
build_on_openshmem() {
    "$(dirname "${BASH_SOURCE[0]}")/../install" --prefix "$1/prefix" >&2
    "$1/prefix/bin/oshcc.tagwire" -O2 -Wall -Wextra -Werror "$2" -o "$1/$3"
}
