//! Finding programs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_host::programs::{Finder, NotFound};

use crate::support::{write, write_program};

struct Machine(tempfile::TempDir);

impl Machine {
    fn with(programs: &[&str]) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        for folder in ["project", "home"] {
            fs::create_dir(machine.at(folder)).unwrap();
        }
        programs.iter().for_each(|program| write_program(&machine.at(program), ":"));
        machine
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// In `path`, `@` stands for the machine's root.
    fn finder(&self, workspace: &str, path: &str) -> Finder {
        let path = path.replace('@', self.0.path().to_str().unwrap());
        Finder::new(&[self.at(workspace)], path.as_ref(), &self.at("home"))
    }
}

#[test]
fn empty_relative_and_in_workspace_entries_are_skipped() {
    let machine = Machine::with(&["project/tool", "project/bin/tool", "good/tool"]);
    symlink(machine.at("project/bin"), machine.at("link-in")).unwrap();
    symlink(machine.at("good"), machine.at("project/link-out")).unwrap();
    let finder = machine
        .finder("project", ":.:bin:@/project:@/project/bin:@/link-in:@/project/link-out:@/good");
    assert_eq!(finder.find("tool").unwrap().path(), machine.at("good/tool"));
    assert_eq!(std::env::split_paths(&finder.search_path()).next().unwrap(), machine.at("good"));
}

#[test]
fn a_link_that_passes_through_the_workspace_is_not_trusted() {
    let machine = Machine::with(&["good/tool", "links/other"]);
    symlink("../good/tool", machine.at("project/hop")).unwrap();
    symlink("../project/hop", machine.at("links/tool")).unwrap();
    symlink("loop", machine.at("links/loop")).unwrap();
    let finder = machine.finder("project", "@/links:@/good");
    assert_eq!(finder.find("tool").unwrap().path(), machine.at("good/tool"));
    assert!(finder.find("loop").is_err());
}

#[test]
fn a_minimal_path_still_finds_the_usual_installs_and_the_newest_node() {
    let nodes =
        ["home/.nvm/versions/node/v9.1.0/bin/node", "home/.nvm/versions/node/v20.3.0/bin/node"];
    let machine = Machine::with(&["home/.local/bin/claude", nodes[0], nodes[1]]);
    let finder = machine.finder("project", "");
    assert_eq!(finder.find("claude").unwrap().path(), machine.at("home/.local/bin/claude"));
    assert_eq!(finder.find("node").unwrap().path(), machine.at(nodes[1]));
    assert!(
        std::env::split_paths(&finder.search_path())
            .any(|folder| folder.join("node") == machine.at(nodes[1]))
    );
}

#[test]
fn a_failure_lists_the_places_searched_and_an_install_is_then_noticed_and_pinned() {
    let machine = Machine::with(&["project/bin/tool"]);
    write(&machine.at("first/tool"), "not executable");
    let finder = machine.finder("project", "@/project/bin:@/first:@/second");
    let message = finder.find("tool").unwrap_err().to_string();
    for place in ["/first", "/home/.local/bin", "/usr/bin", "inside the workspace", "/project/bin"]
    {
        assert!(message.contains(place), "{message}");
    }
    write_program(&machine.at("second/tool"), ":");
    let found = finder.find("tool").unwrap();
    write_program(&machine.at("first/tool"), ":");
    assert_eq!(finder.find("tool").unwrap(), found);
}

#[test]
fn a_configured_command_must_be_absolute_and_outside_the_workspace() {
    let machine = Machine::with(&["project/tool", "home/my tools/tool"]);
    let finder = machine.finder("project", "");
    assert_eq!(
        finder.find(machine.at("project/tool")),
        Err(NotFound::InWorkspace(machine.at("project/tool")))
    );
    assert_eq!(finder.find("./tool"), Err(NotFound::Relative("./tool".into())));
    assert_eq!(finder.find(machine.at("home")), Err(NotFound::NotExecutable(machine.at("home"))));
    assert_eq!(finder.find("~/my tools/tool").unwrap().path(), machine.at("home/my tools/tool"));
}

#[test]
fn a_workspace_that_is_the_home_folder_or_the_root_still_finds_programs() {
    let machine = Machine::with(&["home/tool", "home/.local/bin/tool"]);
    assert_eq!(
        machine.finder("home", "@/home").find("tool").unwrap().path(),
        machine.at("home/.local/bin/tool")
    );
    assert_eq!(machine.finder("/", "/bin").find("sh").unwrap().path(), Path::new("/bin/sh"));
}
