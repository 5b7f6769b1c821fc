//! Seeded property tests of the parts that have no I/O.

use std::time::{Duration, Instant};

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use sbt_mcp::{
    log::{lines::LineSplitter, pattern::Pattern},
    sbt::{
        dialect::Dialect,
        exec::{Action, Exec, Kind, Outcome, Stop},
        framing,
        message::{Event, Stream, interpret},
        plan::Plan,
        script::Script,
    },
    wire::sbt::{LogMessage, ResponseError},
};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};

use crate::wire::frame;

#[derive(Clone, Debug)]
enum Input {
    Event(Event),
    Stop,
    Wait(u64),
}

fn inputs() -> impl Strategy<Value = Input> {
    let done = |queue: &str| Ok(json!({"status": "Done", "exitCode": 0, "commandQueue": [queue]}));
    let failure = Err(ResponseError { code: -33000, message: String::new() });
    let replies =
        vec![done("shell"), done("alias id="), Ok(json!({"status": "Task cancelled"})), Ok(json!(null)), failure];
    let ids = select(vec!["id-turn", "id-command", "id-marker", "id-end", "id-cancel", "other"]);
    let console = |text: &str| Event::Console(Stream::Out, text.into());
    let events = vec![
        Event::Processing,
        Event::Processing,
        Event::InputWanted,
        Event::Log(LogMessage { type_: 1, message: "theirs or ours".into() }),
        console("[success] Done\n"),
        console("[warn] Project loading failed: (r)etry\n"),
    ];
    prop_oneof![
        6 => (ids, select(replies)).prop_map(|(id, reply)| Input::Event(Event::Reply(id.into(), reply))),
        6 => select(events).prop_map(Input::Event),
        1 => select(vec![Input::Stop, Input::Wait(1), Input::Wait(20), Input::Event(Event::Closed)]),
    ]
}

/// The bodies of the frames in `wire`, when it arrives in parts of these lengths.
fn bodies(mut wire: &[u8], cuts: &[usize]) -> Vec<Vec<u8>> {
    let mut parts: Box<dyn AsyncRead + Unpin> = Box::new(tokio::io::empty());
    for cut in cuts.iter().chain([&usize::MAX]) {
        parts = Box::new(parts.chain(wire.split_off(..wire.len().min(*cut)).unwrap()));
    }
    let mut stream = BufReader::new(parts);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    std::iter::from_fn(|| runtime.block_on(framing::read(&mut stream))).collect()
}

fn console_text(wire: &[u8], cuts: &[usize]) -> Vec<String> {
    let mut splitter = LineSplitter::default();
    let mut lines = Vec::new();
    for event in bodies(wire, cuts).iter().filter_map(|body| interpret(body)) {
        let Event::Console(_, bytes) = event else { panic!("only console frames were sent") };
        splitter.feed(&bytes, |piece| lines.push(piece.text));
    }
    lines
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn frames_and_console_bytes_cut_anywhere_give_the_same_lines(
        lines in vec(("[a-z é値\t]{0,12}", select(vec![1, 1, 1, 700])), 0..6),
        chunk in select(vec![1, 3, 50, 100_000]),
        cuts in vec(select(vec![1, 2, 7, 61, 20_000]), 0..40),
    ) {
        let lines: Vec<_> = lines.into_iter().map(|(text, times)| text.repeat(if chunk > 3 { times } else { 1 })).collect();
        let console: String = lines.iter().map(|line| format!("\x1b[0J\x1b[31m{line}\x1b[0m\r\n")).collect();
        let message = |bytes: &[u8]| json!({"jsonrpc": "2.0", "method": "sbt/systemOut", "params": bytes.iter().map(|b| b.cast_signed()).collect::<Vec<_>>()});
        let wire: Vec<u8> = console.as_bytes().chunks(chunk).flat_map(|bytes| frame(&message(bytes))).collect();
        prop_assert_eq!(console_text(&wire, &cuts), lines);
    }

    #[test]
    fn an_exec_is_answered_once_and_succeeds_only_on_an_explicit_success(
        cases in vec((
            select(vec![Dialect::Early, Dialect::Cancelling, Dialect::Attached, Dialect::Two]),
            select(vec![Kind::Task, Kind::DevServer, Kind::Load, Kind::Repl, Kind::Leaving]),
            select(vec!["compile", "say a}b"]),
            vec(inputs(), 0..25),
        ), 20),
    ) {
        // Chance seldom finds the one way to a success, so each round also takes it.
        let done = |id: &str| Input::Event(Event::Reply(id.into(), Ok(json!({"status": "Done", "commandQueue": ["alias id="]}))));
        let sure = [
            (Dialect::Attached, Kind::Task, "compile", vec![Input::Event(Event::Processing), done("id-command")]),
            (Dialect::Early, Kind::Task, "compile", vec![done("id-turn"), done("id-marker")]),
        ];
        let mut successes = 0;
        for (dialect, kind, line, inputs) in cases.into_iter().chain(sure) {
            let mut now = Instant::now();
            let mut script = Script::new(line, dialect, kind == Kind::Leaving);
            script.id = "id".into();
            let mut exec = Exec::start(script, kind);
            let mut actions = Vec::new();
            let mut told_success = false;
            let mut stopped = false;
            for input in inputs.into_iter().chain([Input::Event(Event::Closed)]) {
                let is_open = !actions.iter().any(|action| matches!(action, Action::Finished(_)));
                match input {
                    Input::Event(event) => {
                        let decides = |id: &str| id == if !dialect.is_legacy() || line != "compile" { "id-command" } else { "id-marker" };
                        told_success |= is_open && matches!(&event, Event::Reply(id, Ok(result)) if decides(id) && result["status"] == "Done");
                        exec.handle_event(event, now);
                    }
                    Input::Stop => {
                        stopped |= is_open;
                        exec.handle_stop(Stop::Cancelled, now);
                    }
                    Input::Wait(seconds) => {
                        now += Duration::from_secs(seconds);
                        exec.handle_timeout(now);
                    }
                }
                actions.extend(std::iter::from_fn(|| exec.poll_action()));
            }
            let count = |wanted: fn(&Action) -> bool| actions.iter().filter(|action| wanted(action)).count();
            prop_assert_eq!(count(|action| matches!(action, Action::Finished(_))), 1);
            prop_assert!(matches!(actions.last(), Some(Action::Finished(_))) && exec.poll_timeout().is_none());
            let sent = count(|action| matches!(action, Action::Send(sent) if sent.id == Some("id-command".into())));
            let has_started = count(|action| *action == Action::Started) == 1;
            prop_assert_eq!(sent, usize::from(!dialect.is_legacy() || has_started));
            if actions.last() == Some(&Action::Finished(Outcome::Succeeded)) {
                prop_assert!(sent == 1 && told_success && (!stopped || kind == Kind::Load));
                successes += 1;
            }
        }
        prop_assert!(successes >= 2);
    }

    #[test]
    fn no_text_upsets_the_parsers(text in r#"([a-c0-9 ;{}"\\\[\]()*+?|^$:=/~,é-]|test|alias |\+\+|Content-Length: |\r\n){0,30}"#) {
        let _ = Pattern::new(&text);
        bodies(text.as_bytes(), &[]);
        if let Ok(mut plan) = Plan::new(&text, false) {
            let sent: String = std::iter::from_fn(|| plan.next_step(Dialect::Attached)).map(|step| step.line).collect();
            prop_assert_eq!(sent.replace([';', ' '], ""), text.trim().replace([';', ' '], ""));
        }
    }
}
