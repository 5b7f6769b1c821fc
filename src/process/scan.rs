//! Looks at other processes. This is all that differs between Linux and macOS, and `sysinfo` has a half for each.

use std::{collections::HashSet, ffi::OsString, path::Path};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// The processes whose working directory is `directory`, with their command lines.
pub fn working_in(directory: &Path) -> Vec<(u32, Vec<OsString>)> {
    let mut system = System::new();
    let details = no_details().with_cwd(UpdateKind::Always).with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let inside = system.processes().values().filter(|process| process.cwd() == Some(directory) && is_alive(process));
    inside.map(|process| (process.pid().as_u32(), process.cmd().to_vec())).collect()
}

/// What a session's leader started, directly or not, at one moment.
pub struct Tree {
    system: System,
    members: Vec<Pid>,
}

impl Tree {
    pub fn below(leader: u32) -> Self {
        let (mut system, leader) = (System::new(), Pid::from_u32(leader));
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, no_details());
        let all = system.processes();
        let mut members: HashSet<Pid> =
            all.keys().copied().filter(|pid| all[pid].session_id() == Some(leader)).collect();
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

pub fn is_running(pid: i32) -> bool {
    Tree { system: System::new(), members: vec![Pid::from_u32(pid.cast_unsigned())] }.living().len() == 1
}
