//! A made-up machine for this module's tests: a home folder with sbt-mcp in `bin` and a checkout in `shop`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{host::Host, machine::Machine, setup::setup_site, site::Site};

pub(super) struct World {
    pub machine: Machine,
    pub root: PathBuf,
    _home: TempDir,
}

impl World {
    pub fn new() -> Self {
        Self::with_build_in("")
    }

    pub fn with_build_in(subfolder: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let root: PathBuf = home.join("shop").join(subfolder).components().collect();
        let this_program = home.join("bin/sbt-mcp");
        for needed in [&root, &home.join("shop/.git"), &home.join("bin")] {
            fs::create_dir_all(needed).unwrap();
        }
        fs::write(&this_program, "").unwrap();
        fs::set_permissions(&this_program, Permissions::from_mode(0o755)).unwrap();
        let path = home.join("bin").display().to_string();
        let variables = [("PATH", path.as_str()), ("JAVA_HOME", "/opt/jdk"), ("SBT_OPTS", "-Dpassword=hush")];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        World { machine: Machine { home, this_program, variables }, root, _home: folder }
    }

    pub fn without_path(mut self) -> Self {
        self.machine.variables.remove("PATH");
        self
    }

    pub fn site(&self, host: Host) -> Site {
        Site::new(host, &self.root, &self.machine)
    }

    pub fn setup(&self, host: Host, server_args: &[&str]) -> Result<String, String> {
        let server_args: Vec<_> = server_args.iter().map(ToString::to_string).collect();
        let outcome = setup_site(&self.site(host), &server_args, false);
        outcome.map(|text| self.shorten(&text)).map_err(|error| self.shorten(&error.to_string()))
    }

    pub fn write(&self, host: Host, text: &str) {
        self.write_in_home(self.site(host).file.to_str().unwrap(), text);
    }

    /// With `~` in the text for the home folder.
    pub fn write_in_home(&self, file: &str, text: &str) {
        let file = self.machine.home.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text.replace('~', self.machine.home.to_str().unwrap())).unwrap();
    }

    pub fn read(&self, host: Host) -> String {
        fs::read_to_string(self.site(host).file).unwrap()
    }

    /// The server `sbt` as the file has it, with `~` for the home folder.
    pub fn entry(&self, host: Host) -> Value {
        let site = self.site(host);
        let file = site.load(&site.file).unwrap();
        let entry = file.content[site.profile.servers_key].get("sbt").expect("a server `sbt`");
        self.shorten(&entry.to_string()).parse().unwrap()
    }

    pub fn shorten(&self, text: &str) -> String {
        text.replace(self.machine.home.to_str().unwrap(), "~")
    }
}
