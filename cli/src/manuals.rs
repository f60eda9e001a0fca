//! Man pages and shell completions, from the definitions that parse the command line.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

/// Writes them below `share`, where `man` and the shells look.
pub fn main(share: &Path) -> anyhow::Result<ExitCode> {
    let folder = |name| {
        let path = share.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        anyhow::Ok(path)
    };
    clap_mangen::generate_to(public_command(), folder("man/man1")?)?;
    for (shell, place, file) in [
        (Shell::Bash, "bash-completion/completions", "tagwire"),
        (Shell::Zsh, "zsh/site-functions", "_tagwire"),
        (Shell::Fish, "fish/vendor_completions.d", "tagwire.fish"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut public_command(), "tagwire", &mut script);
        fs::write(folder(place)?.join(file), script)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// `clap_complete` would offer the hidden subcommands too.
fn public_command() -> Command {
    let whole = crate::Cli::command();
    Command::new("tagwire")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
