//! Doctor's check of the hosts' files: would each host start sbt-mcp, and for this build?

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::{
    config::disk,
    entry::{Entry, Target},
    host::Host,
    machine::{Machine, PROGRAM},
    site::Site,
    trust::lacks_trust,
};

#[derive(Debug)]
pub struct Finding {
    pub host: Host,
    pub file: PathBuf,
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub struct Fault {
    pub what: String,
    pub fix: String,
    pub is_fatal: bool,
}

/// One finding for each file that has an entry for sbt-mcp or cannot be read.
pub fn inspect(root: &Path) -> Vec<Finding> {
    Machine::current().map(|machine| inspect_hosts(root, &machine)).unwrap_or_default()
}

fn inspect_hosts(root: &Path, machine: &Machine) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for &host in Host::value_variants() {
        let site = Site::new(host, root, machine);
        let is_installed = machine.has(site.profile);
        // Two hosts share `.mcp.json`. One that is not installed adds nothing to the other's finding.
        if (is_installed || findings.iter().all(|other| other.file != site.file))
            && let Some(mut finding) = inspect_site(&site)
        {
            if is_installed && finding.fault.is_none() {
                finding.fault = trust_fault(&site);
            }
            findings.push(finding);
        }
        let user_wide = site.user_wide();
        if user_wide.file != site.file
            && let Some(mut finding) = inspect_site(&user_wide)
        {
            // A project's entry takes the place of this one.
            finding.fault = finding.fault.map(|fault| Fault { is_fatal: false, ..fault });
            findings.push(finding);
        }
    }
    findings
}

pub fn inspect_site(site: &Site) -> Option<Finding> {
    let loaded = site.load(&site.file).and_then(|file| Ok((Entry::find(site, &file)?, file.rejected_syntax())));
    let fault = match loaded {
        Ok((None, _)) => return None,
        Ok((Some(entry), _)) if belongs_to_another_project(site, &entry) => return None,
        Ok((_, Some(error))) => fatal(format!("{error} by {}", site.profile.title), "Remove them from the file."),
        Ok((Some(entry), None)) => entry_fault(site, &entry),
        Err(error) => {
            // A file that does not name us keeps no call from working.
            let is_fatal = disk::read(&site.file).is_ok_and(|text| text.contains(PROGRAM));
            Some(Fault { what: error.to_string(), fix: "Correct the file.".into(), is_fatal })
        }
    };
    Some(Finding { host: site.host, file: site.file.clone(), fault })
}

/// A file that all projects share can be aimed at only one, which is no fault of the others.
fn belongs_to_another_project(site: &Site, entry: &Entry) -> bool {
    site.is_user_wide && matches!(entry.target(), Target::Elsewhere(folder) if folder.is_dir())
}

fn trust_fault(site: &Site) -> Option<Fault> {
    let title = site.profile.title;
    let (what, fix) = match lacks_trust(site) {
        Ok(false) => return None,
        Ok(true) => (
            format!("{title} will ignore this file until you trust {}", site.workspace.display()),
            site.profile.next_step,
        ),
        Err(fault) => (format!("cannot tell whether {title} trusts the folder: {fault}"), "Correct that file."),
    };
    Some(Fault { what, fix: fix.into(), is_fatal: false })
}

fn entry_fault(site: &Site, entry: &Entry) -> Option<Fault> {
    let title = site.profile.title;
    if entry.is_switched_off() {
        let fix = format!("Enable it in {title}, or in the file.");
        return fatal(format!("the server `{}` is switched off", entry.name), &fix);
    }
    let what = match entry.target() {
        _ if !entry.command_is_found() => format!("{title} will not find the command `{}`", entry.command),
        Target::ThisBuild => return None,
        Target::Unset => format!("{title} may start servers in any folder, and no --directory gives the build's path"),
        Target::Elsewhere(folder) => {
            let why = if folder.is_dir() { "not to this build" } else { "which is missing" };
            format!("calls go to {}, {why}", folder.display())
        }
    };
    fatal(what, &format!("Run `sbt-mcp setup {}` in {}.", site.host, site.root.display()))
}

