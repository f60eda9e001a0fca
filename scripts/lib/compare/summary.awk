# Reads the lines of rounds.sh. Prints a line for each row and interface, and then the goals that
# were missed, worst first. Fails if a contender did.

BEGIN {
    interfaces = split("rust c openshmem", interface)
    # How much slower than this floor a large transfer may be.
    slack["memory"] = slack["memory:pause"] = 1.05
    slack["verbs"] = slack["perftest"] = 1.1
    slack["two-ranks"] = slack["one-thread"] = 0
    format = "%-33s %-9s %9s  %-20s %9s %6s %-11s  %-12s %9s %6s %-11s  %s\n"
}

$4 == "failed" {
    if (!(($3, $2) in has_failed)) failures = failures sprintf("  %s at %s\n", $3, $2)
    has_failed[$3, $2]
    next
}

{
    if (!($2 in entrants)) order[++rows] = $2
    if (!(($2, $3) in took_part)) entrants[$2] = entrants[$2] " " $3
    took_part[$2, $3]
    # `tagwire bench` gives the time as one thread sees it.
    time[$2, $3, $1] = $4 / ($3 == "rust" && match($2, /threads=/) ? substr($2, RSTART + RLENGTH) : 1)
    if ($1 > rounds) rounds = $1
}

# The median over the rounds of `name`'s time, divided by `base`'s if there is one. Sets `spread`.
function median(row, name, base,    round, value, count, place, sorted) {
    for (round = 1; round <= rounds; round++) {
        if (!((row, name, round) in time) || (base && !((row, base, round) in time))) continue
        value = time[row, name, round] / (base ? time[row, base, round] : 1)
        for (place = ++count; place > 1 && sorted[place - 1] > value; place--) sorted[place] = sorted[place - 1]
        sorted[place] = value
    }
    spread = short(sorted[1]) "-" short(sorted[count])
    return (sorted[int((count + 1) / 2)] + sorted[int(count / 2) + 1]) / 2
}

function short(value) {
    return sprintf(value < 10 ? "%.2f" : value < 100 ? "%.1f" : "%.0f", value)
}

# Finds the peer or the floor that does best against `ours`, and fills in `rival` for that kind.
function find_rival(row, ours, kind,    names, count, at, name, ratio) {
    rival[kind, "name"] = rival[kind, "time"] = rival[kind, "spread"] = rival[kind, "shown"] = ""
    rival[kind] = 0
    count = split(entrants[row], names)
    for (at = 1; at <= count; at++) {
        name = names[at]
        if (name ~ /^(rust|c|openshmem)$/ || (name in slack) != (kind == "floor")) continue
        ratio = median(row, name, ours)
        if (!ratio || (rival[kind] && ratio >= rival[kind])) continue
        rival[kind] = ratio
        rival[kind, "name"] = name
        rival[kind, "shown"] = short(ratio) "x"
        rival[kind, "spread"] = spread
        rival[kind, "time"] = short(median(row, name))
    }
}

# Our speed as a share of what the row's goal asks, or 0 if there is nothing to judge by. Sets `goal`.
function score(row,    part, peer, floor, floor_name, share) {
    split(row, part, "/")
    peer = rival["peer"]; floor = rival["floor"]; floor_name = rival["floor", "name"]
    if (floor_name == "one-thread") { goal = "1.8x one thread"; return floor / 1.8 }
    if (part[1] == "start-up") { goal = "10x the best peer"; return peer / 10 }
    if (floor && part[3] >= 65536) {
        goal = sprintf("within %.0f%% of the floor", 100 * slack[floor_name] - 100)
        return floor * slack[floor_name]
    }
    goal = "within 20% of the floor"
    share = floor * 1.2
    is_ping_pong = floor_name ~ /^memory/ && row ~ /^(put|put-signal|tagged-put|message)\/latency/
    if (!is_ping_pong && floor_name != "two-ranks" && peer / 2 > share) { goal = "2x the best peer"; share = peer / 2 }
    # Two contenders at one floor differ by a few percent either way.
    if (peer && peer * 1.05 < share && peer * 1.05 < 1) { goal = "not behind the best peer"; share = peer * 1.05 }
    return share
}

function report(row, ours,    share, place) {
    find_rival(row, ours, "peer")
    find_rival(row, ours, "floor")
    share = score(row)
    printf format, row, ours, short(median(row, ours)),
        rival["peer", "name"], rival["peer", "time"], rival["peer", "shown"], rival["peer", "spread"],
        rival["floor", "name"], rival["floor", "time"], rival["floor", "shown"], rival["floor", "spread"],
        !share ? "" : (share >= 1 ? "met" : "MISSED")
    judged += share > 0
    if (!share || share >= 1) return
    for (place = ++gaps; place > 1 && gap_share[place - 1] > share; place--) {
        gap_share[place] = gap_share[place - 1]
        gap[place] = gap[place - 1]
    }
    gap_share[place] = share
    gap[place] = sprintf("%6sx  %-33s %-9s  %s", short(1 / share), row, ours, goal)
}

END {
    printf format, "row", "through", "ns", "best peer", "ns", "speed", "spread",
        "floor", "ns", "speed", "spread", "goal"
    for (row = 1; row <= rows; row++)
        for (at = 1; at <= interfaces; at++)
            if ((order[row], interface[at]) in took_part) report(order[row], interface[at])
    printf "\nMedians of %d rounds. ", rounds
    print "Speed is the other's time over ours in the same round: above 1, we are faster."
    printf "%d of %d goals are met.%s\n", judged - gaps, judged, gaps ? " The others need this much more speed:\n" : ""
    for (at = 1; at <= gaps; at++) print gap[at]
    if (failures) printf "\nThese failed, so their figures are missing:\n%s", failures
    exit failures != ""
}
