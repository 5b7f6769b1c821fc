//! Normalises, validates and then deserializes a tool's arguments, with messages that say what would work.

use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::log::{clip, pattern::Pattern};

/// `name` is a definition in `schema/tool/arguments.json`.
pub fn parse<T: DeserializeOwned>(name: &str, given: Value) -> Result<T, String> {
    if !given.is_object() && !given.is_null() {
        return Err(format!("The arguments must be a JSON object, not {}.", clip(&given.to_string(), 80)));
    }
    let schemas: Value = include_str!("../../schema/tool/arguments.json").parse().expect("build.rs read it");
    let schema = &schemas["$defs"][name];
    let properties = &schema["properties"];
    let mut arguments = json!({});
    for (name, value) in given.as_object().into_iter().flatten() {
        // Gemini CLI adds `wait_for_previous` to every tool for its own scheduler, and then passes it on.
        if !value.is_null() && name != "wait_for_previous" {
            arguments[name] = whole_number(&properties[name], value).unwrap_or(value.clone());
        }
    }
    let validator = jsonschema::validator_for(schema).expect("a valid schema");
    let faults: Vec<_> = validator.iter_errors(&arguments).take(3).map(|error| explain(&error, properties)).collect();
    if !faults.is_empty() {
        return Err(faults.join(" "));
    }
    serde_json::from_value(arguments).map_err(|error| format!("Bad arguments: {error}."))
}

/// Models send `"20"` and `20.0` for 20. A number too large to hold becomes the largest.
fn whole_number(schema: &Value, value: &Value) -> Option<Value> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (schema["type"] == "integer" && number >= 0.0 && number.fract() == 0.0).then(|| (number as u64).into())
}

fn explain(error: &jsonschema::ValidationError, properties: &Value) -> String {
    let meaning = |name: &str| properties[name]["description"].as_str().unwrap_or_default();
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            format!("`{name}` is required, such as \"compile\". {}", meaning(name))
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let known: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            format!(
                "Unknown argument `{}`. The arguments are: {}.",
                clip(&unexpected.join("`, `"), 100),
                known.join(", ")
            )
        }
        _ => {
            let name = error.instance_path().as_str().trim_start_matches('/');
            let kind = if properties[name]["type"] == "integer" { "a whole number, 0 or more" } else { "a string" };
            format!("`{name}` must be {kind}, not {}. {}", clip(&error.instance().to_string(), 60), meaning(name))
        }
    }
}

/// An empty pattern counts as none, since models fill in every field.
pub fn pattern(name: &str, source: &Option<String>) -> Result<Option<Pattern>, String> {
    let compile = |source| Pattern::new(source).map_err(|error| format!("`{name}` {error}."));
    source.as_deref().filter(|source| !source.is_empty()).map(compile).transpose()
}
