//! Generates the wire types from `schema/` with typify.

use std::{env, error::Error, fs, path::Path};

use typify::{TypeSpace, TypeSpaceSettings};

fn main() -> Result<(), Box<dyn Error>> {
    let mut published = TypeSpaceSettings::default();
    published.with_derive("schemars::JsonSchema".into()).with_derive("PartialEq".into());
    let mut plain = TypeSpaceSettings::default();
    plain.with_derive("PartialEq".into());

    generate("tool.rs", &["tool/arguments.json", "tool/result.json"], &published)?;
    generate("sbt.rs", &["sbt/messages.json"], &plain)?;
    generate("mcp.rs", &["mcp/messages.json"], &plain)
}

/// Reads `$defs` alone: a schema's root is for validators, and typify has no `if`/`then`.
fn generate(module: &str, schemas: &[&str], settings: &TypeSpaceSettings) -> Result<(), Box<dyn Error>> {
    let mut types = TypeSpace::new(settings);
    for schema in schemas {
        println!("cargo::rerun-if-changed=schema/{schema}");
        let mut root: serde_json::Value = serde_json::from_slice(&fs::read(Path::new("schema").join(schema))?)?;
        let definitions: std::collections::BTreeMap<String, _> = serde_json::from_value(root["$defs"].take())?;
        types.add_ref_types(definitions)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join(module), types.to_stream().to_string())?)
}
