//! A folder of classes, and what Zinc's analysis beside it says of them.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use regex::regex;
use zip::ZipArchive;

use crate::{
    files::{matching, written_at},
    project::root::has_extension,
    sbt::discovery::file_path,
};

pub struct Output {
    pub classes: PathBuf,
    pub analysis: PathBuf,
    /// The class files that Zinc knows the source of, and so replaces or deletes as needed.
    pub products: BTreeSet<PathBuf>,
    /// Relative to the build's root.
    pub sources: BTreeSet<PathBuf>,
    /// Holds the files that sbt has copied in among the classes.
    pub resources: BTreeSet<PathBuf>,
}

impl Output {
    /// `None` unless there is an analysis, in the form that we know, of a compile into this very folder.
    pub fn read(root: &Path, classes: PathBuf) -> Option<Self> {
        // As in `test-classes`, `test-zinc` and `test-sync`.
        let start = classes.to_str()?.strip_suffix("classes")?;
        let analysis = matching(format!("{start}zinc").as_ref(), "inc_compile*").max_by_key(|file| written_at(file))?;
        let mut bytes = Vec::new();
        let mut archive = ZipArchive::new(File::open(&analysis).ok()?).ok()?;
        archive.by_name("inc_compile.bin").ok()?.read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The analysis is binary, but holds each path as plain text. Since sbt 1.4 it starts so inside the build.
        let named_file = regex!(r"\$\{BASE\}/([^{\x00-\x1f]+?\.(?:class|scala|java))");
        let named = named_file.captures_iter(&text).map(|found| PathBuf::from(&found[1]));
        let (products, sources): (BTreeSet<_>, _) = named.partition(|file| has_extension(file, "class"));
        let products = products.iter().map(|file| root.join(file)).filter(|file| file.starts_with(&classes)).collect();
        let copied = fs::read_to_string(format!("{start}sync/copy-resource")).unwrap_or_default();
        let locate = |name| file_path(name).unwrap_or(root.join(name.trim_start_matches("${BASE}/")));
        let resources = copied.split('"').map(locate).collect();
        text.contains(classes.to_str()?).then_some(Self { classes, analysis, products, sources, resources })
    }
}
