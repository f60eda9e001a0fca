# Reads the preprocessed tagwire.h, and prints a C program that passes zeros to every function.
# A tool defines tw_tool_start. Each that can fail must do so, since it gets a null pointer that it needs.

BEGIN {
    RS = ";"
    print "#include \"check.h\"\nint main(void) {"
}

!/typedef|[{}]|tw_tool_start/ && match($0, /tw_[a-z0-9_]+\(/) {
    name = substr($0, RSTART, RLENGTH - 1)
    result = substr($0, 1, RSTART - 1)
    arguments = substr($0, RSTART + RLENGTH)
    count = arguments ~ /^void\)/ ? 0 : split(arguments, parts, ",")
    call = name "("
    for (at = 1; at <= count; at++) call = call (at > 1 ? ", 0" : "0")
    # An empty set of requests is no error.
    must_fail = count && result ~ /tw_error_t/ && name !~ /^tw_requests_.*_all$/
    print must_fail ? "CHECK(" call ") != TW_OK && tw_last_error() != TW_PANICKED);" : call ");"
}

END { print "return 0;\n}" }
