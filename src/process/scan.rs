//! Looks at other processes. This is all that differs between Linux and macOS, and `sysinfo` has a half for each.

use std::{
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
    descriptions(ProcessesToUpdate::Some(&[to_sysinfo(pid)])).pop()
}

/// The variables that a process was started with. Empty if they cannot be read.
pub fn environment(pid: i32) -> Vec<(String, String)> {
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let system = look_at(ProcessesToUpdate::Some(&[to_sysinfo(pid)]), details);
    let entries = living(&system).flat_map(Process::environ);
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

/// What a process started, directly or not. For a session's leader that includes orphans.
pub fn descendants(leader: i32) -> Vec<ProcessInfo> {
    tree_below(leader).into_iter().filter_map(describe).collect()
}

fn descriptions(which: ProcessesToUpdate) -> Vec<ProcessInfo> {
    let always = UpdateKind::Always;
    let system = look_at(which, ProcessRefreshKind::nothing().with_cwd(always).with_cmd(always).with_exe(always));
    let describe = |process: &Process| ProcessInfo {
        pid: process.pid().as_u32().cast_signed(),
        directory: process.cwd().map(Path::to_owned),
        executable: process.exe().map(Path::to_owned),
        age: Duration::from_secs(process.run_time()),
        command: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
    };
    living(&system).map(describe).collect()
}

/// The ids of the same processes.
pub fn tree_below(leader: i32) -> Vec<i32> {
    let system = look_at(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let leader = to_sysinfo(leader);
    let mut members = vec![leader];
    while let Some(found) = system.processes().values().find(|process| {
        let is_child = process.parent().is_some_and(|parent| members.contains(&parent));
        !members.contains(&process.pid()) && (is_child || process.session_id() == Some(leader))
    }) {
        members.push(found.pid());
    }
    members[1..].iter().map(|pid| pid.as_u32().cast_signed()).collect()
}

pub fn is_running(pid: i32) -> bool {
    living(&look_at(ProcessesToUpdate::Some(&[to_sysinfo(pid)]), ProcessRefreshKind::nothing())).next().is_some()
}

fn look_at(which: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, details.without_tasks());
    system
}

fn living(system: &System) -> impl Iterator<Item = &Process> {
    system
        .processes()
        .values()
        .filter(|process| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead))
}

fn to_sysinfo(pid: i32) -> Pid {
    Pid::from_u32(pid.cast_unsigned())
}
