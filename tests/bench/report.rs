//! Figures beside their targets, as the Markdown table in `docs/performance.md`.

use std::{fmt, fs, thread};

use countersign_tests::tools;

const BEGIN: &str = "<!-- Written by `cargo xtask bench --write`. -->\n";
const END: &str = "<!-- End of the written part. -->\n";

#[derive(Clone, Copy)]
pub struct Figure(f64, &'static str);

pub fn ms(value: f64) -> Figure {
    Figure(value, "ms")
}

pub fn mib(value: f64) -> Figure {
    Figure(value, "MiB")
}

pub fn times(value: f64) -> Figure {
    Figure(value, "times")
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let decimals = match *self {
            Self(100.0.., _) => 0,
            Self(..10.0, "times") => 2,
            _ => 1,
        };
        write!(out, "{:.decimals$} {}", self.0, self.1)
    }
}

pub struct Row {
    measure: String,
    figure: Figure,
    beside: String,
    /// In words, and whether it is met.
    target: Option<(String, bool)>,
}

impl Row {
    pub fn new(measure: impl Into<String>, figure: Figure) -> Self {
        Self { measure: measure.into(), figure, beside: String::new(), target: None }
    }

    /// What ten times the input costs. Linear growth would give 10, and the rest is room for caches and noise.
    pub fn growth(measure: &str, small: f64, large: f64) -> Self {
        Self::new(format!("Growth: {measure}"), times(large / small)).at_most(12.0)
    }

    /// As [`Self::growth`], for a cost that should not depend on the input at all.
    pub fn flat(measure: &str, small: f64, large: f64) -> Self {
        Self::growth(measure, small, large).at_most(2.0)
    }

    pub fn beside(self, beside: String) -> Self {
        Self { beside, ..self }
    }

    pub fn at_most(self, limit: f64) -> Self {
        let Figure(value, unit) = self.figure;
        self.target(format!("at most {limit} {unit}"), value <= limit)
    }

    pub fn at_least(self, limit: f64) -> Self {
        let Figure(value, unit) = self.figure;
        self.target(format!("at least {limit} {unit}"), value >= limit)
    }

    pub fn target(self, words: impl Into<String>, is_met: bool) -> Self {
        Self { target: Some((words.into(), is_met)), ..self }
    }

    pub fn is_missed(&self) -> bool {
        matches!(self.target, Some((_, false)))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (target, result) = match &self.target {
            Some((words, is_met)) => (words.as_str(), if *is_met { "met" } else { "**missed**" }),
            None => ("", ""),
        };
        let Self { measure, figure, beside, .. } = self;
        write!(out, "| {measure} | {figure} | {beside} | {target} | {result} |")
    }
}

pub fn table(rows: &[Row]) -> String {
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    let head = "| Measure | Countersign | Beside it | Target | Result |\n|---|--:|---|---|---|";
    format!("Measured by `cargo xtask bench` on {}.\n\n{head}\n{lines}", hardware())
}

pub fn write_into_docs(table: &str) {
    let path = tools::repository().join("docs/performance.md");
    let page = fs::read_to_string(&path).expect("docs/performance.md");
    let (before, rest) = page.split_once(BEGIN).expect("the mark where the table begins");
    let (_, after) = rest.split_once(END).expect("the mark where the table ends");
    fs::write(path, format!("{before}{BEGIN}\n{table}\n{END}{after}")).expect("a writable page");
}

fn hardware() -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let processor = proc_field("cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let memory = proc_mib("meminfo", "MemTotal") / 1024.0;
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let kernel = release.split('.').take(2).collect::<Vec<_>>().join(".");
    format!("{cores} cores ({processor}) with {memory:.0} GiB of memory, under Linux {kernel}")
}

/// A size in a file under `/proc`.
pub fn proc_mib(file: &str, name: &str) -> f64 {
    let field = proc_field(file, name).unwrap_or_else(|| panic!("/proc/{file} has no {name}"));
    field.trim_end_matches(" kB").parse::<f64>().expect("a size in kB") / 1024.0
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{file}")).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().into())
}
