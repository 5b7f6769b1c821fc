//! Reads thread dumps, and tells from two of them which threads have stayed in place. No I/O.

use std::time::{Duration, Instant};

use crate::digest::StuckThread;

/// A thread that has had this much processor time between two dumps was not just waiting.
const BUSY_MILLIS: u64 = 200;

/// Whether a frame is in the build's own sources.
type IsOwn<'a> = &'a dyn Fn(&str) -> bool;

pub struct Dump {
    pub threads: Vec<Thread>,
    /// Some JVM that the command started is alive.
    pub has_forks: bool,
    pub taken: Instant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    /// The process, and the thread's number.
    id: (i32, String),
    name: String,
    condition: Condition,
    /// It began during this command, as far as the JDK tells.
    is_fresh: bool,
    is_daemon: bool,
    /// The processor time that it has had, which JDK 8 does not tell.
    cpu_millis: u64,
    /// Lines such as `at a.B.m(B.scala:7)`, outermost first.
    frames: Vec<String>,
}

/// From the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Condition {
    Deadlocked,
    Busy,
    Waiting,
}

/// Reads the output of `Thread.print`, taken `span` after the command began.
pub fn parse(text: &str, process: i32, span: Duration) -> Vec<Thread> {
    let (stacks, deadlocks) = text.split_once("Found one Java-level deadlock").unwrap_or((text, ""));
    let read = |block: &str| {
        let (heading, body) = block.split_once('\n')?;
        let (name, details) = heading.rsplit_once("\" ")?;
        let number_after = |label| details.split_once(label)?.1.split(['.', ',', 's']).next()?.parse().ok();
        // A carrier's own frames come before those of its virtual thread, and say nothing.
        let lines = body.rsplit("Mounted virtual thread").next()?.lines().rev().map(str::trim);
        let frames: Vec<_> = lines.filter(|line| line.starts_with("at ")).map(String::from).collect();
        // A thread that waits for a socket or a pipe counts as running. One that prints in a loop is busy.
        let top = frames.last()?;
        let is_in_io = top.contains("Native Method")
            && !top.contains("write")
            && ["nio.", "net.", "io.", "Process"].iter().any(|name| top.contains(name));
        let is_carrier = body.contains("Carrying virtual thread");
        let condition = if deadlocks.contains(&format!("\"{name}\":")) {
            Condition::Deadlocked
        } else if (is_carrier || body.contains("State: RUNNABLE")) && !is_in_io {
            Condition::Busy
        } else {
            Condition::Waiting
        };
        let number = details.split(' ').next().filter(|number| number.starts_with('#')).unwrap_or(name);
        Some(Thread {
            id: (process, number.into()),
            name: name.into(),
            condition,
            is_fresh: is_carrier || number_after("elapsed=").is_none_or(|age| Duration::from_secs(age) <= span),
            is_daemon: details.contains(" daemon "),
            cpu_millis: number_after("cpu=").unwrap_or(0),
            frames,
        })
    };
    stacks.split("\n\"").skip(1).filter_map(read).collect()
}

impl Dump {
    /// The threads in the build's own code that keep the command from ending, the most telling first.
    pub fn stuck_threads(&self, earlier: &Dump, only_if_stayed: bool, is_own: IsOwn) -> Vec<StuckThread> {
        let mut stuck = Vec::new();
        // An older thread may be an earlier command's, and matters only if it works while this command waits.
        for thread in self.threads.iter().filter(|thread| thread.is_fresh || thread.condition == Condition::Busy) {
            let before = earlier.threads.iter().find(|before| before.id == thread.id);
            // A loop that reads a file looks like a wait whenever the dump finds it reading.
            let has_worked = before.is_some_and(|before| thread.cpu_millis > before.cpu_millis + BUSY_MILLIS);
            let condition = if has_worked { thread.condition.min(Condition::Busy) } else { thread.condition };
            if let Some(frames) = before.and_then(|before| thread.stayed_in(before, is_own)) {
                let seconds = (self.taken - earlier.taken).as_secs();
                stuck.push((thread, frames, format!("{condition:?} here for {seconds} s or more.")));
            } else if !only_if_stayed && thread.frames.iter().any(|frame| is_own(frame)) {
                stuck.push((thread, &thread.frames, format!("{condition:?} here when the time ran out.")));
            }
        }
        // A thread that only waits may be a pool's, or a test's leftover.
        let matters =
            |thread: &Thread| thread.carries_command() || (thread.is_fresh && thread.condition != Condition::Waiting);
        if only_if_stayed && !stuck.iter().any(|(thread, ..)| matters(thread)) {
            return Vec::new();
        }
        stuck.sort_by_key(|(thread, frames, _)| (thread.condition, !thread.carries_command(), *frames));
        stuck.dedup_by_key(|(_, frames, _)| *frames);
        let to_problem = |(thread, frames, message): (&Thread, &[String], _)| StuckThread {
            message,
            frames: frames.iter().rev().cloned().collect(),
            suite: thread.likely_suite(is_own),
        };
        stuck.into_iter().map(to_problem).collect()
    }

