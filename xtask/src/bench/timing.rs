//! Times contenders in turns, and takes medians.

use std::time::Instant;

/// Each contender's median in milliseconds. The order rotates, so that warming up and noise favour nobody.
pub fn race<const N: usize>(rounds: usize, contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    take_turns(rounds, |turn| time(&mut *contenders[turn]))
}

/// The same, for contenders that time only part of their turn.
pub fn take_turns<const N: usize>(rounds: usize, mut take: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for turn in (0..rounds).flat_map(|round| (0..N).map(move |offset| (round + offset) % N)) {
        times[turn].push(take(turn));
    }
    times.map(median)
}

pub fn time(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

pub fn mebibytes(kibibytes: Option<u64>) -> String {
    kibibytes.map_or("unknown".into(), |size| format!("{:.1} MiB", size as f64 / 1024.0))
}
