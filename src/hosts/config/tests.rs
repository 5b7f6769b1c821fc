//! An edit keeps all else in the file, and a file that cannot be edited says why.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    HostFile,
    disk::{self, save},
};
use crate::hosts::host::Format;

const JSON: Format = Format::Json;

fn edited(format: Format, text: &str, fields: Value) -> String {
    HostFile::parse(text, format, "servers").unwrap().with_server("sbt", &fields).unwrap()
}

fn added(format: Format, text: &str) -> String {
    edited(format, text, json!({"command": "c"}))
}

fn server_in(format: Format, text: &str) -> Value {
    HostFile::parse(text, format, "servers").unwrap().content["servers"]["sbt"].take()
}

fn complaint(format: Format, text: &str) -> String {
    HostFile::parse(text, format, "servers").err().expect("an error").to_string()
}

#[test]
fn json_keeps_comments_tabs_crlf_and_a_bom() {
    let before = "\u{feff}// top\n{\n\t\"servers\": {\n\t\t\"db\": {\"port\": 1e3}, // theirs\n\t},\n}\n";
    let after = before.replace("theirs\n", "theirs\n\t\t\"sbt\": {\n\t\t\t\"command\": \"c\",\n\t\t},\n");
    assert_eq!(added(JSON, &before.replace('\n', "\r\n")), after.replace('\n', "\r\n"));
}

#[test]
fn json_keeps_comments_between_arguments() {
    let before = r#"{"servers": {"sbt": {"args": [/* a */ "--x", "1" /* b */]}}}"#;
    let after = edited(JSON, before, json!({"args": ["--x", "2"]}));
    assert_eq!(after, before.replace('1', "2"));
}

#[test]
fn json_with_no_value_gains_one() {
    let fresh = "{\n  \"servers\": {\n    \"sbt\": {\n      \"command\": \"c\"\n    }\n  }\n}\n";
    assert_eq!(added(JSON, ""), fresh);
    assert_eq!(added(JSON, "// nothing yet\n"), format!("// nothing yet\n{fresh}"));
}

