//! Reads and edits TOML.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Key, de, ser::ValueSerializer};

use super::disk::fault_after;

pub fn parse(text: &str) -> Result<Value> {
    de::from_str(text)
        .map_err(|error| fault_after(&text.as_bytes()[..error.span().map_or(0, |span| span.start)], error.message()))
}

/// Sets these fields of the server `name`.
pub fn edit(text: &str, servers_key: &str, name: &str, changes: Vec<(&String, &Value)>) -> Result<String> {
    // A new server gets a table at the end. That is no valid TOML if it has one, or if the servers are an inline table.
    let gap = if text.is_empty() { "" } else { "\n" };
    let with_new_table = format!("{text}{gap}[{servers_key}.{}]\n", Key::new(name));
    let mut document: DocumentMut = with_new_table.parse().or_else(|_| text.parse())?;
    for (key, wanted) in changes {
        let field = &mut document[servers_key][name][key];
        if let (Some(array), Value::Array(items)) = (field.as_array_mut(), wanted) {
            edit_array(array, items);
            continue;
        }
        let mut value = wanted.serialize(ValueSerializer::new())?;
        if let Some(present) = field.as_value() {
            // The comment after it.
            *value.decor_mut() = present.decor().clone();
        }
        *field = value.into();
    }
    // toml_edit writes every line with LF.
    let edited = document.to_string();
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Works item by item, so that comments between them stay. Only strings are ever changed or added.
fn edit_array(array: &mut Array, wanted: &[Value]) {
    for (index, item) in wanted.iter().enumerate() {
        match (array.get(index), item.as_str()) {
            (None, Some(text)) => array.push(text),
            (Some(present), Some(text)) if present.as_str() != Some(text) => drop(array.replace(index, text)),
            _ => {}
        }
    }
    while array.len() > wanted.len() {
        array.remove(wanted.len());
    }
}
