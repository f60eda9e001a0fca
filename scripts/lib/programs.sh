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
