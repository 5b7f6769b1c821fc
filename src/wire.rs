//! The types that `build.rs` generates from `schema/`.

#![allow(clippy::derivable_impls, clippy::large_enum_variant, reason = "generated code")]

/// The tools' arguments and result.
pub mod tool {
    include!(concat!(env!("OUT_DIR"), "/tool.rs"));
}

/// Messages on sbt's socket, and the files that say where it is.
pub mod sbt {
    include!(concat!(env!("OUT_DIR"), "/sbt.rs"));
}

/// Messages on our stdin and stdout.
pub mod mcp {
    include!(concat!(env!("OUT_DIR"), "/mcp.rs"));
}
