# shellcheck shell=bash
# The .deb, in a root with no Rust, no /sys, no /dev/infiniband and no provider.
# shellcheck disable=SC2154 # scripts/test-packages sets root, version and full.

test_deb() {
    if ! command -v dpkg >/dev/null; then
        say "SKIPPED the .deb: this is not Debian or Ubuntu"
        return
    fi
    local package
    package=$("$root/scripts/deb" .)
    dpkg-deb --extract "$package" small
    copy_dependencies "$package" small
    cc -o small/user "$root/packaging/tests/c/user.c" -I small/usr/include small/usr/lib/*/libtagwire.so
    cc -o small/ring "$root/packaging/tests/c/ring.c" -I small/usr/include/tagwire-shmem \
        small/usr/lib/*/libtagwire-shmem.so -lm
    small/usr/bin/oshcc.tagwire "$root/packaging/tests/c/ring.c" -o ring
    prints "a ring of 2" small/usr/bin/oshrun.tagwire -np 2 ./ring
    works_in small
    $full || return 0

    install_packages debootstrap
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Created-By: Packages' >sources
    local release mirror
    # shellcheck source=/dev/null
    release=$(source /etc/os-release && echo "$VERSION_CODENAME")
    mirror=$(awk -v release="$release" '$1 == release && /debian\/$|ubuntu[a-z-]*\/$/ { print $2; exit }' sources)
    as_root unshare --mount debootstrap --variant=minbase "$release" bare "$mirror" >/dev/null
    as_root cp "$package" small/{user,ring} bare
    inside bare apt-get -qq install --no-install-recommends "/${package##*/}" >/dev/null
    prints "" inside bare dpkg --verify tagwire
    works_in bare
    prints "a ring of 2" inside bare oshrun.tagwire -np 2 /ring
    inside bare dpkg --purge tagwire
    prints "nothing left" inside bare sh -c 'find /usr -name "*tagwire*" | grep . || echo nothing left'
    as_root rm -rf --one-file-system bare
}

# Copies the shared libraries of the packages that it depends on, and so shows that none is left out.
copy_dependencies() {
    dpkg-deb --field "$1" Depends | sed 's/([^)]*)//g; s/,//g' |
        xargs apt-cache depends --recurse --installed --important | grep '^[a-z]' |
        { xargs dpkg-query --listfiles 2>/dev/null || true; } |
        grep -E '^(/usr)?/lib(64|/[^/]*-linux-[^/]*)?/[^/]*\.so\.[0-9]+$' | sort -u |
        xargs cp --dereference --parents --target-directory "$2"
}

works_in() {
    prints "$version" inside "$1" /user
    prints "a ring of 2" inside "$1" tagwire run -n 2 /ring
    prints "No RDMA devices" inside "$1" tagwire info
    prints "Only shared memory is available" inside "$1" tagwire doctor
    prints '"verified":true' inside "$1" tagwire bench put --sizes 8 --iterations 100 --json
}

# inside ROOT COMMAND...: the mounts end with the command.
inside() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    mkdir -p "$1"/{proc,dev} && { [[ -e $1/dev/null ]] || : >"$1/dev/null"; } &&
        as_root unshare --mount sh -ec 'mount --rbind /proc "$0/proc"; mount --bind /dev/null "$0/dev/null"
            exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$0" "$@"' "$@"
}
