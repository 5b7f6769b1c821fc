//! `sbt-mcp setup`: puts our entry in a host's file, and tells the user what changed and what comes next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;

use super::{
    config::{HostFile, disk},
    entry::{Entry, NAME},
    host::Host,
    inspect::inspect_site,
    machine::Machine,
    site::Site,
};

const INSTRUCTIONS: &str = "\
## Building and testing
Run sbt commands with the `sbt` MCP tool, not in a shell: it uses the running sbt server and is much faster.
Trust its `status`, and read `problems` first. To see more output use `sbt_output`; do not run the command again.
In a git worktree, pass that worktree as `directory`.";

/// Edits the host's file, or with `print_only` leaves it unread. Returns all the text to show.
pub fn setup(host: Host, setup: &Setup, print_only: bool) -> Result<String> {
    setup_site(&Site::new(host, &setup.root, &Machine::current()?), &setup.server_args, print_only)
}

/// The hosts that are on this machine, and the names of the rest.
pub fn list() -> Result<String> {
    let machine = Machine::current()?;
    let (found, others): (Vec<Host>, Vec<Host>) =
        Host::value_variants().iter().partition(|host| machine.has(host.profile()));
    let mut lines =
        vec![if found.is_empty() { "Found no host on this machine." } else { "Found on this machine:" }.to_owned()];
    lines.extend(found.iter().map(|host| format!("  {:16}sbt-mcp setup {host} --autostart", host.profile().title)));
    if !others.is_empty() {
        let names: Vec<_> = others.iter().map(Host::to_string).collect();
        lines.push(format!("`sbt-mcp setup HOST` also knows {}.", names.join(", ")));
    }
    Ok(lines.join("\n"))
}

pub struct Setup {
    /// The build's root, with no link in its path.
    pub root: PathBuf,
    /// Flags for the server, such as `--autostart`. Never `--directory`, which depends on the host.
    pub server_args: Vec<String>,
}

pub fn setup_site(site: &Site, server_args: &[String], print_only: bool) -> Result<String> {
    ensure!(site.root.to_str().is_some(), "a host's file cannot name {}: it is not UTF-8", site.root.display());
    let act = if print_only { show } else { install };
    let (entry, outcome) = act(site, server_args).map_err(|error| {
        let advice = format!("`sbt-mcp setup {} --print` shows the entry, to add by hand.", site.host);
        anyhow!("{} was left alone: {error}\n{advice}", site.file.display())
    })?;
    let mut paragraphs = vec![outcome];
    if let Some(copy) = site.machine.lasting_copy()
        && site.expand(&entry.command).as_ref() == Some(&copy)
    {
        if !print_only {
            disk::save(&copy, fs::read(&site.machine.this_program)?, 0o755)
                .with_context(|| format!("cannot copy sbt-mcp to {}", copy.display()))?;
        }
        let verb = if print_only { "Without --print, setup copies" } else { "Copied" };
        paragraphs.push(format!("{verb} sbt-mcp to {}, since npm's cache may be cleared.", copy.display()));
    }
    if !print_only && let Some(fault) = inspect_site(site).and_then(|finding| finding.fault) {
        paragraphs.push(format!("Warning: {}. {}", fault.what, fault.fix));
    }
    if !site.is_user_wide
        && let Some(path) = entry.words().iter().find(|word| Path::new(word).is_absolute())
    {
        paragraphs.push(format!("Before you commit the file: {path} may not exist on other machines."));
    }
    let place = site.profile.instructions_file.unwrap_or("instructions");
    paragraphs.push(format!("Optional lines for the project's {place}:\n\n{INSTRUCTIONS}"));
    paragraphs.push(next_steps(site, &entry));
    Ok(paragraphs.join("\n\n"))
}

fn show<'a>(site: &'a Site, server_args: &[String]) -> Result<(Entry<'a>, String)> {
    let mut entry = Entry::blank(site);
    entry.update(server_args);
    let text = HostFile::parse("", site.profile.format, site.profile.servers_key)?.with_server(NAME, &entry.fields)?;
    Ok((entry, format!("Add this to {}:\n\n{}", site.file.display(), text.trim())))
}

fn install<'a>(site: &'a Site, server_args: &[String]) -> Result<(Entry<'a>, String)> {
    let file = site.load(&site.file)?;
    let before = Entry::find(site, &file)?;
    ensure!(
        before.is_some() || file.content[site.profile.servers_key].get(NAME).is_none(),
        file.fault(&[NAME], "there is a server `sbt` whose command is not sbt-mcp; rename or remove it")
    );
    let mut entry = before.clone().unwrap_or(Entry::blank(site));
    entry.update(server_args);
    if before.as_ref().is_none_or(|before| before.fields != entry.fields) {
        // A user's own file may hold SBT_OPTS, and that may hold a password.
        let mode = if site.is_user_wide { 0o600 } else { 0o666 };
        disk::save(&site.file, file.with_server(&entry.name, &entry.fields)?, mode)?;
    }
    let outcome = describe_change(site, before, &entry);
    Ok((entry, outcome))
}

/// Names the other keys without their values, which may be secret.
fn describe_change(site: &Site, before: Option<Entry>, after: &Entry) -> String {
    let server = format!("server `{}` in {}", after.name, site.file.display());
    let now = after.words().join(" ");
    let Some(before) = before else { return format!("Added the {server}:\n  {now}") };
    let changed = after.fields.as_object().into_iter().flatten().filter(|(key, value)| before.fields[key] != **value);
    let keys = changed.map(|(key, _)| format!("`{key}`")).collect::<Vec<_>>().join(", ");
    if keys.is_empty() {
        return format!("The {server} needs no change:\n  {now}");
    }
    format!("Changed {keys} of the {server}:\n  was: {}\n  now: {now}", before.words().join(" "))
}

fn next_steps(site: &Site, entry: &Entry) -> String {
    let root = site.root.display();
    let mut text = String::new();
    if let Some(file) = site.profile.project_file {
        text += &format!("The file applies to {}. `sbt-mcp doctor` checks it.\n", site.workspace.display());
        if site.workspace != site.root {
            text += &format!("For a file in {root} itself, create an empty {file} there and run setup again.\n");
        }
    }
    if !entry.autostarts() {
        text += &format!("Keep `sbt` running in {root}, or run setup again with --autostart.\n");
    }
    text += &format!("Next: {}", site.profile.next_step);
    if let Some(command_line) = site.profile.headless {
        text += &format!("\nHeadless: {}", command_line.replacen(NAME, &entry.name, 1));
    }
    text
}

#[cfg(test)]
mod tests;
