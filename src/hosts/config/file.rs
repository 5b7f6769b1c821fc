//! What is the same for JSON and TOML: the file's shape, which fields to write, and the check of an edit.

use anyhow::{Error, Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::{disk::fault_after, json, toml};
use crate::hosts::host::Format;

const BOM: &str = "\u{feff}";

/// A file that parses, and whose servers are a map.
pub struct HostFile {
    format: Format,
    servers_key: &'static str,
    bom: &'static str,
    text: String,
    pub content: Value,
}

impl HostFile {
    pub fn parse(text: &str, format: Format, servers_key: &'static str) -> Result<Self> {
        let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
        let content = if format == Format::Toml { toml::parse(text) } else { json::parse(text, json::WIDEST) }?;
        let blank_start = text.len() - text.trim_start().len();
        ensure!(content.is_object(), fault_after(&text[..blank_start], "expected an object"));
        let file = HostFile { format, servers_key, bom, text: text.into(), content };
        let has_map = file.content.get(servers_key).is_none_or(Value::is_object);
        ensure!(has_map, file.fault(&[], &format!("`{servers_key}` must be a map of names to servers")));
        Ok(file)
    }

    /// The text once the server `name` has these fields. Only what differs is touched, and no field is removed.
    pub fn with_server(&self, name: &str, fields: &Value) -> Result<String> {
        let mut intended = self.content.clone();
        let present = std::mem::replace(&mut intended[self.servers_key][name], fields.clone());
        let changes = fields.as_object().into_iter().flatten().filter(|(key, value)| present[key] != **value).collect();
        let edit = if self.format == Format::Toml { toml::edit } else { json::edit };
        let edited = edit(&self.text, self.servers_key, name, changes)?;
        // These are the user's own settings, so the editor's work is checked before it is saved.
        let is_right = Self::parse(&edited, self.format, self.servers_key).is_ok_and(|file| file.content == intended);
        ensure!(is_right, "its layout cannot be edited without changing other settings");
        Ok(format!("{}{edited}", self.bom))
    }

    /// The syntax that we can edit but that the host does not read, if there is any.
    pub fn rejected_syntax(&self) -> Option<Error> {
        if self.format == Format::Toml { None } else { json::parse(&self.text, self.format).err() }
    }

    /// An error that names the line of a key below the servers' map. Each key is sought after the one that holds it.
    pub fn fault(&self, keys: &[&str], what: &str) -> Error {
        let mut offset = 0;
        for key in [self.servers_key].iter().chain(keys) {
            let as_key = Regex::new(&format!(r#"\b{}["']?\s*[:=.\]]"#, regex::escape(key)));
            offset = as_key.ok().and_then(|as_key| as_key.find_at(&self.text, offset)).map_or(offset, |it| it.end());
        }
        fault_after(&self.text[..offset], what)
    }
}
