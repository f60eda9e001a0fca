//! Gives the shared library the name that it is installed under, and keeps it loaded.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtagwire.so.0");
    // The launcher's connection, exit handlers and detached threads must outlast a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
