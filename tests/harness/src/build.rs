//! A scratch copy of a build, and an sbt started on it as a user would.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use nix::pty::{Winsize, openpty};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{DEADLINE, repository, toolchain, wait_until};

pub struct Build {
    pub root: PathBuf,
    /// For every process that is started on it.
    pub environment: Vec<(&'static str, OsString)>,
    scratch: TempDir,
}

/// An sbt that sbt-mcp did not start. It ends when this is dropped, or when this process dies.
pub struct UserSbt {
    supervisor: Child,
    keyboard: File,
    screen: PathBuf,
}

impl Build {
    /// Lays `layers`, which are folders of this repository, over each other in a new folder called `name`.
    pub fn new(name: &str, layers: &[&str]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        let build = Self { root, environment: Vec::new(), scratch };
        for layer in layers.iter().map(|layer| repository(layer)) {
            let entries = WalkDir::new(&layer).into_iter().filter_entry(|entry| entry.file_name() != "target");
            for entry in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
                build.write(entry.path().strip_prefix(&layer).unwrap(), fs::read(entry.path()).unwrap());
            }
        }
        build
    }

    /// Makes real sbt available to what is started on this build.
    pub fn with_sbt(mut self) -> Self {
        self.environment = toolchain::environment().unwrap();
        self
    }

    /// A linked git worktree of this build at its `HEAD`, in a scratch folder of its own.
    pub fn add_worktree(&self) -> Self {
        let tree = Self { environment: self.environment.clone(), ..Self::new("tree", &[]) };
        let output = self.command("git").args(["worktree", "add", "-q", "--detach"]).arg(&tree.root).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        tree
    }

    pub fn add_jvm_options(&mut self, options: &str) {
        let (_, value) = self.environment.iter_mut().find(|(name, _)| *name == "SBT_OPTS").expect("`with_sbt` first");
        value.push(format!(" {options}"));
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    /// Runs `program` in the build's root, unaffected by what the machine sets for sbt-mcp or for CI.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for name in [
            "CI",
            "CLAUDE_PROJECT_DIR",
            "SBT_MCP_AUTOSTART",
            "SBT_MCP_AUTOSTART_TIMEOUT",
            "SBT_MCP_SBT",
            "SBT_MCP_COMPILE_AHEAD",
            "SBT_MCP_NO_COMPILE_AHEAD",
            "SBT_MCP_WARM",
        ] {
            command.env_remove(name);
        }
        command.current_dir(&self.root).envs(self.environment.iter().cloned());
        command
    }

    /// Starts sbt and waits for its server. `sbt_mcp` is the binary, whose supervisor ensures that no JVM is left.
    pub fn start_sbt(&self, sbt_mcp: &Path) -> UserSbt {
        let port_file = self.root.join("project/target/active.json");
        let announced =
            || fs::metadata(&port_file).ok().filter(|file| file.len() > 0).and_then(|file| file.modified().ok());
        let (before, mut sbt) = (announced(), self.spawn_sbt(sbt_mcp));
        wait_until("sbt has started", DEADLINE, || {
            assert!(sbt.is_running(), "sbt exited:\n{}", sbt.screen());
            announced().is_some_and(|now| Some(now) != before)
        });
        sbt
    }

    /// Starts sbt on a terminal and does not wait. On a pipe, its shell loses keys and its `reboot` hangs.
    pub fn spawn_sbt(&self, sbt_mcp: &Path) -> UserSbt {
        let terminal = openpty(&Winsize { ws_row: 50, ws_col: 300, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let mut command = self.command(sbt_mcp);
        command
            .args(["supervise", "--", "sh", "-c", "exec sbt --server <&1"])
            .env("TERM", "xterm")
            .stdin(Stdio::piped());
        let supervisor = command.stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).spawn().unwrap();
        let (keyboard, screen) = (File::from(terminal.master), self.scratch.path().join("screen"));
        let (mut display, mut record) = (keyboard.try_clone().unwrap(), File::create(&screen).unwrap());
        thread::spawn(move || io::copy(&mut display, &mut record));
        UserSbt { supervisor, keyboard, screen }
    }
}

impl UserSbt {
    /// Types into the user's shell. `\r` is Enter.
    pub fn type_keys(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    /// All that the user has seen, with its escapes.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.screen).unwrap()).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.supervisor.try_wait().unwrap().is_none()
    }
}

impl Drop for UserSbt {
    fn drop(&mut self) {
        // `wait` closes the supervisor's stdin first.
        let _ = self.supervisor.wait();
    }
}