#[test]
fn of_two_equal_json_keys_the_last_is_edited() {
    assert!(added(JSON, r#"{"servers": {}, "servers": {}}"#).starts_with(r#"{"servers": {}, "servers": {"#));
}

#[test]
fn toml_gains_a_table_at_its_end_and_keeps_crlf_and_a_bom() {
    let before = "\u{feff}# top\n[servers.db]\n  port = 0x10 # theirs\n\n[other]\nnote = '''\na\n'''\n# off = true\n";
    let after = format!("{before}\n[servers.sbt]\ncommand = \"c\"\n");
    assert_eq!(added(Format::Toml, before), after);
    assert_eq!(added(Format::Toml, &before.replace('\n', "\r\n")), after.replace('\n', "\r\n"));
}

#[test]
fn toml_keeps_comments_inside_the_entry() {
    let before = "[servers.sbt]\n# a\ncommand = \"1\" # b\nargs = [\n  \"--x\", # c\n  \"1\", # d\n]\n# e\n";
    let after = edited(Format::Toml, before, json!({"command": "2", "args": ["--x", "2"]}));
    assert_eq!(after, before.replace('1', "2"));
}

#[test]
fn every_way_to_write_a_toml_table_can_be_edited() {
    for before in ["servers = { db = { port = 1 } }", "servers.db.port = 1", "[servers]\ndb.port = 1", "[servers]"] {
        let after = added(Format::Toml, &format!("{before}\n# end\n"));
        assert_eq!(server_in(Format::Toml, &after), json!({"command": "c"}));
        assert!(after.contains("# end"), "{after}");
    }
}

#[test]
fn every_way_to_write_a_toml_entry_can_be_updated() {
    let fields = json!({"command": "c", "args": ["--x"], "seconds": 3});
    for before in [
        "servers = { sbt = { command = 'old' } }",
        "servers.sbt.command = 'old'",
        "[servers]\nsbt = { command = 'old', args = ['a', 'b'] }",
        "[servers]\nsbt.command = 'old'",
        "[servers.'sbt']\ncommand = 'old'\n[other]",
    ] {
        assert_eq!(server_in(Format::Toml, &edited(Format::Toml, before, fields.clone())), fields, "{before}");
    }
}

#[test]
fn a_keys_line_is_found_below_the_same_words_elsewhere() {
    let json =
        "{\"args\": 1,\n\"servers\": {\n\"db\": {\"command\": \"sbt\", \"args\": []},\n\"sbt\": {\n\"args\": 1}}}";
    let toml = "args = 1\n[servers.db]\nargs = ['sbt']\n[servers.sbt]\nargs = 1";
    for (format, text) in [(JSON, json), (Format::Toml, toml)] {
        let fault = HostFile::parse(text, format, "servers").unwrap().fault(&["sbt", "args"], "here");
        assert_eq!(fault.to_string(), "line 5: here");
    }
}

#[test]
fn awkward_text_is_escaped() {
    let fields = json!({"command": "a \"b\" 'c' \\d\n値"});
    for format in [JSON, Format::Toml] {
        assert_eq!(server_in(format, &edited(format, "", fields.clone())), fields);
    }
}

#[test]
fn the_line_at_fault_is_named() {
    for (format, text, start) in [
        (JSON, "{\n\"a\": 1\n\"b\": 2}", "line 2: "),
        (JSON, "{\n'a': 1}", "line 2: "),
        (JSON, "{\n\n<<<<<<< HEAD\n}", "line 3: "),
        (JSON, "\n[]", "line 2: expected an object"),
        (JSON, "{\n\"servers\": []}", "line 2: `servers` must be a map"),
        (Format::Toml, "a = 1\na = 2", "line 2: duplicate key"),
        (Format::Toml, "a = 1\n[[servers]]", "line 2: `servers` must be a map"),
    ] {
        assert!(complaint(format, text).starts_with(start), "{}", complaint(format, text));
    }
}

#[test]
fn endless_nesting_is_an_error() {
    let brackets = "[".repeat(100_000);
    assert!(complaint(JSON, &brackets).starts_with("line 1: "));
    assert!(complaint(Format::Toml, &format!("a = {brackets}")).starts_with("line 1: "));
}

#[test]
fn a_file_that_is_not_small_utf8_text_is_refused() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("settings.json");
    let refusal = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        disk::read(&file).unwrap_err().to_string()
    };
    assert_eq!(refusal(b"{\n\"caf\xe9\": 1}"), "line 2: the text is not UTF-8");
    assert_eq!(refusal(&vec![b' '; (16 << 20) + 1]), "it is larger than 16777216 bytes");
    assert_eq!(disk::read(folder.path()).unwrap_err().to_string(), "it is not a regular file");
}

#[test]
fn saving_follows_a_link_and_keeps_permissions() {
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("link");
    let target = folder.path().join("dotfiles/target");
    let mode = || target.metadata().unwrap().permissions().mode() & 0o777;
    symlink("dotfiles/target", &link).unwrap();
    save(&link, "new", 0o600).unwrap();
    assert_eq!(mode(), 0o600);

    fs::set_permissions(&target, Permissions::from_mode(0o664)).unwrap();
    save(&link, "newer", 0o600).unwrap();
    assert!(link.is_symlink());
    assert_eq!((fs::read_to_string(&target).unwrap().as_str(), mode()), ("newer", 0o664));
    assert_eq!(fs::read_dir(target.parent().unwrap()).unwrap().count(), 1);

    fs::set_permissions(&target, Permissions::from_mode(0o444)).unwrap();
    assert_eq!(save(&link, "newest", 0o600).unwrap_err().to_string(), "it is read-only");
    assert_eq!(fs::read_dir(target.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_loop_of_links_is_an_error() {
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("link");
    symlink("link", &link).unwrap();
    assert!(save(&link, "", 0o600).unwrap_err().is::<std::io::Error>());
}
