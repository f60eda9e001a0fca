fn main() {
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-changed=src/routines.c");
    cc::Build::new()
        .file("src/routines.c")
        .include("include")
        .std("gnu11")
        .opt_level(3)
        // Sums and products of signed integers wrap.
        .flag("-fwrapv")
        .compile("routines");
}
