# shellcheck shell=bash
# Scripts talk on stderr: stdout belongs to the command that they run.

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script, and exits with the given status.
usage() {
    sed -n '1d; /^#/!q; s/^# \?//p' "$0" >&2
    exit "$1"
}
