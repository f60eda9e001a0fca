# Reads uncompressed callgrind profiles, each labelled "ROW COUNT", and prints for one operation of each:
#
#   ROW TOTAL OWN SFENCE LFENCE MFENCE LOCKED
#
# Own instructions are those of the executable, which is named "program", and of our libraries.
# Each object's barriers are kept in the folder `cache`, since disassembling takes longer than counting.

function load_barriers(    command, line, words) {
    loaded[object] = 1
    command = "'" lib "/barriers' '" object "' '" cache "'"
    while ((command | getline line) > 0) {
        split(line, words)
        barrier[object, words[1]] = words[2]
    }
    if (close(command)) fail("cannot find the barriers in " object)
}

function fail(why) {
    print why >"/dev/stderr"
    exit 1
}

FNR == 1 { split("", count) }
/^desc: Trigger: Client Request: / { row = $(NF - 1); operations = $NF }
/^ob=/ {
    object = substr($0, 4)
    is_own = object ~ /\/(program|libtagwire[^\/]*)$/
}

# The line after a call holds the callee's inclusive cost, which has its own lines too.
/^calls=/ { getline; next }

/^0x/ && NF > 2 {
    if (!(object in loaded)) load_barriers()
    count["total"] += $3
    if (is_own) count["own"] += $3
    if ((object, $1) in barrier) count[barrier[object, $1]] += $3
}

/^totals: / {
    if (!operations || !count["own"] || count["total"] != $2) fail("cannot make sense of " FILENAME)
    printf "%s %.1f %.1f %.2f %.2f %.2f %.2f\n", row, count["total"] / operations, count["own"] / operations,
        count["sfence"] / operations, count["lfence"] / operations, count["mfence"] / operations,
        count["locked"] / operations
}
