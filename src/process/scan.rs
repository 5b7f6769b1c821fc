//! Looks at other processes. This is all that differs between Linux and macOS, and `sysinfo` has a half for each.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub struct ProcessInfo {
    pub pid: i32,
    pub directory: Option<PathBuf>,
    executable: Option<PathBuf>,
    pub command: Vec<String>,
    pub age: Duration,
}

impl ProcessInfo {
    /// Its executable, if it is a JVM.
    pub fn java(&self) -> Option<&Path> {
        self.executable.as_deref().filter(|program| program.ends_with("java"))
    }
}

/// `None` unless it is running.
pub fn describe(pid: i32) -> Option<ProcessInfo> {
    descriptions(ProcessesToUpdate::Some(&[Pid::from_u32(pid.cast_unsigned())])).pop()
}

/// The variables that a process was started with. Empty if they cannot be read.
pub fn environment(pid: i32) -> Vec<(String, String)> {
    let mut system = System::new();
    let pid = Pid::from_u32(pid.cast_unsigned());
    let details = no_details().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    let entries = system.process(pid).into_iter().flat_map(Process::environ);
    entries
        .filter_map(|entry| entry.to_str()?.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The processes whose working directory is `folder` or inside it.
pub fn working_in(folder: &Path) -> Vec<ProcessInfo> {
    let mut all = descriptions(ProcessesToUpdate::All);
    all.retain(|process| process.directory.as_ref().is_some_and(|directory| directory.starts_with(folder)));
    all
}

/// What a process started, directly or not.
pub fn descendants(pid: i32) -> Vec<ProcessInfo> {
    descriptions(ProcessesToUpdate::Some(&Tree::below(pid.cast_unsigned()).members))
}

fn descriptions(which: ProcessesToUpdate) -> Vec<ProcessInfo> {
    let mut system = System::new();
    system.refresh_processes_specifics(
        which,
        true,
        no_details().with_cwd(UpdateKind::Always).with_cmd(UpdateKind::Always).with_exe(UpdateKind::Always),
    );
    let describe = |process: &Process| ProcessInfo {
        pid: process.pid().as_u32().cast_signed(),
        directory: process.cwd().map(Path::to_owned),
        executable: process.exe().map(Path::to_owned),
        age: Duration::from_secs(process.run_time()),
        command: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
    };
    system.processes().values().filter(|process| is_alive(process)).map(describe).collect()
}

/// What a process started, directly or not, at one moment. For a session's leader that includes orphans.
pub struct Tree {
    system: System,
    members: Vec<Pid>,
}

impl Tree {
    pub fn below(leader: u32) -> Self {
        let mut system = System::new();
        let leader = Pid::from_u32(leader);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, no_details());
        let all = system.processes();
        let mut members: HashSet<Pid> =
            all.keys().copied().filter(|pid| all[pid].session_id() == Some(leader)).chain([leader]).collect();
        while let Some(child) = all
            .values()
            .find(|process| !members.contains(&process.pid()) && process.parent().is_some_and(|p| members.contains(&p)))
        {
            members.insert(child.pid());
        }
        members.remove(&leader);
        Self { system, members: members.into_iter().collect() }
    }

    /// One that has ended is forgotten, so that a new process with its id is never taken for it.
    pub fn living(&mut self) -> Vec<nix::unistd::Pid> {
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&self.members), true, no_details());
        self.members.retain(|pid| self.system.process(*pid).is_some_and(is_alive));
        self.members.iter().map(|pid| nix::unistd::Pid::from_raw(pid.as_u32().cast_signed())).collect()
    }
}

fn no_details() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn is_alive(process: &Process) -> bool {
    !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead)
}
