//! `cargo xtask dist`: packs this platform's release, and checks what was packed.

mod check;
mod features;
mod pack;

use anyhow::Result;

pub fn run(check: bool) -> Result<()> {
    let packages = pack::run()?;
    if check { check::run(&packages) } else { Ok(()) }
}
