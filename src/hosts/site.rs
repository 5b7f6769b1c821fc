//! One host, one build and one machine: where the file is, and what a path in it means.

use std::path::{Path, PathBuf};

use super::{
    config::{HostFile, disk},
    host::{Environment, Host, Profile},
    machine::Machine,
};
use crate::project::root::checkout;

#[derive(Clone)]
pub struct Site {
    pub host: Host,
    pub profile: &'static Profile,
    pub machine: Machine,
    /// The build's root, with no link in its path.
    pub root: PathBuf,
    /// The folder that the user opens in the host.
    pub workspace: PathBuf,
    pub file: PathBuf,
    /// Whether that file serves every project.
    pub is_user_wide: bool,
}

impl Site {
    /// With the file that `setup` edits: the project's, where the host has one.
    pub fn new(host: Host, root: &Path, machine: &Machine) -> Self {
        let profile = host.profile();
        let workspace = profile.project_file.map_or(root, |file| workspace(root, file, &machine.home));
        Site {
            host,
            profile,
            machine: machine.clone(),
            root: root.into(),
            workspace: workspace.into(),
            file: profile.project_file.map_or(machine.user_file(profile), |file| as_named(workspace.join(file))),
            is_user_wide: profile.project_file.is_none(),
        }
    }

    /// The same, with the file that serves every project.
    pub fn user_wide(&self) -> Self {
        Site { file: as_named(self.machine.user_file(self.profile)), is_user_wide: true, ..self.clone() }
    }

    /// Any file of this host's.
    pub fn load(&self, file: &Path) -> anyhow::Result<HostFile> {
        HostFile::parse(&disk::read(file)?, self.profile.format, self.profile.servers_key)
    }

    /// Writes an absolute path so that it also holds in other people's checkouts, where the host has a way.
    pub fn spell(&self, path: &Path, working_directory: Option<&Path>) -> String {
        let relative = (working_directory == Some(&self.workspace)).then_some(".");
        let bases = [
            (self.profile.workspace_variable.or(relative), &self.workspace),
            (self.profile.home_variable, &self.machine.home),
        ];
        let spelled = bases.iter().find_map(|&(name, base)| Some(Path::new(name?).join(path.strip_prefix(base).ok()?)));
        spelled.unwrap_or(path.into()).components().as_path().display().to_string()
    }

    /// The reverse of `spell`. `None` if the text uses a variable whose value only the host knows.
    pub fn expand(&self, text: &str) -> Option<PathBuf> {
        let Some(home_variable) = self.profile.home_variable else { return Some(text.into()) };
        let mut path = text.replace(home_variable, &self.machine.home.to_string_lossy());
        if let Some(variable) = self.profile.workspace_variable {
            path = path.replace(variable, &self.workspace.to_string_lossy());
        }
        if path.contains(['$', '{']) { None } else { Some(path.into()) }
    }

    /// Whether the host would find an executable for this command.
    pub fn can_start(&self, command: &Path) -> bool {
        let has_shells_path = self.profile.environment != Environment::ByValue;
        (has_shells_path || command.is_absolute()) && self.machine.which(command, &self.workspace).is_some()
    }
}

/// The nearest folder of the checkout that already has the host's file, else the checkout's top.
fn workspace<'a>(root: &'a Path, file: &str, home: &Path) -> &'a Path {
    let top = checkout(root).unwrap_or(root);
    // Some people keep their home folder in git, and there these files apply to every project.
    if home.starts_with(top) && root.starts_with(home) {
        return root;
    }
    let mut inside = root.ancestors().take_while(|folder| folder.starts_with(top));
    inside.find(|folder| as_named(folder.join(file)).symlink_metadata().is_ok()).unwrap_or(top)
}

/// opencode also reads its file under the name `opencode.jsonc`.
fn as_named(file: PathBuf) -> PathBuf {
    let with_comments = file.with_extension("jsonc");
    if file.ends_with("opencode.json") && with_comments.exists() { with_comments } else { file }
}
