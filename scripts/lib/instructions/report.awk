# Reads the budgets, and then lines "instructions|device PATH INTERFACE" followed by what profiles.awk or trace.awk
# printed. Prints the table, or with `json` an object for each row. Fails if a count is over its limit, or if a
# budget of one of the `runs` ("PATH/INTERFACE ...") has no count though its row starts with one of the `prefixes`.

function is_wanted(row,    starts, count, i) {
    count = split(prefixes, starts)
    for (i = 1; i <= count; i++) if (index(row, starts[i]) == 1) return 1
    return !count
}

# A row such as put/8/request is compared with put/8.
function plain(row,    parts) {
    return split(row, parts, "/") > 2 ? parts[1] "/" parts[2] : row
}

function known(key, field) {
    return (key, field) in value ? value[key, field] : "-"
}

function budget_of(path, interface, row,    budget, base) {
    budget = known(path " " interface " " row, "budget")
    if (budget !~ /^\+/) return budget
    base = known(path " " interface " " plain(row), "total")
    return base == "-" ? base : base + budget
}

function keep(fields,    names, count, i) {
    count = split(fields, names)
    for (i = 1; i <= count; i++) value[$2 " " $3 " " $4, names[i]] = $(4 + i)
}

function show(cells, verdict,    i, line) {
    for (i = 1; i <= width; i++) {
        if (!json) line = line sprintf("%" widths[i] "s ", cells[i])
        else line = line (i > 1 ? "," : "{") "\"" columns[i] "\":" (cells[i] == "-" ? "null" : i <= 3 ? "\"" cells[i] "\"" : cells[i])
    }
    print json ? line "}" : substr(line, 1, length(line) - 1) verdict
}

BEGIN {
    # The compiler's choice of registers moves a count by this much, in code that has not changed.
    SLACK = 3
    width = split("path interface row total own budget floor ucx sfence lfence mfence locked doorbells blueflame cqes", columns)
    split("-8 -9 -22 7 7 6 6 6 6 6 6 6 9 9 5", widths)
    split("direct rust,direct c,direct openshmem,portable rust,portable c,portable openshmem", budgeted, ",")
}

NR == FNR {
    for (i = 1; NF && $1 !~ /^#/ && i in budgeted; i++) {
        if ($(i + 2) == "-") continue
        if (split($(i + 2), limits, "/") > 1) value[budgeted[i] " " $1, "held"] = limits[2]
        value[budgeted[i] " " $1, "budget"] = limits[1]
        run = budgeted[i]
        sub(/ /, "/", run)
        if (index(" " runs " ", " " run " ") && is_wanted($1)) uncounted[budgeted[i] " " $1] = 1
    }
    next
}

$1 == "instructions" { keys[++rows] = $2 " " $3 " " $4; keep("total own sfence lfence mfence locked") }
$1 == "device" { keep("doorbells blueflame cqes") }

END {
    if (!json) show(columns)
    for (row = 1; row <= rows; row++) {
        key = keys[row]
        delete uncounted[key]
        split(key, cells)
        path = cells[1]; interface = cells[2]; name = cells[3]
        budget = budget_of(path, interface, name)
        value[key, "budget"] = budget
        if (interface != "floor" && interface != "ucx") {
            value[key, "floor"] = known(path " floor " plain(name), "total")
            value[key, "ucx"] = known(path " ucx " plain(name), "total")
        }
        for (i = 4; i <= width; i++) cells[i] = known(key, columns[i])
        count = value[key, path == "direct" ? "total" : "own"]
        limit = (key, "held") in value ? value[key, "held"] : budget
        is_over = limit != "-" && count + 0 > limit + SLACK
        if (is_over) faults = faults "\n  " key ": " count " is over its limit of " limit
        show(cells, is_over ? "  OVER" : budget != "-" && count + 0 > budget + 0 ? "  missed" : "")
    }
    # A row that is renamed or lost must not take its budget with it.
    for (key in uncounted) faults = faults "\n  " key ": it has a budget, but no count"
    if (!rows) faults = "\n  no row's name starts with: " prefixes
    fflush()
    if (faults) print "instructions: FAILED" faults >"/dev/stderr"
    exit faults != ""
}
