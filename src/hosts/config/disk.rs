//! Reads a settings file within a size limit, and replaces a file atomically.

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Error, Result, anyhow, ensure};

/// Claude Code keeps history in its user-wide file, which grows to megabytes.
const SIZE_LIMIT: u64 = 16 << 20;

/// A missing file is an empty one.
pub fn read(file: &Path) -> Result<String> {
    if !file.try_exists()? {
        return Ok(String::new());
    }
    ensure!(file.is_file(), "it is not a regular file");
    ensure!(file.metadata()?.len() <= SIZE_LIMIT, "it is larger than {SIZE_LIMIT} bytes");
    String::from_utf8(fs::read(file)?)
        .map_err(|error| fault_after(&error.as_bytes()[..error.utf8_error().valid_up_to()], "the text is not UTF-8"))
}

/// Keeps the file's permissions. A new file gets `new_mode`, less the umask.
pub fn save(file: &Path, content: impl AsRef<[u8]>, new_mode: u32) -> Result<()> {
    // This fails on a loop of links, so following them comes to an end.
    let exists = file.try_exists()?;
    if let Ok(target) = fs::read_link(file) {
        return save(&file.with_file_name(target), content, new_mode);
    }
    let folder = file.parent().context("it is not a regular file")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(new_mode)).tempfile_in(folder)?;
    if exists {
        let permissions = file.metadata()?.permissions();
        // A rename would replace even a file that the user has protected.
        ensure!(!permissions.readonly(), "it is read-only");
        fs::set_permissions(&draft, permissions)?;
    }
    draft.write_all(content.as_ref())?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

/// An error that names its line, given the file's text up to the fault.
pub fn fault_after(text_before: impl AsRef<[u8]>, what: &str) -> Error {
    anyhow!("line {}: {what}", text_before.as_ref().split(|&byte| byte == b'\n').count())
}
