//! The fuzz targets. Each takes any bytes, and panics if the code under test breaks a promise.

mod agent;
mod framing;
mod journal;
pub mod json_lines;
mod proxy;
pub mod shell;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Its input is mostly JSON, one value on each line.
    pub is_json_lines: bool,
}

pub const TARGETS: &[Target] = &[
    Target { name: "framing", run: framing::run, is_json_lines: false },
    Target { name: "claude", run: agent::claude, is_json_lines: true },
    Target { name: "codex", run: agent::codex, is_json_lines: true },
    Target { name: "acp", run: agent::acp, is_json_lines: true },
    Target { name: "journal", run: journal::run, is_json_lines: true },
    Target { name: "proxy", run: proxy::run, is_json_lines: false },
    Target { name: "shell", run: shell::run, is_json_lines: false },
];

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    pub fn seeds(target: &str) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
        fs::read_dir(folder).unwrap().map(|seed| fs::read(seed.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn every_seed_passes_its_target() {
        for target in super::TARGETS {
            let seeds = seeds(target.name);
            assert!(!seeds.is_empty(), "{} has no seeds", target.name);
            seeds.iter().for_each(|seed| (target.run)(seed));
        }
    }
}
