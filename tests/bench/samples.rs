//! Times in milliseconds, and their percentiles.

use std::time::Instant;

#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.push(since(began));
        result
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// Each time is divided by the one that was measured next to it, so a change in the machine's speed cancels out.
    pub fn median_ratio_to(&self, others: &Self) -> f64 {
        Self(self.0.iter().zip(&others.0).map(|(own, other)| own / other).collect()).median()
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    }
}

pub fn since(start: Instant) -> f64 {
    between(start, Instant::now())
}

pub fn between(start: Instant, end: Instant) -> f64 {
    (end - start).as_secs_f64() * 1000.0
}
