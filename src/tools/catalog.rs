//! What `tools/list` publishes: derived from the generated types by `cargo xtask regen`, and checked in.

use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value};

use crate::wire::{
    mcp::{Tool, ToolAnnotations},
    tool::{CancelArguments, OutputArguments, RunResult, SbtArguments},
};

pub const INSTRUCTIONS: &str = "Use the `sbt` tool for every sbt command (compile, test, testOnly, run, scalafmt), \
    never `sbt` in a shell: it talks to an sbt that is already warm. Trust `status`, and read `problems` for the \
    causes. Do not rerun a command to see more: `sbt_output` searches the log of an earlier run. When `status` is \
    `running`, the command goes on: wait with `sbt_output`, or stop it with `sbt_cancel`. In a git worktree, pass \
    `directory`.";

pub fn published() -> Vec<Tool> {
    serde_json::from_str(include_str!("../../schema/generated/tools.json")).expect("`cargo xtask regen` wrote it")
}

/// What `published` should be.
pub fn derive() -> Vec<Tool> {
    let hints = |read_only_hint, destructive_hint| Some(ToolAnnotations { read_only_hint, destructive_hint });
    vec![
        tool::<SbtArguments>("sbt", None),
        tool::<OutputArguments>("sbt_output", hints(Some(true), None)),
        tool::<CancelArguments>("sbt_cancel", hints(None, Some(false))),
    ]
}

fn tool<Arguments: JsonSchema>(name: &str, annotations: Option<ToolAnnotations>) -> Tool {
    let mut input_schema = flat_schema::<Arguments>(&[]);
    let description = input_schema.shift_remove("description").and_then(|text| text.as_str().map(String::from));
    // Three copies of the result's descriptions would cost a model more than they tell it.
    let output_schema = flat_schema::<RunResult>(&["description", "minimum"]);
    Tool { name: name.into(), description: description.unwrap_or_default(), input_schema, output_schema, annotations }
}

/// Some host breaks on each of `$ref`, `$schema`, `anyOf`, a list of types and `format`.
fn flat_schema<T: JsonSchema>(also_without: &'static [&str]) -> Map<String, Value> {
    let flatten = move |schema: &mut schemars::Schema| {
        if let Some(Value::Array(types)) = schema.get("type").cloned() {
            schema.insert("type".into(), types[0].clone());
        }
        for keyword in ["title", "format"].iter().chain(also_without) {
            schema.remove(*keyword);
        }
    };
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let schema = settings.with_transform(RecursiveTransform(flatten)).into_generator().into_root_schema_for::<T>();
    schema.as_object().cloned().unwrap_or_default()
}
