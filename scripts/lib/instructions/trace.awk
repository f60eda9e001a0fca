# Reads a program's lines "ROW COUNT PID START END", and then the model's trace of that run, with traps.
# Prints for one operation of each row:
#
#   ROW DOORBELLS BLUEFLAME-BYTES CQES
#
# With `has_both_ends`, one process is sender and receiver. Then only a sender's CQEs count, and a receiver has no line.

NR == FNR { name[++rows] = $1; operations[rows] = $2; pid = $3; start[rows] = $4; end[rows] = $5; next }
FNR == 1 { row = 1 }
$2 != pid || has_both_ends && $4 == "cqe" && $5 != "opcode=0" { next }

{
    while (row < rows && $1 > end[row]) row++
    if ($1 >= start[row] && $1 <= end[row]) seen[row, $4]++
}

END {
    for (row = 1; row <= rows; row++) {
        if (has_both_ends && name[row] ~ /^receive-/) continue
        printf "%s %.2f %.1f %.2f\n", name[row], seen[row, "doorbell"] / operations[row],
            64 * seen[row, "blueflame"] / operations[row], seen[row, "cqe"] / operations[row]
    }
}
