//! A build as it is on disk: its root, and the files that define it. It knows nothing of the server.

pub mod definition;
pub mod fingerprint;
pub mod paths;
pub mod root;

use std::{
    fs,
    path::{Path, PathBuf},
};

/// A project of the build, as sbt describes it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Project {
    pub id: String,
    pub base: PathBuf,
    pub scala: String,
    /// `Test / target`, which holds its test reports.
    pub test_target: Option<PathBuf>,
}

pub fn properties_file(root: &Path) -> PathBuf {
    root.join("project/build.properties")
}

/// `sbt.version`, read as sbt's launcher reads it.
pub fn declared_version(root: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(properties_file(root)).ok()?).into_owned();
    let mut properties = java_properties::read(text.trim_start_matches('\u{feff}').as_bytes()).ok()?;
    properties.remove("sbt.version").map(|version| version.trim().to_owned()).filter(|version| !version.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_however_the_file_was_saved() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("project")).unwrap();
        for text in
            ["sbt.version=1.9.9", "\u{feff}sbt.version = 1.9.9 \r\n", "# größe\n#sbt.version=1\n sbt.version: 1.9.9\n"]
        {
            fs::write(properties_file(root.path()), text).unwrap();
            assert_eq!(declared_version(root.path()).unwrap(), "1.9.9", "{text:?}");
        }
    }
}
