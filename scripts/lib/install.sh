# shellcheck shell=bash
# Installs what is missing: Debian or Ubuntu packages, and a Rust toolchain.
# shellcheck source=scripts/lib/messages.sh
source "$(dirname "${BASH_SOURCE[0]}")/messages.sh"

# ibverbs-sys builds its own copy of rdma-core to generate bindings, hence cmake, python3 and libnl.
build_packages=(
    ca-certificates gcc libc6-dev make cmake pkg-config python3 libclang-dev
    libnl-3-dev libnl-route-3-dev libibverbs-dev ibverbs-providers
)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this step needs root, and there is no sudo"
    fi
}

# One stale third-party source fails an update, though the lists that we need have arrived.
update_package_lists() {
    as_root apt-get -qq update </dev/null >&2 || say "some package lists are out of date; going on"
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
        return
    fi
    local installed package missing=()
    # A package also counts when another provides it, as pkgconf does pkg-config.
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr -s ', ' '\n')
    for package in "$@"; do
        grep -qxF "$package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "installing ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install --no-install-recommends "${missing[@]}" </dev/null >&2 ||
        die "could not install ${missing[*]}"
}

# install_without_daemons "SERVICE..." PACKAGE...: the services that this adds are neither started
# nor enabled. Those that the machine already has stay as they are.
install_without_daemons() (
    local service added=() policy=/usr/sbin/policy-rc.d
    for service in $1; do
        [[ -e /etc/init.d/$service ]] || added+=("$service")
    done
    shift
    if ((${#added[@]} > 0)) && command -v apt-get >/dev/null && [[ ! -e $policy ]]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
    fi
    install_packages "$@"
    for service in "${added[@]}"; do
        [[ ! -e /etc/init.d/$service ]] || as_root update-rc.d "$service" disable >&2
    done
)

has_rust() {
    local needed=$1 found
    command -v cargo >/dev/null && found=$(rustc --version 2>/dev/null | cut -d' ' -f2) &&
        printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet
}

install_rustup() {
    install_packages ca-certificates curl
    say "installing rustup in ${CARGO_HOME:-$HOME/.cargo}; add its bin folder to PATH to run cargo yourself"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
        RUSTUP_INIT_SKIP_PATH_CHECK=yes sh -s -- -y --no-modify-path --default-toolchain none >&2 ||
        die "could not install rustup"
}

# Puts the workspace's rust-version, or a newer one, on PATH. A user's default toolchain stays.
install_rust() {
    local needed
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "${BASH_SOURCE[0]}")/../../Cargo.toml")
    has_rust "$needed" && return
    export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    has_rust "$needed" && return

    command -v rustup >/dev/null || install_rustup
    if ! rustup run "$needed" rustc --version &>/dev/null; then
        say "installing Rust $needed with rustup"
        rustup toolchain install "$needed" --profile minimal --no-self-update >&2 ||
            die "could not install Rust $needed; put it, or a newer one, on PATH"
    fi
    export RUSTUP_TOOLCHAIN=$needed
    has_rust "$needed" || die "an older Rust comes before rustup's $needed on PATH"
}

install_build_tools() {
    install_packages "${build_packages[@]}"
    install_rust
}

install_lint_tools() {
    install_packages shellcheck
    if ! cargo fmt --version &>/dev/null || ! cargo clippy --version &>/dev/null; then
        say "installing rustfmt and clippy"
        rustup component add rustfmt clippy >&2 || die "could not install rustfmt and clippy"
    fi
}