    /// Whether all that sbt still does is to wait for a forked JVM, though none is left.
    pub fn awaits_dead_fork(&self) -> bool {
        let mut tasks = self.fresh().filter(|thread| thread.calls("sbt.Execute.work")).peekable();
        let is_joining =
            |task: &Thread| task.calls("Thread.join") && (task.calls("sbt.ForkTests") || task.calls(".done("));
        !self.has_forks
            && tasks.peek().is_some()
            && tasks.all(is_joining)
            && self.fresh().any(|thread| thread.calls("ServerSocket.accept"))
    }

    pub fn is_compiling(&self) -> bool {
        self.fresh().any(|thread| thread.calls("at sbt.internal.inc."))
    }

    pub fn is_idle(&self) -> bool {
        self.fresh().all(|thread| thread.condition != Condition::Busy)
    }

    pub fn names_a_thread_after(&self, suite: &str) -> bool {
        let simple_name = suite.rsplit('.').next().unwrap_or_default();
        self.fresh().any(|thread| thread.name.ends_with(&format!("-{simple_name}")))
    }

    fn fresh(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| thread.is_fresh)
    }
}

impl Thread {
    /// Whether, after a program in sbt's JVM has ended, this is likely a part of it that goes on.
    pub fn is_leftover(&self, is_own: IsOwn) -> bool {
        let listens =
            ["Socket.accept", "ChannelImpl.accept", "SelectorImpl.select"].iter().any(|name| self.calls(name));
        let is_sbts_or_idle = self.calls("at sbt.") || self.calls("ThreadPoolExecutor.getTask");
        self.is_fresh
            && (self.frames.iter().any(|frame| is_own(frame)) || (!is_sbts_or_idle && (listens || !self.is_daemon)))
    }

    fn calls(&self, name: &str) -> bool {
        self.frames.iter().any(|frame| frame.contains(name))
    }

    /// Whether the command cannot end before this thread does.
    fn carries_command(&self) -> bool {
        self.is_fresh && (self.calls("at sbt.") || self.frames.first().is_some_and(|frame| frame.contains(".main(")))
    }

    /// The class of the test's body, which is a method that JUnit calls by reflection, or else a function.
    fn likely_suite(&self, is_own: IsOwn) -> Option<String> {
        if !self.calls("at sbt.Test") && !self.calls("at sbt.ForkMain") {
            return None;
        }
        let (callers, inner) = self.frames.split_at(self.frames.iter().position(|frame| is_own(frame))?);
        let is_method = callers.iter().any(|frame| frame.contains("reflect.Method.invoke"));
        let body = inner.iter().find(|frame| !is_method && frame.contains("$anonfun") && is_own(frame));
        let (class, _) = body.unwrap_or(&inner[0]).strip_prefix("at ")?.split_once('(')?.0.rsplit_once('.')?;
        class.split('$').next().map(String::from)
    }

    /// The frames that it has stayed in since `earlier`, if the innermost of those is the build's own or has only
    /// libraries inside it. A busy loop moves among the lines of its method, and in and out of its helpers.
    fn stayed_in(&self, earlier: &Thread, is_own: IsOwn) -> Option<&[String]> {
        let is_busy = self.condition == Condition::Busy || earlier.condition == Condition::Busy;
        let mut shared = self.frames.iter().zip(&earlier.frames).take_while(|(now, then)| now == then).count();
        let method = |thread: &Thread| Some(thread.frames.get(shared)?.split_once('(')?.0.to_owned());
        if is_busy && method(self).is_some() && method(self) == method(earlier) && is_own(&self.frames[shared]) {
            shared += 1;
        }
        let has_left_own = [self, earlier].map(|thread| thread.frames[shared..].iter().any(|frame| is_own(frame)));
        let stayed = &self.frames[..shared];
        let is_loop = is_busy && (has_left_own != [true; 2] || is_own(stayed.last()?));
        ((has_left_own == [false; 2] || is_loop) && stayed.iter().any(|frame| is_own(frame))).then_some(stayed)
    }
}

#[cfg(test)]
mod tests {
    use super::{Condition::*, *};

    /// Frames are `method:line`, outermost first, and those of the build's own are in capitals.
    fn thread(condition: Condition, frames: &str) -> Thread {
        let frames = frames.split(' ').map(|frame| frame.replace(':', "(")).collect();
        let id = (1, "#1".into());
        Thread { id, name: String::new(), condition, is_fresh: true, is_daemon: false, cpu_millis: 0, frames }
    }

