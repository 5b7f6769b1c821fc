//! What setup writes for each host, and what it keeps of an entry that is already there.

use std::fs;

use clap::ValueEnum;
use serde_json::json;

use super::*;
use crate::hosts::fixture::World;

fn fresh_entry(world: &World, host: Host, server_args: &[&str]) -> serde_json::Value {
    world.setup(host, server_args).unwrap();
    world.entry(host)
}

#[test]
fn each_host_gets_what_it_needs() {
    let world = World::new();
    let entry = |host| fresh_entry(&world, host, &[]);
    assert_eq!(entry(Host::ClaudeCode), json!({"type": "stdio", "command": "sbt-mcp", "args": []}));
    assert_eq!(entry(Host::Vscode), json!({"type": "stdio", "command": "sbt-mcp", "args": []}));
    assert_eq!(entry(Host::Gemini), json!({"command": "sbt-mcp", "args": []}));
    assert_eq!(entry(Host::Zed), json!({"command": "sbt-mcp", "args": []}));
    assert_eq!(entry(Host::Copilot), entry(Host::ClaudeCode));
    assert_eq!(entry(Host::Opencode), json!({"type": "local", "command": ["sbt-mcp"]}));
    for host in [Host::Antigravity, Host::Junie, Host::Kiro] {
        assert_eq!(entry(host), json!({"command": "sbt-mcp", "args": ["--directory", "~/shop"]}));
    }
    assert_eq!(entry(Host::Cursor)["args"], json!(["--directory", "${workspaceFolder}"]));
    assert_eq!(entry(Host::Codex)["env_vars"].as_array().unwrap()[..3], ["JAVA_HOME", "JAVA_OPTS", "SBT_OPTS"]);
    for name in ["SBT_MCP_COMPILE_AHEAD", "SBT_MCP_WARM"] {
        assert!(entry(Host::Codex)["env_vars"].as_array().unwrap().contains(&name.into()));
    }
    assert_eq!(entry(Host::Codex)["tool_timeout_sec"], 300);
    assert_eq!(
        entry(Host::ClaudeDesktop),
        json!({
            "command": "~/bin/sbt-mcp",
            "args": ["--directory", "~/shop"],
            "env": {"JAVA_HOME": "/opt/jdk", "SBT_OPTS": "-Dpassword=hush"},
        })
    );
}

#[test]
fn claude_desktop_gets_path_once_it_has_to_start_sbt() {
    let world = World::new();
    world.setup(Host::ClaudeDesktop, &[]).unwrap();
    let report = world.setup(Host::ClaudeDesktop, &["--autostart"]).unwrap();
    assert_eq!(world.entry(Host::ClaudeDesktop)["env"]["PATH"], "~/bin");
    assert!(report.starts_with("Changed `args`, `env` of") && !report.contains("hush"), "{report}");
}

#[test]
fn a_committed_file_holds_nothing_of_this_machine() {
    let world = World::with_build_in("api");
    let launcher = world.root.join("tools/sbt").display().to_string();
    for &host in Host::value_variants()
        .iter()
        .filter(|host| host.profile().starts_in_workspace || host.profile().workspace_variable.is_some())
    {
        world.setup(host, &["--autostart", "--sbt", &launcher]).unwrap();
        let text = world.shorten(&world.read(host));
        assert!(!["~", "hush", "/opt/jdk"].iter().any(|private| text.contains(private)), "{text}");
    }
}

#[test]
fn a_second_run_changes_nothing() {
    for world in [World::new(), World::with_build_in("my api"), World::new().without_path()] {
        for &host in Host::value_variants() {
            let flags = ["--autostart", "--sbt", "/opt/sbt", "--reply-within=20"];
            world.setup(host, &flags).unwrap();
            let first = world.read(host);
            assert!(world.setup(host, &flags).unwrap().contains("needs no change"));
            assert_eq!(world.read(host), first);
        }
    }
}

#[test]
fn a_build_in_a_subfolder_is_named_from_the_checkouts_top() {
    let world = World::with_build_in("services/api");
    assert_eq!(fresh_entry(&world, Host::Codex, &[])["args"], json!(["--directory", "./services/api"]));
    assert_eq!(fresh_entry(&world, Host::Vscode, &[])["args"][1], "${workspaceFolder}/services/api");
    assert!(world.machine.home.join("shop/.codex/config.toml").exists());
}

#[test]
fn a_file_nearer_to_the_build_is_preferred() {
    let world = World::with_build_in("api");
    fs::write(world.root.join(".mcp.json"), "").unwrap();
    assert_eq!(fresh_entry(&world, Host::ClaudeCode, &[])["args"], json!([]));
    assert!(!world.machine.home.join("shop/.mcp.json").exists());
}

#[test]
fn a_home_folder_in_git_is_not_taken_for_the_checkout() {
    let world = World::new();
    fs::rename(world.root.join(".git"), world.machine.home.join(".git")).unwrap();
    assert_eq!(world.site(Host::Cursor).file, world.root.join(".cursor/mcp.json"));
}

#[test]
fn a_program_that_is_not_on_path_is_named_as_portably_as_the_host_allows() {
    let world = World::new().without_path();
    assert_eq!(fresh_entry(&world, Host::Cursor, &[])["command"], "${userHome}/bin/sbt-mcp");
    assert_eq!(fresh_entry(&world, Host::Gemini, &[])["command"], "${HOME}/bin/sbt-mcp");
    assert!(world.setup(Host::Zed, &[]).unwrap().contains("~/bin/sbt-mcp may not exist on other machines"));
}

