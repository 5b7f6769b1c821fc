//! One server's entry in a host's file: what it would start, and how to make it serve a build.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    config::HostFile,
    host::{Environment, Host},
    machine::{PROGRAM, resolved},
    site::Site,
};
use crate::project::root;

pub const NAME: &str = "sbt";
const JVM_VARIABLES: [&str; 3] = ["JAVA_HOME", "JAVA_OPTS", "SBT_OPTS"];
const OWN_VARIABLES: [&str; 6] = [
    "SBT_MCP_AUTOSTART",
    "SBT_MCP_AUTOSTART_TIMEOUT",
    "SBT_MCP_SBT",
    "SBT_MCP_NO_COMPILE_AHEAD",
    "SBT_MCP_COMPILE_AHEAD",
    "SBT_MCP_WARM",
];

/// The default from Codex 0.141. Older versions give up after 60 or 120 seconds.
const CODEX_CALL_SECONDS: u64 = 300;

#[derive(Clone)]
pub struct Entry<'a> {
    site: &'a Site,
    pub name: String,
    /// As the file has them, or is to have them after `update`.
    pub fields: Value,
    pub command: String,
    /// The words of each flag: `--flag`, `--flag value` or `--flag=value`.
    flags: Vec<Vec<String>>,
}

/// Where a call without `directory` would go.
#[derive(PartialEq)]
pub enum Target {
    /// Also assumed where it depends on a variable that only the host can expand.
    ThisBuild,
    Elsewhere(PathBuf),
    /// It depends on the working directory, which this host does not set.
    Unset,
}

impl<'a> Entry<'a> {
    pub fn blank(site: &'a Site) -> Self {
        Self::read(site, NAME, &site.profile.transport.map_or(json!({}), |transport| json!({"type": transport})))
    }

    /// The entry that runs sbt-mcp, whatever the user called it. Of several, the one for this build.
    pub fn find(site: &'a Site, file: &HostFile) -> Result<Option<Self>> {
        // Claude Code also keeps servers for single projects in its user-wide file.
        let scopes = [&file.content["projects"][&*site.workspace.to_string_lossy()], &file.content];
        let servers = scopes.into_iter().filter_map(|scope| scope[site.profile.servers_key].as_object()).flatten();
        let ours = servers.map(|(name, fields)| Self::read(site, name, fields)).filter(Self::runs_our_program);
        let Some(entry) = ours.min_by_key(|entry| (entry.target() != Target::ThisBuild, entry.name != NAME)) else {
            return Ok(None);
        };
        let require = |key, expected, fits: fn(&Value) -> bool| {
            let what = format!("`{key}` must be {expected}");
            ensure!(entry.fields.get(key).is_none_or(fits), file.fault(&[&entry.name, key], &what));
            Ok(())
        };
        let list_key = if site.profile.has_command_list { "command" } else { "args" };
        require(list_key, "a list of strings", |list| {
            list.as_array().is_some_and(|it| it.iter().all(Value::is_string))
        })?;
        require("env", "a map of names to values", Value::is_object)?;
        require("env_vars", "a list", Value::is_array)?;
        Ok(Some(entry))
    }

    fn read(site: &'a Site, name: &str, fields: &Value) -> Self {
        let (command, list, first_argument) = match site.profile.has_command_list {
            true => (&fields["command"][0], &fields["command"], 1),
            false => (&fields["command"], &fields["args"], 0),
        };
        let arguments = list.as_array().into_iter().flatten().skip(first_argument);
        let flags = group_flags(arguments.filter_map(Value::as_str).map(String::from).collect());
        Entry { site, name: name.into(), fields: fields.clone(), command: command.as_str().unwrap_or("").into(), flags }
    }

    fn runs_our_program(&self) -> bool {
        let command = Path::new(&self.command);
        command.ends_with(PROGRAM) || command.file_name() == self.site.machine.this_program.file_name()
    }

    /// Adds what the host needs to serve the build with these flags. What already works is left as the user wrote it.
    pub fn update(&mut self, server_args: &[String]) {
        if !self.command_is_found() {
            self.command = self.working_command();
        }
        if self.target() != Target::ThisBuild {
            self.flags.retain(|words| name_and_value(words).0 != "--directory");
        }
        // Without the flag, the host's working directory may already be the build.
        if self.target() != Target::ThisBuild {
            self.set_flag(vec!["--directory".into(), self.spell(&self.site.root)]);
        }
        for mut words in group_flags(server_args.into()) {
            if let [flag, launcher] = &mut words[..]
                && flag == "--sbt"
            {
                *launcher = self.spell(Path::new(launcher));
            }
            self.set_flag(words);
        }
        if self.site.profile.has_command_list {
            self.fields["command"] = self.words().into();
        } else {
            self.fields["command"] = json!(self.command);
            // Zed refuses an entry without `args`, so even an empty list is written.
            self.fields["args"] = self.flags.concat().into();
        }
        self.pass_environment();
        if self.site.host == Host::Codex {
            or_insert(&mut self.fields["tool_timeout_sec"], CODEX_CALL_SECONDS.into());
        }
    }

