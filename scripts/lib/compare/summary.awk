# Reads the lines of `rounds`, and prints a row for each contest.

# Keeps each series in ascending order.
function record(series, value,    place) {
    for (place = ++count[series]; place > 1 && sorted[series, place - 1] > value; place--)
        sorted[series, place] = sorted[series, place - 1]
    sorted[series, place] = value
}

function median(series,    n) {
    n = count[series]
    return (sorted[series, int((n + 1) / 2)] + sorted[series, int(n / 2) + 1]) / 2
}

{
    contest = sprintf("%-19s %-7s %8s  %-22s", $1, $2, $3, $4)
    if (!((contest, "ratio") in count)) order[++contests] = contest
    record(contest SUBSEP "ours", $5 + 0)
    record(contest SUBSEP "theirs", $6 + 0)
    record(contest SUBSEP "ratio", $6 / $5)
}

END {
    printf "%-19s %-7s %8s  %-22s %11s %11s %6s  %s\n",
        "op", "mode", "bytes", "peer", "tagwire ns", "peer ns", "speed", "spread"
    for (row = 1; row <= contests; row++) {
        contest = order[row]
        ratios = contest SUBSEP "ratio"
        printf "%s %11.2f %11.2f %5.2fx  %.2f to %.2f\n", contest,
            median(contest SUBSEP "ours"), median(contest SUBSEP "theirs"),
            median(ratios), sorted[ratios, 1], sorted[ratios, count[ratios]]
    }
    printf "\nMedians of %d rounds. Speed is the peer's time over ours in the same round.\n", count[ratios]
}