#[test]
fn the_users_own_flags_and_keys_stay() {
    let world = World::new();
    let entry = json!({
        "command": "${HOME}/bin/sbt-mcp",
        "args": ["--max-output=9000", "--directory", "/gone", "--no-reload", "--reply-within=20"],
        "trust": true,
    });
    world.write(Host::Gemini, &json!({"mcpServers": {"sbt": entry}}).to_string());
    assert_eq!(
        fresh_entry(&world, Host::Gemini, &["--max-output", "9000", "--reply-within", "30", "--autostart"]),
        json!({
            "command": "${HOME}/bin/sbt-mcp",
            "args": ["--max-output=9000", "--no-reload", "--reply-within", "30", "--autostart"],
            "trust": true,
        })
    );
}

#[test]
fn opencodes_command_is_one_list_in_either_of_its_files() {
    let world = World::with_build_in("api").without_path();
    world.write_in_home("shop/opencode.jsonc", r#"{"mcp": {"sbt": {"command": ["/gone/sbt-mcp", "--no-reload"]}}}"#);
    assert_eq!(
        fresh_entry(&world, Host::Opencode, &["--autostart"]),
        json!({"command": ["{env:HOME}/bin/sbt-mcp", "--no-reload", "--directory", "./api", "--autostart"]})
    );
    assert!(!world.machine.home.join("shop/opencode.json").exists());
}

#[test]
fn a_program_in_npms_cache_is_copied_out_and_the_copy_is_kept_up_to_date() {
    let mut world = World::new();
    let cached = world.machine.home.join("cache/node_modules/.bin");
    fs::create_dir_all(cached.parent().unwrap()).unwrap();
    fs::rename(world.machine.home.join("bin"), &cached).unwrap();
    world.machine.variables.insert("PATH".into(), cached.display().to_string());
    world.machine.this_program = cached.join("sbt-mcp");
    for version in ["old", "new"] {
        fs::write(&world.machine.this_program, version).unwrap();
        assert!(!world.setup(Host::ClaudeCode, &[]).unwrap().contains("Warning"));
        assert_eq!(world.entry(Host::ClaudeCode)["command"], "${HOME}/.local/share/sbt-mcp/bin/sbt-mcp");
        assert_eq!(fs::read_to_string(world.machine.lasting_copy().unwrap()).unwrap(), version);
    }
}

#[test]
fn the_users_own_codex_settings_stay() {
    let world = World::new();
    let own = "command = '/gone/sbt-mcp'\ntool_timeout_sec = 900.0\nenv_vars = ['TZ', { name = 'JAVA_HOME' }]";
    world.write(Host::Codex, &format!("[mcp_servers.sbt]\n{own}\n"));
    let entry = fresh_entry(&world, Host::Codex, &[]);
    assert_eq!((&entry["command"], &entry["tool_timeout_sec"]), (&json!("sbt-mcp"), &json!(900.0)));
    let names = entry["env_vars"].as_array().unwrap();
    assert_eq!(names[..3], [json!("TZ"), json!({"name": "JAVA_HOME"}), json!("JAVA_OPTS")]);
}

#[test]
fn of_several_entries_the_one_for_this_build_is_updated() {
    let world = World::with_build_in("web");
    let serving = |folder| json!({"command": "sbt-mcp", "args": ["--directory", folder]});
    world.write(Host::Zed, &json!({"context_servers": {"sbt": serving("api"), "web": serving("web")}}).to_string());
    let report = world.setup(Host::Zed, &["--autostart"]).unwrap();
    assert!(report.starts_with("Changed `args` of the server `web`"), "{report}");
    assert_eq!(world.entry(Host::Zed), serving("api"));
}

#[test]
fn an_entry_that_is_not_ours_to_edit_is_left_alone() {
    for (entry, complaint) in [
        (r#"{"command": "npx"}"#, "line 2: there is a server `sbt` whose command is not sbt-mcp"),
        ("{\"command\": \"sbt-mcp\",\n\"args\": \"--autostart\"}", "line 3: `args` must be a list of strings"),
        ("{\"command\": \"sbt-mcp\",\n\"args\": [\"--max-output\", 9]}", "line 3: `args` must be a list of strings"),
    ] {
        let world = World::new();
        let text = format!("{{\"mcpServers\": {{\n\"sbt\": {entry}}}}}");
        world.write(Host::ClaudeCode, &text);
        let error = world.setup(Host::ClaudeCode, &[]).unwrap_err();
        assert!(error.starts_with(&format!("~/shop/.mcp.json was left alone: {complaint}")), "{error}");
        assert_eq!(world.read(Host::ClaudeCode), text);
    }
}

#[test]
fn syntax_that_the_host_rejects_is_kept_with_a_warning() {
    let world = World::new();
    world.write(Host::ClaudeCode, "// mine\n{}");
    assert!(world.setup(Host::ClaudeCode, &[]).unwrap().contains("Warning: line 1: Comments are not allowed"));
    assert!(world.read(Host::ClaudeCode).starts_with("// mine\n"));
}

#[test]
fn printing_shows_what_would_be_written_and_writes_nothing() {
    for &host in Host::value_variants() {
        let world = World::new();
        let shown = setup_site(&world.site(host), &[], true).unwrap();
        assert!(!world.site(host).file.exists());
        world.setup(host, &[]).unwrap();
        assert!(shown.contains(&world.read(host)), "{shown}");
    }
}
