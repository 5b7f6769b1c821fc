//! Suggests real names for a mistyped project or suite.

use super::place::split_class;

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;
/// A name that is much worse than the best one only distracts.
const MAX_BEHIND_BEST: f64 = 0.15;

/// Up to three of `names`, closest first. `wanted` may be a glob, and may lack its package or have the wrong one.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = wanted.replace('*', "").to_lowercase();
    let mut scored: Vec<(f64, &str)> =
        names.into_iter().map(|name| (similarity(wanted.trim_matches('.'), &name.to_lowercase()), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    let floor = scored.first().map_or(0.0, |(best, _)| best - MAX_BEHIND_BEST).max(MIN_SIMILARITY);
    scored.into_iter().take_while(|(score, _)| *score >= floor).take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

fn similarity(wanted: &str, name: &str) -> f64 {
    let edit = strsim::normalized_damerau_levenshtein;
    let (wanted_class, class) = (split_class(wanted).1, split_class(name).1);
    let contained = wanted_class.len() >= 3 && class.contains(wanted_class);
    let by_class = edit(wanted_class, class).max(0.9 * edit(stem(wanted_class), stem(class)));
    // The package only breaks ties, or every suite in a long package would look close.
    by_class.max(if contained { 0.75 } else { 0.0 }) + 0.05 * edit(wanted, name)
}

/// `CartSpec` is a likely slip for `CartSuite`.
fn stem(class: &str) -> &str {
    let stems = ["suite", "spec", "tests", "test"].iter().filter_map(|suffix| class.strip_suffix(suffix));
    stems.into_iter().find(|stem| !stem.is_empty()).unwrap_or(class)
}