    fn working_command(&self) -> String {
        let Site { machine, root, .. } = self.site;
        if self.site.can_start(Path::new(PROGRAM)) {
            return PROGRAM.into();
        }
        // A package manager's link on PATH outlives the versioned file behind it.
        let link = machine.which(Path::new(PROGRAM), root);
        // Never relative, since the host may start in a subfolder.
        self.site.spell(&link.or(machine.lasting_copy()).unwrap_or(machine.this_program.clone()), None)
    }

    fn set_flag(&mut self, words: Vec<String>) {
        let (name, value) = name_and_value(&words);
        match self.flags.iter_mut().find(|present| name_and_value(present).0 == name) {
            Some(present) if name_and_value(present).1 == value => {}
            Some(present) => *present = words,
            None => self.flags.push(words),
        }
    }

    fn pass_environment(&mut self) {
        match self.site.profile.environment {
            Environment::Inherited => {}
            Environment::ByName => {
                let mut names = self.fields["env_vars"].as_array().cloned().unwrap_or_default();
                for wanted in JVM_VARIABLES.into_iter().chain(OWN_VARIABLES) {
                    // Codex also takes `{ name = "...", source = "..." }`.
                    if !names.iter().any(|name| name == wanted || name["name"] == wanted) {
                        names.push(wanted.into());
                    }
                }
                self.fields["env_vars"] = names.into();
            }
            Environment::ByValue => {
                for name in JVM_VARIABLES.into_iter().chain(self.autostarts().then_some("PATH")) {
                    if let Some(value) = self.site.machine.variables.get(name) {
                        or_insert(&mut self.fields["env"][name], json!(value));
                    }
                }
            }
        }
    }

    fn spell(&self, path: &Path) -> String {
        self.site.spell(path, self.working_directory().as_deref())
    }

    /// The command and its arguments.
    pub fn words(&self) -> Vec<String> {
        [vec![self.command.clone()], self.flags.concat()].concat()
    }

    pub fn autostarts(&self) -> bool {
        self.flag("--autostart").is_some()
    }

    /// Its value, which is empty for a switch.
    fn flag(&self, wanted: &str) -> Option<&str> {
        self.flags.iter().map(|words| name_and_value(words)).find_map(|(name, value)| (name == wanted).then_some(value))
    }

    /// A command that only the host can expand is given the benefit of the doubt.
    pub fn command_is_found(&self) -> bool {
        self.site.expand(&self.command).is_none_or(|path| self.site.can_start(&path))
    }

    pub fn is_switched_off(&self) -> bool {
        self.fields["enabled"] == false || self.fields["disabled"] == true
    }

    pub fn target(&self) -> Target {
        let directory = self.flag("--directory").unwrap_or(".");
        let Some(folder) = self.site.expand(directory) else { return Target::ThisBuild };
        let folder = self.working_directory().unwrap_or_default().join(folder);
        if folder.is_relative() || directory.is_empty() {
            return Target::Unset;
        }
        let folder = resolved(&folder);
        let is_ours = folder == self.site.root || root::find(&folder).is_ok_and(|found| found == self.site.root);
        if is_ours { Target::ThisBuild } else { Target::Elsewhere(folder) }
    }

    fn working_directory(&self) -> Option<PathBuf> {
        let Site { profile, workspace, .. } = self.site;
        match self.fields["cwd"].as_str() {
            Some(chosen) if profile.honours_cwd => Some(resolved(&workspace.join(self.site.expand(chosen)?))),
            _ => profile.starts_in_workspace.then(|| workspace.clone()),
        }
    }
}

fn group_flags(arguments: Vec<String>) -> Vec<Vec<String>> {
    arguments.chunk_by(|_, next| !next.starts_with("--")).map(Vec::from).collect()
}

fn name_and_value(words: &[String]) -> (&str, &str) {
    words[0].split_once('=').unwrap_or((&words[0], words.get(1).map_or("", String::as_str)))
}

fn or_insert(field: &mut Value, value: Value) {
    if field.is_null() {
        *field = value;
    }
}
