//! Programs beside the build, and expressions, on real sbt.

use std::{fs, io::Read, net::TcpStream, path::PathBuf};

use harness::{Build, Client, wait_until};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

crate::case::cases!("replies":
    console_carries_over, console_middle_values, program_thread_fails, restart_server, run_leaves_server,
    wait_for_without_newline,
);

const GREETING: &str = "app/src/main/scala/Greeting.scala";

/// The result once it listens, and its port.
fn serve(client: &mut Client, command: &str, timeout: u64) -> (Value, u16) {
    let mut result = client.call("sbt", json!({"command": command, "wait_for": "listening on", "timeout": timeout}));
    while result["status"] == "running" && !mentions(&result, "matched `wait_for`") {
        result = client.call("sbt_output", json!({"wait_for": "listening on"}));
    }
    assert_has(&result, "running", &["Listening on"]);
    let port = output_lines(&result).iter().find_map(|line| line.strip_prefix("Listening on ")?.parse().ok());
    (result, port.unwrap())
}

/// `None` if nothing listens.
fn fetch(port: u16) -> Option<String> {
    let mut text = String::new();
    TcpStream::connect(("127.0.0.1", port)).ok()?.read_to_string(&mut text).ok()?;
    Some(text)
}

fn cancel(client: &mut Client, result: &Value) -> Value {
    client.call("sbt_cancel", json!({"run": result["run"]}))
}

fn service() -> Build {
    real_build("my shöp", &["tests/builds/service"])
}

#[test]
fn a_server_runs_beside_the_build() {
    let mut build = service();
    build.add_jvm_options("-Dflavour=plain");
    build.environment.push(("REGION", "sbt's".into()));
    let mut served = Served::new(build);
    served.build.environment.pop();
    let (build, mut client) = (&served.build, served.client());
    let root = build.root.display();

    let (first, port) = serve(&mut client, r#"app/compile; runMain shop.Server 0 a "b c""#, 300);
    assert!(!mentions(&first, "Attributed") && !mentions(&first, "`timeout` ends"), "{first:#}");
    let (second, other_port) = serve(&mut client, "forked / run 0", 10);
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(11);
    assert!(!mentions(&second, "north"), "the environment may hold secrets: {second:#}");
    let files = walkdir::WalkDir::new(&build.root).into_iter().flatten().map(|entry| entry.into_path());
    let leaks = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains("REGION -> north"));
    assert_eq!(files.filter(leaks).min(), None);

    // The class is first loaded after the edit, and must still be the old one.
    build.write(GREETING, build.read(GREETING).replace("hello", "welcome"));
    assert_has(&client.sbt("app/test; app/package"), "succeeded", &[]);
    // sbt 2 hands every program over with the options of a fork.
    let flavour = if is_sbt_2() { "None" } else { "Some(plain)" };
    assert_eq!(fetch(port).unwrap(), format!("hello List(a|b c, {flavour}, Some(sbt's), {root})"));
    assert_has(
        &client.call("sbt_output", json!({"run": first["run"], "wait_for": "serving"})),
        "running",
        &["serving"],
    );
    let clash = client.complete(json!({"command": format!("runMain shop.Server {port}"), "wait_for": "Listening"}));
    assert_has(&clash, "failed", &[]);
    assert_eq!(clash["problems"][0]["at"], "app/src/main/scala/Server.scala:8", "{clash:#}");
    assert!(mentions(&clash["problems"], "BindException") && clash.get("tests").is_none(), "{clash:#}");

    assert_has(&cancel(&mut client, &first), "cancelled", &[]);
    assert_eq!(fetch(port), None);
    serve(&mut client, &format!("runMain shop.Server {port}"), 300);
    assert!(fetch(port).unwrap().starts_with("welcome"));

    let mut start = |command: &str, timeout: u64| {
        client.complete(json!({"command": command, "wait_for": "never printed", "timeout": timeout}))
    };
    assert_has(&start("app/run 0", 60), "failed", &["shop.Chatter", "shop.Server"]);
    assert_has(&start("runMain shop.Server 0", 4), "timed_out", &["Listening"]);
    assert_has(&start("ap/run", 60), "failed", &["nearest: app"]);
    assert_has(&start("lib/test; runMain shop.Chatter 1", 60), "no_tests_ran", &["1 xxx"]);
    let chatter = client.complete(json!({"command": "runMain shop.Chatter 30000", "wait_for": "^1 x"}));
    assert_has(&chatter, "succeeded", &["30000 xxx", "newest lines"]);
    let page = client.call("sbt_output", json!({"from_line": 20000, "tail_lines": 1}));
    let before = chatter["lines"]["total"].as_u64().unwrap() - 30000;
    assert_has(&page, "succeeded", &[&format!("{} xxx", 20000 - before)]);
    assert_has(&client.call("sbt_output", json!({"grep_pattern": "^100 x"})), "succeeded", &["matched none"]);
    let background = client.complete(json!({"command": "bgRunMain shop.Chatter 0", "wait_for": "never printed"}));
    assert_has(&background, "succeeded", &["before a line matched `wait_for`"]);

    std::thread::sleep(deadline.saturating_duration_since(std::time::Instant::now()));
    let forked = fetch(other_port).unwrap();
    let is_in = |folder: &str| forked == format!("hello List(, Some(a, b), Some(north, east), {root}{folder})");
    // From 2.0.4 on, a fork works in sbt's own folder.
    assert!(is_in("/forked") || (is_sbt_2() && is_in("")), "{forked}");
    signal(client.pid().into(), Signal::SIGKILL);
    wait_until("nothing listens", SOON, || fetch(port).or(fetch(other_port)).is_none());

    a_redefined_run_stays_in_sbt(&served);
    expressions_are_evaluated(&served);
    let mut client = served.client();
    assert_has(&client.complete(json!({"command": "forked/run 0", "timeout": 4})), "timed_out", &[]);
    assert!(!mentions(&wait_for_end(&mut client), "inside sbt"));
    let unforked = client.complete(json!({"command": "runMain shop.Server 0", "timeout": 3}));
    assert_has(&unforked, "timed_out", &[]);
    assert_eq!(mentions(&unforked, "still running inside sbt"), !is_sbt_2(), "{unforked:#}");
}

