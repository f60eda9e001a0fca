//! Prints `tagwire.h`, made from the sources under the current folder.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let mut config = cbindgen::Config::from_file("ffi/c/header/cbindgen.toml")?;
    config.after_includes = Some(std::fs::read_to_string("ffi/c/header/preamble.h")?);
    let sources = cbindgen::Builder::new().with_src("engine/src/abi/mod.rs");
    sources.with_src("ffi/c/src/lib.rs").with_config(config).generate()?.write(std::io::stdout());
    Ok(())
}
