//! Warms the compiler of an sbt that has nothing to compile.

use std::fs;

use super::output::Output;
use crate::{call::Call, files::written_at, sbt::discovery::file_path};

/// A compiler's first run in a JVM takes seconds. This deletes the newest main class and the newest test class, whose
/// sources are the likeliest to be edited next. They are ones that Zinc knows, so it compiles those two again.
pub async fn give_the_compiler_work(call: &Call<'_>, projects: &[String]) {
    for configuration in ["Compile", "Test"] {
        let mut classes = Vec::new();
        for project in projects {
            let key = call.client.dialect.setting_key(project, configuration, "classDirectory");
            let folder = call.client.setting(&key).await.ok().flatten().as_deref().and_then(file_path);
            let output = folder.and_then(|folder| Output::read(&call.run.root, folder));
            classes.extend(output.map(|output| output.products).unwrap_or_default());
        }
        let _ = classes.iter().max_by_key(|class| written_at(class)).map(fs::remove_file);
    }
}
