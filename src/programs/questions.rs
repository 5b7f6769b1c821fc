//! Asks sbt 1 what it would start a program or a REPL with.

use super::values::{self, Values};
use crate::{
    call::{
        Call, complete_from_log,
        step::{self, Hooks},
        verdict::Verdict,
    },
    log::lines::Piece,
    sbt::{
        answer::Answer,
        step::{Key, Step},
    },
};

/// Where a key's value comes from.
pub struct Origin {
    pub project: String,
    pub configuration: String,
    /// Neither the build nor a plugin has a hand in it.
    pub is_sbts_own: bool,
}

/// That of the first of `keys`, which is sbt's own only if all are. `None` unless a project's configuration defines it.
pub async fn origin(call: &mut Call<'_>, keys: &[String]) -> Result<Option<Origin>, Verdict> {
    let line = keys.iter().map(|key| format!("inspect {key}")).collect::<Vec<_>>().join("; ");
    let answer = call.ask_once(&line).await?.unwrap_or_default();
    let read = || {
        let (project, key) = answer.section("Provided by:").first()?.rsplit_once("\") / ")?;
        Some(Origin {
            project: project.rsplit('"').next()?.into(),
            configuration: key.split_once(" / ")?.0.into(),
            is_sbts_own: answer.changes_to_sbts_definition()?.is_empty(),
        })
    };
    Ok(read())
}

/// Has sbt evaluate `keys` as the caller's own command, since that compiles, and keeps the values out of the output.
///
/// They can hold secrets. `print` keeps them out of sbt's log as well, but needs a server that lets us see it.
pub async fn evaluate(call: &mut Call<'_>, keys: &[String]) -> Result<Values, Verdict> {
    let labels: Vec<_> = keys.iter().map(|key| Key::parse(key).label).collect();
    let line = format!("{} {}", if call.hides_text() { "show" } else { "print" }, keys.join(" "));
    let mut printed = Answer::default();
    let take = |piece: &Piece| {
        let is_value = !printed.text.is_empty() || values::heading(&piece.text, &labels).is_some();
        if is_value {
            printed.add(piece);
        }
        !is_value
    };
    let hooks = Hooks { on_output: Some(Box::new(take)), ..Hooks::default() };
    let ended = step::run(call, &Step::parse(&line, call.client.dialect), hooks).await;
    ended.result?;
    if printed.text.is_empty() {
        complete_from_log(&mut printed, ended.log.as_ref());
    }
    Ok(Values::read(&printed.text, &labels))
}
