# shellcheck shell=bash
# cargo install, cargo package, and a crate that depends on the packaged engine.
# shellcheck disable=SC2154 # scripts/test-packages sets root, target, version and full.

test_cargo() {
    install_packages git
    commit_a_copy repository
    local -x CARGO_TARGET_DIR=$PWD/target
    local packaging=() crate quick=()
    if ! $full; then
        # Reuses the dependencies' builds, leaves the checkout's programs alone, and does not optimise ours.
        local -x CARGO_BUILD_BUILD_DIR=$target
        for crate in tagwire tagwire-cli tagwire-microbench; do
            quick+=(--config "profile.release.package.$crate.opt-level=0")
        done
        # Verifying would build all the dependencies again. The crate below builds the engine's package.
        packaging=(--no-verify)
    fi

    cargo install "${quick[@]}" --locked --git "file://$PWD/repository" --root installed tagwire-cli
    prints "verified" installed/bin/tagwire doctor

    (cd repository && cargo package --quiet --locked --workspace "${packaging[@]}")
    for crate in tagwire{,-c,-cli,-microbench}; do
        tar -tf "target/package/$crate-$version.crate" "$crate-$version"/{README.md,LICENSE-{MIT,APACHE}} >/dev/null
    done

    mkdir engine user
    tar -xf "target/package/tagwire-$version.crate" --touch --strip-components 1 -C engine
    cp "$root/packaging/tests/user.toml" user/Cargo.toml
    $full || cp engine/Cargo.lock user
    (cd user && cargo build --release "${quick[@]:0:2}")
    prints "rank 1 got: hello from rank 0" installed/bin/tagwire run -n 2 target/release/user
    if $full; then (cd engine && cargo test --release --lib the_manual); fi
}

# The working tree as it is, whether or not it is committed, or in a repository at all.
commit_a_copy() {
    mkdir "$1"
    tar -c -C "$root" --exclude .git --exclude ./target --exclude-caches-all . | tar -x --no-same-owner -C "$1"
    local git=(env GIT_CONFIG_GLOBAL=/dev/null git -C "$1" -c user.name=test -c user.email=test@localhost)
    "${git[@]}" init --quiet --initial-branch main
    "${git[@]}" add --all
    "${git[@]}" commit --quiet --message "A copy of the working tree"
}
