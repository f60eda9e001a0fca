# Reads one uncompressed callgrind profile, labelled "OP COUNT", and prints "OP OWN TOTAL" per
# operation. Own instructions are those of the executable named by the variable `program`, and of
# our libraries.

/^desc: Trigger: Client Request: / { op = $(NF - 1); operations = $NF }
/^ob=/ { is_own = $0 ~ ("/(" program "|libtagwire[^/]*)$") }
/^totals: / { stated = $2 }

# The line after a call holds the callee's inclusive cost, which has its own lines too.
/^calls=/ { getline; next }

/^[0-9]/ {
    total += $NF
    if (is_own) own += $NF
}

END {
    if (!operations || !own || total != stated) {
        print "cannot make sense of " FILENAME >"/dev/stderr"
        exit 1
    }
    printf "%s %.1f %.1f\n", op, own / operations, total / operations
}
