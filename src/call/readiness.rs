//! Decides what has to happen before a command can run on the build that is on disk. No I/O.

use std::path::PathBuf;

use super::build::{BuildState, Load};
use crate::{project::definition::Definition, sbt::dialect::Dialect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Reload,
    /// `--no-reload`.
    OnlyNote,
    /// This call has loaded the build, so it has every edit that came before the call.
    Reloaded,
}

#[derive(Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Survey,
    Reload,
    RepeatSetting,
    RunStale,
    /// Any exec would set off the automatic reload of sbt 1.3, which prompts in the user's terminal when it fails.
    Unsafe,
}

/// The definition on disk, beside what sbt has loaded.
pub struct Comparison {
    pub definition: Definition,
    /// The files that differ from those in force, or may.
    pub changed: Vec<PathBuf>,
}

pub fn readiness(build: &BuildState, disk: &Comparison, dialect: Dialect, policy: Policy) -> Readiness {
    let is_stale = policy != Policy::Reloaded && disk.is_stale(build);
    // Until sbt has said, we assume so where that costs little, and elsewhere go by the build's words.
    let guess = !dialect.is_legacy() || disk.definition.code.contains("ReloadOnSourceChanges");
    let auto_reloads = dialect != Dialect::Early && build.survey.as_ref().and_then(|s| s.auto_reload).unwrap_or(guess);
    let must_reload = is_stale && (policy == Policy::Reload || auto_reloads);
    if is_stale && auto_reloads && dialect.is_legacy() {
        Readiness::Unsafe
    } else if build.survey.is_none() {
        Readiness::Survey
    } else if must_reload {
        Readiness::Reload
    } else if !build.owed.is_empty() {
        Readiness::RepeatSetting
    } else if is_stale {
        Readiness::RunStale
    } else {
        Readiness::Ready
    }
}

impl Comparison {
    pub fn is_stale(&self, build: &BuildState) -> bool {
        !self.changed.is_empty() || matches!(build.load, Load::Sent { .. } | Load::Failed)
    }
}

#[cfg(test)]
mod tests {
    use super::{Dialect::*, Load::*, Policy::*, Readiness as Next, *};
    use crate::{call::build::Setting, sbt::survey::Survey};

    #[test]
    fn a_command_runs_only_on_the_build_that_is_on_disk() {
        let sent = Sent { keeps_settings: true };
        // The third column is whether sbt reloads by itself, and `None` before a survey. After `Succeeded`, a setting
        // is owed.
        let rows = [
            (Confirmed, false, Some(false), Attached, Reload, Next::Ready),
            (Confirmed, false, None, Attached, Reload, Next::Survey),
            (Confirmed, true, None, Attached, Reload, Next::Survey),
            (Confirmed, true, Some(false), Attached, Reload, Next::Reload),
            (Confirmed, true, Some(false), Attached, Reloaded, Next::Ready),
            (Confirmed, true, Some(false), Attached, OnlyNote, Next::RunStale),
            (Confirmed, true, Some(true), Two, OnlyNote, Next::Reload),
            (Confirmed, true, Some(true), Cancelling, Reload, Next::Unsafe),
            (Confirmed, true, Some(false), Cancelling, Reload, Next::Reload),
            (Confirmed, false, Some(true), Cancelling, Reload, Next::Ready),
            (Failed, false, Some(false), Attached, Reload, Next::Reload),
            (sent, false, None, Attached, Reload, Next::Survey),
            (sent, false, Some(false), Attached, Reload, Next::Reload),
            (Succeeded, false, Some(false), Attached, Reload, Next::RepeatSetting),
            (Succeeded, true, Some(false), Attached, Reload, Next::Reload),
            (Succeeded, true, Some(false), Attached, Reloaded, Next::RepeatSetting),
            (Succeeded, true, Some(false), Attached, OnlyNote, Next::RepeatSetting),
        ];
        for (row, (load, is_changed, auto_reload, dialect, policy, expected)) in rows.into_iter().enumerate() {
            let survey = auto_reload.map(|_| Survey { auto_reload, ..Survey::default() });
            let owed = vec![Setting { line: "++3".into(), project: None }; (load == Succeeded).into()];
            let build = BuildState { load, survey, owed, ..BuildState::default() };
            let changed = vec!["build.sbt".into(); is_changed.into()];
            let disk = Comparison { definition: Definition::default(), changed };
            assert_eq!(readiness(&build, &disk, dialect, policy), expected, "row {row}");
        }
    }
}