    #[test]
    fn a_thread_has_stayed_only_while_its_own_code_has() {
        for (condition, before, after, innermost) in [
            (Waiting, "run:1 TEST:4 sleep:1", "run:1 TEST:4 sleep:1", Some("sleep(1")),
            (Waiting, "run:1 TEST:4 sleep:1", "run:1 TEST:5 sleep:1", None),
            (Waiting, "run:1 park:1", "run:1 park:1", None),
            (Busy, "TEST:4 EOL:7", "TEST:4 EOL:8", Some("EOL(8")),
            (Busy, "TEST:4 EOL:7 append:3", "TEST:4 EOL:7 grow:9", Some("EOL(7")),
            (Busy, "TEST:4 EOL:7 PEEK:1", "TEST:4 EOL:7 SKIP:2", Some("EOL(7")),
            (Busy, "SUITE:2 run:1 FIRST:4", "SUITE:2 run:1 SECOND:9", None),
        ] {
            let before = thread(condition, before);
            let after = thread(condition, after);
            let stayed = after.stayed_in(&before, &|frame| frame.starts_with(char::is_uppercase));
            assert_eq!(stayed.map(|frames| frames.last().unwrap().as_str()), innermost, "{after:?}");
        }
    }

    #[test]
    fn a_thread_that_is_found_reading_is_busy_if_it_used_the_processor() {
        let dump = |cpu: &str| {
            let text = format!(
                "\n\"t\" #7 cpu={cpu}ms elapsed=3.20s\n   java.lang.Thread.State: RUNNABLE\n\
                 \tat java.io.FileInputStream.readBytes(Native Method)\n\tat own.A.f(A.scala:2)\n"
            );
            Dump { threads: parse(&text, 1, Duration::from_secs(10)), has_forks: false, taken: Instant::now() }
        };
        for (cpu, word) in [("10.50", "Waiting"), ("910.50", "Busy")] {
            let earlier = dump("9.10");
            let stuck = dump(cpu).stuck_threads(&earlier, false, &|frame| frame.contains("own."));
            assert!(stuck[0].message.starts_with(word), "{stuck:?}");
        }
    }

    #[test]
    fn the_suite_is_the_class_of_the_tests_body() {
        for frames in [
            "own.Base.withFixture own.Suite.$anonfun$new$1 own.Lib.$anonfun$map$1",
            "java.lang.reflect.Method.invoke own.Suite.adds own.Lib.$anonfun$map$1",
            "lib.Runner.$anonfun$run$1 own.Suite$$anon$1.apply own.Lib.map",
        ] {
            let frames = ["sbt.TestRunner.run"].into_iter().chain(frames.split(' '));
            let frames = frames.map(|method| format!("at {method}(A.scala:1)")).collect();
            let thread = Thread { frames, ..thread(Busy, "") };
            assert_eq!(thread.likely_suite(&|frame| frame.starts_with("at own.")).unwrap(), "own.Suite", "{thread:?}");
        }
    }

    #[test]
    fn a_dump_gives_each_threads_condition_and_age() {
        let text = "1:\n\"a \"b\"\" #7 prio=5 cpu=9.1ms elapsed=3,20s tid=0x1 runnable\n   java.lang.Thread.State: RUNNABLE\n\
            \tat p.A.f(A.scala:2)\n\t- locked <0x1>\n\tat p.A.main(A.scala:1)\n\n\
            \"old\" #8 elapsed=90.00s tid=0x2\n   java.lang.Thread.State: RUNNABLE\n\tat sun.nio.ch.Net.accept(Native Method)\n\n\
            \"x\" #9 tid=0x3\n   java.lang.Thread.State: BLOCKED\n\tat p.A.g(A.scala:3)\n\n\"worker\" #10 daemon elapsed=99.0s\n   Carrying virtual thread #21\n\tat jdk.Continuation.run(C.java:1)\n\
            \tat j.Worker.run(W.java:1)\n   Mounted virtual thread #21\n\tat p.A.spin(A.scala:4)\n\n\"VM Thread\" os_prio=0\n\n\
            Found one Java-level deadlock:\n====\n\"x\":\n\tat p.A.g(A.scala:3)\n";
        let threads = parse(text, 1, Duration::from_secs(10));
        let found: Vec<_> =
            threads.iter().map(|thread| (thread.condition, thread.is_fresh, thread.frames.len())).collect();
        assert_eq!(found, [(Busy, true, 2), (Waiting, false, 1), (Deadlocked, true, 1), (Busy, true, 1)]);
    }
}
