//! Measures and shortens text for a result.

/// Shortens `text` to about `limit` bytes. Both ends stay, since long lines often end with the cause.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let cut_from = text.floor_char_boundary(limit * 2 / 3);
    let cut_to = text.ceil_char_boundary(text.len() - limit / 3);
    format!("{} …[{} bytes cut]… {}", &text[..cut_from], cut_to - cut_from, &text[cut_to..])
}

pub fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_string(value).map_or(usize::MAX / 2, |json| json.len())
}