fn a_redefined_run_stays_in_sbt(served: &Served) {
    let mut client = served.client();
    let (server, _) = serve(&mut client, "custom/run", 2);
    let behind = client.call("sbt", json!({"command": "lib/compile"}));
    assert_has(&behind, "running", &["Not started yet", server["run"].as_str().unwrap()]);
    assert!(behind["seconds"].as_f64().unwrap() < 40.0, "{behind:#}");
    assert_has(&client.call("sbt_output", json!({"run": server["run"], "wait": 4})), "running", &[]);
    let stopped = cancel(&mut client, &server);
    assert_has(&stopped, "cancelled", &["Stopped politely"]);
    assert!(!mentions(&stopped, "inside sbt"), "{stopped:#}");
    assert_has(&wait_for_end(&mut client), "succeeded", &[]);
}

fn expressions_are_evaluated(served: &Served) {
    let (build, mut client) = (&served.build, served.client());
    let mut evaluate = |command: &str, input: &str, timeout: u64| {
        client.complete(json!({"command": command, "input": input, "timeout": timeout}))
    };
    for project in ["newest", "three", "two", "lib"] {
        let mut evaluate = |input: &str| evaluate(&format!("{project}/console"), input, 280);
        let cart = build.read("shared/Cart.scala");
        let values =
            evaluate("def twice(n: Int) =\r\n  n * 2 // größe\r\nprint(\"größe\\n\")\ntwice(Cart.total(one)) // end");
        assert_has(&values, "succeeded", &["größe", ": Int = 2"]);
        assert!(output_lines(&values).len() <= 4 && !mentions(&values, "List(1)"), "{values:#}");
        assert_has(&evaluate("twice(1)"), "failed", &["twice"]);
        assert_has(&evaluate("Cart.dearest(Nil)"), "failed", &["empty.max", "shared/Cart.scala:5"]);
        let unshowable = "20 + 1\ncase class P(n: Int)\nobject P { val one = P(1) }\nP.one\n\
            new Object { override def toString = Cart.dearest(Nil).toString }\n99";
        let unshowable = evaluate(unshowable);
        assert_has(&unshowable, "failed", &["= 21", "= P(1)", "empty.max", "line 5 of `input`"]);
        assert_eq!(unshowable["problems"][0]["at"], "shared/Cart.scala:5", "{unshowable:#}");
        assert!(!mentions(&unshowable["output"], "= 99") && !mentions(&unshowable, "Evaluate"), "{unshowable:#}");
        assert_has(&evaluate("def open = {"), "failed", &[]);
        assert_has(&evaluate("Cart.old"), "failed", &["deprecated"]);
        build.write("shared/Cart.scala", cart.replace("def total", "def added = 41\n  def total"));
        assert_has(&evaluate("Cart.added + 1"), "succeeded", &["42"]);
        build.write("shared/Cart.scala", cart);
    }
    assert_has(&evaluate("app/Test/console", "new shop.GreetingSuite().testNames", 60), "succeeded", &["it greets"]);
    assert_has(&evaluate("console", "new Thread(() => Thread.sleep(999999)).start()", 60), "succeeded", &[]);
    wait_until("only sbt and one spare are left", SOON, || jvms(build).len() == 2);
    assert_has(&evaluate("console", "sys.exit(0)", 60), "failed", &["exit code 0"]);
    assert_has(&evaluate("console", "List.fill(9999)(new Array[Long](9999999)).size", 60), "failed", &["OutOfMemory"]);
    assert_has(&evaluate("console", "while (true) {}", 3), "timed_out", &[]);
    wait_until("only sbt and one spare are left", SOON, || jvms(build).len() == 2);
    assert_has(&evaluate("li/console", "1", 60), "failed", &["nearest: lib"]);
    assert_has(&evaluate("console", &"1\n".repeat(40_000), 60), "not_run", &["64 KiB"]);
    assert_has(&evaluate("compile", "1", 60), "not_run", &["`input`"]);
    assert_has(&evaluate("console", "", 60), "not_run", &["\"input\""]);
}

#[test]
fn an_sbt_of_ours_is_replaced_when_a_stopped_program_lives_on_in_it() {
    let build = service();
    let mut client = client(&build, &["--autostart"]);
    client.begin_call("sbt", json!({"command": "runMain shop.Server 0"}));
    let mut port = None;
    wait_until("it listens", harness::DEADLINE, || {
        let result = client.call("sbt_output", json!({"wait_for": "Listening"}));
        port = output_lines(&result).iter().find_map(|line| line.strip_prefix("Listening on ")?.parse().ok());
        port.is_some()
    });
    assert_has(&client.call("sbt_cancel", json!({})), "cancelled", &["a new one is starting"]);
    assert_eq!(fetch(port.unwrap()), None);
}
