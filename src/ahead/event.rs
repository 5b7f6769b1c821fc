//! The latest news of compiling ahead, in a file that `watch` and `doctor` read.

use std::{path::Path, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::log::store;

const FILE: &str = "ahead.json";
const VERSION: u32 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: SystemTime,
    pub text: String,
    pub is_off: bool,
}

pub fn last_event(root: &Path) -> Option<Event> {
    store::read(root, FILE, VERSION)
}

pub fn publish(root: &Path, text: String, is_off: bool) {
    let _ = store::replace(root, FILE, VERSION, &Event { time: SystemTime::now(), text, is_off });
}
