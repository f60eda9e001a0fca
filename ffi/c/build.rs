//! Gives the shared library the name that it is installed under.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtagwire.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
