//! The processes below a server, to check what they were started with and that they end.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::{eventually, tools};

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    parent: u32,
    pub command_line: String,
}

impl Process {
    /// Whether its program has this file name.
    pub fn is(&self, name: &str) -> bool {
        self.command_line.split(' ').next().and_then(|program| program.rsplit('/').next())
            == Some(name)
    }

    pub fn kill(&self) {
        assert!(self.try_kill(), "{self:?} had ended already");
    }

    pub fn try_kill(&self) -> bool {
        kill_process(Pid::from_raw(self.pid as i32).expect("a process id"), Signal::KILL).is_ok()
    }
}

/// Every live process below `ancestor`, parents first, apart from the analyser that the server keeps.
pub fn below(ancestor: u32) -> Vec<Process> {
    let all = live();
    let children =
        |parent: u32| all.iter().filter(move |process| process.parent == parent).cloned();
    let mut found: Vec<_> = children(ancestor).collect();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children(process.pid));
        next += 1;
    }
    found.retain(|it| !it.command_line.ends_with("__analyse"));
    found
}

#[track_caller]
pub fn wait_until_ended(processes: &[Process]) {
    assert!(!processes.is_empty(), "there was no process to watch");
    for process in processes {
        eventually(&format!("{process:?} to end"), || {
            live().iter().all(|other| other.pid != process.pid)
        });
    }
}

fn live() -> Vec<Process> {
    let listing =
        Command::new(tools::system("ps")).args(["-Aww", "-o", "pid=,ppid=,stat=,args="]).output();
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let is_zombie = words.next()?.starts_with('Z');
        (!is_zombie).then(|| Process {
            pid,
            parent,
            command_line: words.collect::<Vec<_>>().join(" "),
        })
    };
    String::from_utf8_lossy(&listing.expect("ps runs").stdout).lines().filter_map(parse).collect()
}
