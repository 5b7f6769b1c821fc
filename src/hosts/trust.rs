//! Reads the lists of trusted folders of those hosts that ignore a project's file anywhere else. It never writes them.

use std::{fs, path::Path};

use serde_json::Value;

use super::{host::Host, machine::resolved, site::Site};
use crate::project::root::checkout;

pub fn lacks_trust(site: &Site) -> Result<bool, String> {
    let user_file = site.machine.user_file(site.profile);
    let read =
        |file: &Path| site.load(file).map(|it| it.content).map_err(|error| format!("{}: {error}", file.display()));
    let covers = |folder: &Path| site.workspace.starts_with(resolved(folder));
    Ok(match site.host {
        Host::Codex => {
            let top = checkout(&site.workspace).unwrap_or(&site.workspace);
            // A linked worktree has the trust of its repository.
            let link = fs::read_to_string(top.join(".git")).unwrap_or_default();
            let repository = link.strip_prefix("gitdir: ").and_then(|path| path.split_once("/.git/worktrees/"));
            let folders = [site.workspace.to_str(), top.to_str(), repository.map(|(folder, _)| folder)];
            let settings = read(&user_file)?;
            folders.into_iter().flatten().find_map(|folder| settings["projects"][folder]["trust_level"].as_str())
                != Some("trusted")
        }
        Host::Gemini => {
            let rules = read(&user_file.with_file_name("trustedFolders.json"))?;
            // A rule is for its folder or for that folder's parent, and the longest one that applies decides.
            let applies = |(folder, level): &(&String, &Value)| {
                Path::new(folder).ancestors().nth((*level == "TRUST_PARENT").into()).is_some_and(covers)
            };
            let nearest = rules.as_object().into_iter().flatten().filter(applies).max_by_key(|(path, _)| path.len());
            nearest.is_none_or(|(_, level)| level == "DO_NOT_TRUST")
                && read(&user_file)?["security"]["folderTrust"]["enabled"] != false
        }
        Host::Copilot => {
            let settings = read(&user_file.with_file_name("config.json"))?;
            let folders = settings["trustedFolders"].as_array().into_iter().flatten();
            !folders.filter_map(Value::as_str).map(Path::new).any(covers)
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosts::fixture::World;

    #[test]
    fn each_hosts_own_list_decides() {
        let codex = (Host::Codex, ".codex/config.toml");
        let gemini = (Host::Gemini, ".gemini/trustedFolders.json");
        let copilot = (Host::Copilot, ".copilot/config.json");
        for ((host, file), text, is_trusted) in [
            (codex, "[projects.'~/shop']\ntrust_level = 'trusted'", true),
            (codex, "[projects.'~']\ntrust_level = 'trusted'", false),
            (gemini, r#"{"~/bin": "TRUST_PARENT"}"#, true),
            (gemini, r#"{"~": "TRUST_FOLDER", "~/shop": "DO_NOT_TRUST"}"#, false),
            ((Host::Gemini, ".gemini/settings.json"), r#"{"security": {"folderTrust": {"enabled": false}}}"#, true),
            (copilot, "// Managed by Copilot\n{\"trustedFolders\": [\"~\"]}", true),
            (copilot, r#"{"trustedFolders": ["~/sho"]}"#, false),
        ] {
            let world = World::with_build_in("api");
            assert_eq!(lacks_trust(&world.site(host)), Ok(true));
            world.write_in_home(file, text);
            assert_eq!(lacks_trust(&world.site(host)), Ok(!is_trusted), "{text}");
        }
    }

    #[test]
    fn codex_trusts_the_worktrees_of_a_trusted_repository() {
        let world = World::with_build_in("tree");
        world.write_in_home("shop/tree/.git", "gitdir: ~/shop/.git/worktrees/tree\n");
        world.write_in_home(".codex/config.toml", "projects.'~/shop'.trust_level = 'trusted'");
        assert_eq!(lacks_trust(&world.site(Host::Codex)), Ok(false));
    }

    #[test]
    fn a_list_that_does_not_parse_is_named() {
        let world = World::new();
        world.write_in_home(".copilot/config.json", "{\n oops");
        assert!(lacks_trust(&world.site(Host::Copilot)).unwrap_err().contains("config.json: line 2"));
    }
}
