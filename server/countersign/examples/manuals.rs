//! Writes the man pages and shell completions into a `share` folder. `cargo xtask dist` runs it.

use std::fs;
use std::io;
use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use countersign::cli::Arguments;

#[derive(Parser)]
struct Options {
    share: PathBuf,
}

fn main() -> io::Result<()> {
    let Options { share } = Options::parse();
    let folder = |name: &str| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    clap_mangen::generate_to(Arguments::command(), folder("man/man1")?)?;
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Fish, "fish/vendor_completions.d"),
        (Shell::Zsh, "zsh/site-functions"),
    ] {
        clap_complete::generate_to(shell, &mut Arguments::command(), "countersign", folder(name)?)?;
    }
    Ok(())
}
