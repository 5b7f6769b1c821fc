//! What `tools/list` publishes: derived from the generated types by `cargo xtask regen`, and checked in.

use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value};

use crate::wire::{
    mcp::{Tool, ToolAnnotations},
    tool::{CancelArguments, OutputArguments, RunResult, SbtArguments},
};

/// Codex shows only the first 250 characters, so they are whole sentences with all that matters most.
pub const INSTRUCTIONS: &str = "Use the `sbt` tool for every sbt command (compile, test, testOnly, run), never `sbt` \
    in a shell: it talks to a warm sbt. Trust `status`; `problems` has the causes. On `running`, wait with \
    `sbt_output`, which also searches earlier logs. `sbt_cancel` stops a command. In a git worktree, pass \
    `directory`.";

pub fn published() -> Vec<Tool> {
    serde_json::from_str(include_str!("../../schema/generated/tools.json")).expect("`cargo xtask regen` wrote it")
}

/// What `published` should be.
pub fn derive() -> Vec<Tool> {
    let hints = |read_only, may_do_anything| ToolAnnotations {
        read_only_hint: Some(read_only),
        destructive_hint: Some(may_do_anything),
        open_world_hint: Some(may_do_anything),
    };
    vec![
        // A command can delete files, download or publish.
        tool::<SbtArguments>("sbt", hints(false, true)),
        tool::<OutputArguments>("sbt_output", hints(true, false)),
        tool::<CancelArguments>("sbt_cancel", hints(false, false)),
    ]
}

fn tool<Arguments: JsonSchema>(name: &str, annotations: ToolAnnotations) -> Tool {
    let mut input_schema = flat_schema::<Arguments>(&[]);
    let description = input_schema.shift_remove("description").unwrap_or_default();
    // Three copies of the result's descriptions would cost a model more than they tell it.
    let output_schema = flat_schema::<RunResult>(&["description", "minimum"]);
    Tool {
        name: name.into(),
        description: description.as_str().unwrap_or("").into(),
        input_schema,
        output_schema,
        annotations: Some(annotations),
    }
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
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let schema = settings.with_transform(RecursiveTransform(flatten)).into_generator().into_root_schema_for::<T>();
    schema.as_object().cloned().unwrap_or_default()
}
