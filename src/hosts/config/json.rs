//! Reads and edits JSON with comments.

use anyhow::{Result, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::{Value, json};

use crate::hosts::host::Format;

pub const WIDEST: Format = Format::JsonWithCommentsAndTrailingCommas;

pub fn parse(text: &str, format: Format) -> Result<Value> {
    Ok(tree(text, format)?.to_serde_value().unwrap_or(json!({})))
}

/// Sets these fields of the server `name`.
pub fn edit(text: &str, servers_key: &str, name: &str, changes: Vec<(&String, &Value)>) -> Result<String> {
    let root = tree(text, WIDEST)?;
    let servers = property(&root.object_value_or_set(), servers_key).object_value_or_set();
    let server = property(&servers, name).object_value_or_set();
    for (key, wanted) in changes {
        let field = property(&server, key);
        match (field.array_value(), wanted) {
            (Some(array), Value::Array(items)) => edit_array(&array, items),
            _ => field.set_value(input(wanted)),
        }
    }
    Ok(root.to_string())
}

/// Adds it if it is missing. Of two equal keys, hosts take the last.
fn property(object: &CstObject, key: &str) -> CstObjectProp {
    let last = object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(key));
    last.unwrap_or_else(|| object.append(key, CstInputValue::Null))
}

/// Works item by item, so that comments between them stay.
fn edit_array(array: &CstArray, wanted: &[Value]) {
    let mut present = array.elements().into_iter();
    for item in wanted {
        match present.next().and_then(|node| node.as_string_lit()) {
            Some(text) => drop(text.replace_with(input(item))),
            None => drop(array.append(input(item))),
        }
    }
    present.for_each(CstNode::remove);
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), input(field))).collect())
        }
        Value::String(text) => text.into(),
        // The text of a number is written as it is, which also suits `true` and `null`.
        other => CstInputValue::Number(other.to_string()),
    }
}

fn tree(text: &str, format: Format) -> Result<CstRootNode> {
    // The parser's defaults accept JSON5 and missing commas, which no host does.
    let options = ParseOptions {
        allow_comments: format != Format::Json,
        allow_trailing_commas: format == WIDEST,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| anyhow!("line {}: {}", error.line_display(), error.kind()))
}
