# shellcheck shell=bash
# Puts files below a prefix. Each destination is relative to it.
# shellcheck disable=SC2154 # scripts/install sets root and version.

# What a Rust static library of ours needs. libgcc comes with the compiler.
system_libraries=(ibverbs pthread dl rt util m)

# Makes prefix absolute and libdir relative, and sets staged, which is where files really go.
settle_folders() {
    # The shell leaves the tilde of --prefix=~/x.
    [[ $prefix != \~ && $prefix != \~/* ]] || prefix=$HOME${prefix#\~}
    prefix=$(realpath --canonicalize-missing --no-symlinks -- "$prefix")
    libdir=$(cd / && realpath -ms --relative-to "$prefix" -- "$prefix/${libdir#"$prefix"/}")
    [[ $libdir != .. && $libdir != ../* ]] || die "--libdir must be below the prefix"
    [[ $prefix$libdir != *[:\;\$$'\n']* ]] ||
        die "search paths cannot name a folder with a colon, a semicolon, a dollar sign or a newline"
    staged=$(realpath -ms -- "${DESTDIR-}$prefix")
    (umask 022 && mkdir -p "$staged" && [[ -w $staged ]]) ||
        die "cannot write to $staged; choose another --prefix, or build first and use sudo with --no-build"
}

# place MODE FILE DESTINATION: replaces, and never rewrites, a file that a program may have mapped.
place() {
    install -D --no-target-directory --mode "$1" "$2" "$staged/$3"
}

# link_to TARGET DESTINATION
link_to() {
    mkdir -p "$(dirname "$staged/$2")"
    ln -sfT "$1" "$staged/$2"
}

# fill MODE TEMPLATE DESTINATION [NAME=VALUE...]: places a file of packaging/ with each @NAME@ replaced.
fill() {
    local text pair
    text=$(<"$root/packaging/$2")
    for pair in "${@:4}" "VERSION=$version" "MAJOR=${version%%.*}" "LIBDIR=$libdir" "PREFIX=$prefix" \
        "SYSTEM_LIBRARIES=${system_libraries[*]}" \
        "LIBDIR_TO_PREFIX=$(realpath -ms --relative-to "$prefix/$libdir" "$prefix")"; do
        text=${text//"@${pair%%=*}@"/"${pair#*=}"}
    done
    place "$1" <(printf '%s\n' "$text") "$3"
}

# place_library NAME SHARED STATIC: SHARED has the soname libNAME.so.MAJOR.
place_library() {
    local file=lib$1 soname=lib$1.so.${version%%.*}
    place 644 "$2" "$libdir/$file.so.$version"
    link_to "$file.so.$version" "$libdir/$soname"
    link_to "$soname" "$libdir/$file.so"
    place 644 "$3" "$libdir/$file.a"
    link_to "../../$file.a" "$libdir/tagwire/static/$file.a"
}

# place_pkg_config NAME DESCRIPTION [CFLAGS [LIBS]]
place_pkg_config() {
    # shellcheck disable=SC2016 # pkg-config expands it.
    local run_path=' -Wl,-rpath,${libdir}'
    # The loader searches /usr unaided, and -Wl would split the path at a comma.
    [[ $prefix != /usr && $prefix$libdir != *,* ]] || run_path=
    local values=("NAME=$1" "DESCRIPTION=$2" "CFLAGS=${3:+ $3}" "LIBS=${4:+ $4}" "RUN_PATH=$run_path"
        "PREFIX=$(escape_for_pkg_config "$prefix")" "LIBDIR=$(escape_for_pkg_config "$libdir")"
        "SYSTEM_LIBRARIES=${system_libraries[*]/#/-l}")
    fill 644 pkgconfig/library.pc.in "$libdir/pkgconfig/$1.pc" "${values[@]}"
    fill 644 pkgconfig/link.pc.in "$libdir/pkgconfig/$1-link.pc" "${values[@]}"
}

escape_for_pkg_config() {
    printf '%s\n' "$1" | sed "s/[[:space:]\"'#\\]/\\\\&/g"
}
