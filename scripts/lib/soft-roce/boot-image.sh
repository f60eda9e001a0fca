# shellcheck shell=bash
# Makes a guest's kernel and initial RAM disk from the distribution's packages, which are unpacked
# into a cache and never installed.
# shellcheck disable=SC2154 # scripts/soft-roce sets lib and scratch.

guest_modules=(virtio_pci virtio_net 9pnet_virtio 9p overlay dummy sch_netem sch_tbf rdma_rxe rdma_ucm)

default_kernel_package() {
    if grep -qE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then
        echo linux-image-generic
    else
        echo linux-image-amd64
    fi
}

# Prints a package and those behind it that hold the kernel and its modules. Debian has them in
# one package; Ubuntu in linux-image, linux-modules and linux-modules-extra.
kernel_packages() {
    local dependency
    echo "$1"
    for dependency in $(LC_ALL=C apt-cache depends "$1" |
        awk '$1 ~ /^\|?Depends:/ && $2 ~ /^linux-(image|binary|modules)-/ { print $2 }'); do
        # Ubuntu's module packages depend on the image in turn, so they are not followed.
        if [[ $dependency == linux-image-* ]]; then kernel_packages "$dependency"; else echo "$dependency"; fi
    done
}

download_packages() {
    kernel_packages "$1" | sort -u |
        xargs apt-get -qq -o APT::Sandbox::User=root download busybox-static >&2
}

# Copies the modules, unpacked and numbered in the order in which they must be loaded.
copy_modules() {
    local tree=$1 destination=$2 release modules module order=100
    [[ -e $tree/lib/modules ]] || { mkdir -p "$tree/lib" && ln -s ../usr/lib/modules "$tree/lib/"; }
    release=$(ls "$tree/lib/modules/")
    depmod -b "$tree" "$release"
    local resolve=(modprobe --config /dev/null -d "$tree" -S "$release" --show-depends -a)
    # Older kernels' rxe asks for crc32_generic at run time; newer ones have no such module.
    modules=$("${resolve[@]}" --quiet crc32_generic || true; "${resolve[@]}" "${guest_modules[@]}") ||
        die "kernel $release lacks a module that the guest needs"
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' <<<"$modules" | while read -r module; do
        order=$((order + 1))
        case $module in
            *.zst) zstd -dcq "$module" ;;
            *) xz -dcf "$module" ;;
        esac >"$destination/$order-$(basename "${module%.ko*}").ko"
    done
}

build_boot_image() (
    local package=$1 image=$2 archive kernel
    PATH=$PATH:/usr/sbin:/sbin
    mkdir -p "$scratch"/build/{tree,initrd/bin,initrd/modules}
    cd "$scratch/build" || exit
    if ! download_packages "$package" 2>/dev/null; then
        update_package_lists
        download_packages "$package" || die "could not download $package; see SOFT_ROCE_KERNEL"
    fi
    for archive in ./*.deb; do dpkg-deb --extract "$archive" tree; done
    kernel=$(find tree -type f -name 'vmlinuz*' -print -quit)
    [[ $kernel ]] || die "$package holds no kernel; see SOFT_ROCE_KERNEL"

    copy_modules tree initrd/modules
    cp "$(find tree -type f -path '*/bin/busybox' -print -quit)" initrd/bin/
    install -m 755 "$lib/soft-roce/init" initrd/init
    cp "$kernel" "$image/vmlinuz"
    (cd initrd && find . | cpio --create --format newc --quiet) >"$image/initrd.new"
    mv "$image/initrd.new" "$image/initrd"
    rm -rf "$scratch/build"
)

# Sets boot_image to a folder that holds vmlinuz and initrd.
prepare_boot_image() {
    local package=${SOFT_ROCE_KERNEL:-$(default_kernel_package)} recipe lock
    recipe=$(cat "$lib"/soft-roce/{boot-image.sh,init} | cksum | cut -d' ' -f1)
    boot_image=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/tagwire/soft-roce/$package-$recipe")
    mkdir -p "$boot_image"
    exec {lock}<"$boot_image"
    flock "$lock"
    if [[ ! -f $boot_image/initrd ]]; then
        command -v apt-get >/dev/null || die "guests need a Debian or Ubuntu host; see scripts/rxe-host"
        say "downloading $package and busybox-static to make a boot image in $boot_image"
        build_boot_image "$package" "$boot_image"
    fi
    exec {lock}<&-
}