fn fatal(what: String, fix: &str) -> Option<Fault> {
    Some(Fault { what, fix: fix.into(), is_fatal: true })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosts::fixture::World;

    fn fault(host: Host, text: &str) -> Option<String> {
        let world = World::new();
        world.write(host, text);
        let finding = inspect_site(&world.site(host)).expect("a finding");
        finding.fault.map(|fault| world.shorten(&fault.what))
    }

    fn entry_fault(host: Host, entry: &str) -> Option<String> {
        fault(host, &format!(r#"{{"{}": {{"sbt": {entry}}}}}"#, host.profile().servers_key))
    }

    #[test]
    fn what_setup_writes_has_no_fault() {
        for world in [World::new(), World::with_build_in("services/api"), World::new().without_path()] {
            for &host in Host::value_variants() {
                assert_eq!(inspect_site(&world.site(host)).is_some(), host == Host::Copilot);
                world.setup(host, &["--autostart"]).unwrap();
                let finding = inspect_site(&world.site(host)).unwrap();
                assert!(finding.fault.is_none(), "{finding:?}");
            }
        }
    }

    #[test]
    fn user_wide_files_are_read_and_missing_trust_is_a_warning() {
        let world = World::new();
        world.setup(Host::ClaudeCode, &[]).unwrap();
        world.setup(Host::Codex, &[]).unwrap();
        world.write_in_home(".codex/config.toml", "mcp_servers.sbt.command = '/gone/sbt-mcp'");
        world.write_in_home(
            ".claude.json",
            r#"{"projects": {"~/shop": {"mcpServers": {"s": {"command": "sbt-mcp"}}}}}"#,
        );
        world.write_in_home(".config/opencode/opencode.jsonc", r#"{"mcp": {"sbt": {"command": ["sbt-mcp"]}}}"#);
        let describe = |Finding { file, fault, .. }| {
            assert!(fault.as_ref().is_none_or(|fault| !fault.is_fatal));
            world.shorten(&format!("{}: {}", file.display(), fault.map_or("ok".into(), |fault| fault.what)))
        };
        assert_eq!(
            inspect_hosts(&world.root, &world.machine).into_iter().map(describe).collect::<Vec<_>>(),
            [
                "~/shop/.mcp.json: ok",
                "~/.claude.json: ok",
                "~/shop/.codex/config.toml: Codex will ignore this file until you trust ~/shop",
                "~/.codex/config.toml: Codex will not find the command `/gone/sbt-mcp`",
                "~/.config/opencode/opencode.jsonc: ok",
            ]
        );
    }

    #[test]
    fn other_servers_are_not_our_business() {
        let world = World::new();
        world.write(Host::ClaudeCode, r#"{"mcpServers": {"sbt": {"command": "gone", "args": 3}}}"#);
        assert!(inspect_site(&world.site(Host::ClaudeCode)).is_none());
    }

    #[test]
    fn a_command_that_the_host_cannot_find_is_named() {
        let moved = entry_fault(Host::Zed, r#"{"command": "/gone/sbt-mcp"}"#);
        assert_eq!(moved.unwrap(), "Zed will not find the command `/gone/sbt-mcp`");
        let needs_the_shells_path = entry_fault(Host::ClaudeDesktop, r#"{"command": "sbt-mcp"}"#);
        assert_eq!(needs_the_shells_path.unwrap(), "Claude Desktop will not find the command `sbt-mcp`");
    }

    #[test]
    fn a_missing_or_wrong_directory_is_named() {
        let with_args = |host, args| entry_fault(host, &format!(r#"{{"command": "sbt-mcp", "args": {args}}}"#));
        assert!(with_args(Host::Cursor, "[]").unwrap().contains("no --directory"));
        assert!(with_args(Host::Cursor, r#"["--directory", "."]"#).unwrap().contains("no --directory"));
        assert_eq!(with_args(Host::Zed, r#"["--directory=.."]"#).unwrap(), "calls go to ~, not to this build");
        let not_expanded = with_args(Host::Zed, r#"["--directory", "${workspaceFolder}"]"#);
        assert_eq!(not_expanded.unwrap(), "calls go to ~/shop/${workspaceFolder}, which is missing");
        assert_eq!(with_args(Host::Cursor, r#"["--directory", "${env:SHOP}"]"#), None);
    }

    #[test]
    fn a_folder_inside_the_build_will_do() {
        let world = World::new();
        std::fs::write(world.root.join("build.sbt"), "").unwrap();
        world.write(Host::Zed, r#"{"context_servers": {"sbt": {"command": "sbt-mcp", "args": ["--directory=.zed"]}}}"#);
        assert!(inspect_site(&world.site(Host::Zed)).unwrap().fault.is_none());
    }

    #[test]
    fn claude_desktop_may_serve_another_project() {
        let world = World::new();
        world.setup(Host::ClaudeDesktop, &[]).unwrap();
        let other = Site::new(Host::ClaudeDesktop, &world.machine.home.join("bin"), &world.machine);
        assert!(inspect_site(&other).is_none());
    }

    #[test]
    fn cwd_counts_where_the_host_honours_it() {
        let entry = r#"{"command": "sbt-mcp", "cwd": ".."}"#;
        assert_eq!(entry_fault(Host::Gemini, entry).unwrap(), "calls go to ~, not to this build");
        assert_eq!(entry_fault(Host::Zed, entry), None);
    }

    #[test]
    fn a_server_that_is_switched_off_is_named() {
        let text = "[mcp_servers.scala]\ncommand = 'sbt-mcp'\nenabled = false\n";
        assert_eq!(fault(Host::Codex, text).unwrap(), "the server `scala` is switched off");
    }

    #[test]
    fn syntax_is_judged_by_the_hosts_own_dialect() {
        let entry = "{\n// ours\n\"command\": \"sbt-mcp\",\n}";
        assert_eq!(entry_fault(Host::ClaudeCode, entry).unwrap(), "line 2: Comments are not allowed by Claude Code");
        assert_eq!(entry_fault(Host::Gemini, entry).unwrap(), "line 3: Trailing commas are not allowed by Gemini CLI");
        assert_eq!(entry_fault(Host::Zed, entry), None);
        assert!(fault(Host::Zed, "{\n\"theme\": }").unwrap().starts_with("line 2: "));
    }
}
