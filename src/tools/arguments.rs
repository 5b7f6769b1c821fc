//! Normalises, validates and then deserializes a tool's arguments, with messages that say what would work.

use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::log::clip;

/// `name` is a definition in `schema/tool/arguments.json`.
pub fn parse<T: DeserializeOwned>(name: &str, given: Value) -> Result<T, String> {
    let given: Option<Map<String, Value>> =
        serde_json::from_value(given).map_err(|error| format!("The arguments must be a JSON object: {error}."))?;
    let schemas: Value = include_str!("../../schema/tool/arguments.json").parse().expect("build.rs read it");
    let schema = &schemas["$defs"][name];
    let properties = &schema["properties"];
    let mut arguments = json!({});
    for (name, value) in given.unwrap_or_default() {
        // Models fill in every field, so an empty one counts as none.
        let is_unset = value.is_null() || value == "";
        // Gemini CLI adds `wait_for_previous` to every tool for its own scheduler, and then passes it on.
        if !is_unset && name != "wait_for_previous" {
            arguments[&name] = whole_number(&properties[&name], &value).unwrap_or(value);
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
    match error.kind() {
        // No other argument of any tool is required.
        ValidationErrorKind::Required { .. } => {
            "`command` is required. Give one as typed in the sbt shell, such as `compile`.".into()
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
            let meaning = properties[name]["description"].as_str().unwrap_or_default();
            format!("`{name}` must be {kind}, not {}. {meaning}", clip(&error.instance().to_string(), 60))
        }
    }
}
