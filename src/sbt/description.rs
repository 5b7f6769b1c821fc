//! Reads what `show thisProject` prints, which is sbt's only account of the ties between projects.

use std::path::Path;

use super::{answer::Answer, discovery::real_path};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub id: String,
    pub is_aggregate: bool,
    pub dependencies: Vec<Dependency>,
    /// The names of its plugins, as one text.
    pub plugins: String,
}

/// One `dependsOn`.
#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    /// `None` for a project of another build.
    pub project: Option<String>,
    /// Such as `compile->compile;test->test`.
    pub mapping: String,
}

impl Description {
    /// The projects in an answer. `None` if there is none, or one is in an unknown form or of another build.
    pub fn read_all(answer: &Answer, root: &Path, projects: &[crate::project::Project]) -> Option<Vec<Self>> {
        let read = |text: &str| {
            let (id, rest) = text.split_once(", base: ")?;
            let (outline, plugins) = rest.rsplit_once(", configurations: ")?;
            let (outline, dependencies) = outline.split_once(", dependencies: ").unwrap_or((outline, ""));
            let base = Path::new(outline.split(", aggregate: ").next()?);
            let base = base.canonicalize().unwrap_or(base.into());
            projects.iter().find(|project| project.id == id && project.base == base)?;
            let dependencies = dependencies.split("ProjectRef(").skip(1).map(|text| Dependency::read(text, root));
            Some(Self {
                id: id.into(),
                is_aggregate: outline.contains(", aggregate: "),
                dependencies: dependencies.collect::<Option<_>>()?,
                plugins: plugins.into(),
            })
        };
        let mut texts: Vec<_> = answer.shown().filter_map(|line| line.strip_prefix("Project(id ")).collect();
        texts.sort_unstable();
        texts.dedup();
        texts.first()?;
        texts.into_iter().map(read).collect()
    }
}

impl Dependency {
    /// Reads `file:/build/,core),Some(test->test))`.
    fn read(text: &str, root: &Path) -> Option<Self> {
        let (reference, mapping) = text.rsplit_once("),Some(").or(text.rsplit_once("),None"))?;
        let (build, id) = reference.rsplit_once(',')?;
        let mapping = mapping.split(')').next().filter(|mapping| !mapping.is_empty()).unwrap_or("compile");
        Some(Self { project: (real_path(build)? == root).then(|| id.into()), mapping: mapping.into() })
    }
}
