//! Confines paths from an agent or an editor to a workspace root.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use countersign_core::{limits, visible};

/// The real location of a workspace's root folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Workspace {
    root: Arc<Path>,
    /// A file may also be named by its absolute path, as [`countersign_core::scope::Scope`] names one beyond the root.
    pub(crate) takes_absolute_names: bool,
}

/// A path that led inside its workspace when it was checked. It holds no `..` and no symlink.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WorkspacePath {
    workspace: Workspace,
    absolute: PathBuf,
    relative: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error(
        "{} is outside the workspace {}; open its folder to work on it",
        visible::path(real),
        visible::path(root)
    )]
    Outside { real: PathBuf, root: PathBuf },
    #[error("cannot tell where {} leads: {cause}", visible::path(path))]
    Unresolved { path: PathBuf, cause: io::Error },
}

impl Workspace {
    pub fn new(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let real = root.canonicalize().and_then(|real| {
            if real.is_dir() { Ok(real) } else { Err(io::ErrorKind::NotADirectory.into()) }
        });
        real.map(|real| Self { root: real.into(), takes_absolute_names: true }).map_err(|cause| {
            io::Error::new(
                cause.kind(),
                format!("cannot use {} as a workspace: {cause}", visible::path(root)),
            )
        })
    }

    /// Takes `root` as it is, since one that leads into another mount namespace has no real path in this one.
    pub(crate) fn unresolved(root: &Path) -> Self {
        Self { root: root.into(), takes_absolute_names: false }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Checks where `path` really leads. A relative path starts from the root.
    pub fn confine(&self, path: impl AsRef<Path>) -> Result<WorkspacePath, PathError> {
        let path = self.root.join(path);
        let absolute = resolve(&path).map_err(|cause| PathError::Unresolved { path, cause })?;
        match absolute.strip_prefix(&self.root) {
            Ok(relative) => Ok(WorkspacePath {
                workspace: self.clone(),
                relative: relative.to_owned(),
                absolute,
            }),
            Err(_) => Err(PathError::Outside { real: absolute, root: self.root.to_path_buf() }),
        }
    }
}

impl WorkspacePath {
    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    /// Empty for the root itself.
    pub fn relative(&self) -> &Path {
        &self.relative
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }
}

/// Whether any part of `path` is a `.git`, in any case, since macOS opens `.GIT` as the same folder.
pub fn is_in_git(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
}

/// The top of the git checkout that holds `path`. A repository of dotfiles in the `home` folder is no project's.
pub fn checkout_of(path: &Path, home: &Path) -> Option<PathBuf> {
    let mut folders = path.ancestors().take_while(|folder| !home.starts_with(folder));
    folders.find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

/// Where a write to `absolute` would land, whether or not the file and its folders exist yet.
pub fn resolve(absolute: &Path) -> io::Result<PathBuf> {
    #[cfg(target_os = "linux")]
    if absolute.is_absolute() && exists_without_links(absolute).is_some() {
        return Ok(absolute.components().collect());
    }
    resolve_through(absolute, &Path::to_owned)
}

/// The real path of a file that exists. A missing one, as most are that a sandbox looks for, costs one system call.
pub(crate) fn existing(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}

/// Whether `path` exists. `None` unless as much of it as does is free of symlinks and of `..`.
#[cfg(target_os = "linux")]
pub(crate) fn exists_without_links(path: &Path) -> Option<bool> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    if path.as_os_str().as_encoded_bytes().split(|it| *it == b'/').any(|it| it == b"..") {
        return None;
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Ok(_) => Some(true),
        Err(rustix::io::Errno::NOENT) => Some(false),
        Err(_) => None,
    }
}

/// The same for many paths, which share their folders. One that cannot be resolved stays as it is.
pub fn resolve_all(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    fn of(path: &Path, known: &mut HashMap<PathBuf, PathBuf>) -> Option<PathBuf> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return resolve(path).ok();
        };
        if !known.contains_key(path) {
            let mut real = of(parent, known)?;
            descend(&mut real, Path::new(name), &Path::to_owned, &mut 0).ok()?;
            known.insert(path.into(), real);
        }
        known.get(path).cloned()
    }
    let mut known = HashMap::new();
    paths.into_iter().map(|path| of(&path, &mut known).unwrap_or(path)).collect()
}

/// The same, where `locate` says where to look for each path.
pub(crate) fn resolve_through(absolute: &Path, locate: &Locate) -> io::Result<PathBuf> {
    if !absolute.is_absolute() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is not absolute"));
    }
    if absolute.as_os_str().len() >= libc::PATH_MAX as usize {
        return Err(rustix::io::Errno::NAMETOOLONG.into());
    }
    let mut real = PathBuf::new();
    descend(&mut real, absolute, locate, &mut 0)?;
    Ok(real)
}

type Locate<'a> = dyn Fn(&Path) -> PathBuf + 'a;

fn descend(real: &mut PathBuf, path: &Path, locate: &Locate, hops: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                let located = locate(real);
                match located.symlink_metadata() {
                    Ok(metadata) if metadata.is_symlink() => {
                        *hops += 1;
                        if *hops > limits::SYMLINK_HOPS {
                            return Err(rustix::io::Errno::LOOP.into());
                        }
                        let target = located.read_link()?;
                        real.pop();
                        descend(real, &target, locate, hops)?;
                    }
                    // Where case is ignored, this gives the spelling on disk, which is the one that rules name.
                    Ok(_) if cfg!(target_os = "macos") && located == *real => {
                        *real = real.canonicalize()?
                    }
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn confined(path: &str) -> Result<String, PathError> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("work");
        fs::create_dir_all(root.join("src/deep")).unwrap();
        fs::write(root.join("file"), "").unwrap();
        for (link, target) in [
            ("deep", "src/deep"),
            ("out", ".."),
            ("dangling", "src/new"),
            ("dangling-out", "../new"),
            ("loop", "loop"),
            ("../alias", "work"),
        ] {
            symlink(target, root.join(link)).unwrap();
        }
        let alias = folder.path().join("alias");
        let path = Workspace::new(&alias).unwrap().confine(alias.join(path))?;
        assert_eq!(path.absolute(), root.canonicalize().unwrap().join(path.relative()));
        Ok(path.relative().display().to_string())
    }

    #[test]
    fn a_path_names_its_real_place() {
        for (path, expected) in [
            ("./src//a $%#[é].rs", "src/a $%#[é].rs"),
            ("new/folder/file", "new/folder/file"),
            ("deep/../x", "src/x"),
            ("dangling", "src/new"),
            ("out/work/file", "file"),
            (".", ""),
        ] {
            assert_eq!(confined(path).unwrap(), expected);
        }
    }

    #[test]
    fn every_way_out_is_refused() {
        for path in [
            "..",
            "../work2/x",
            "/",
            "out/x",
            "dangling-out",
            "missing/../out/x",
            "missing/../../x",
        ] {
            assert!(matches!(confined(path), Err(PathError::Outside { .. })), "{path}");
        }
    }

    #[test]
    fn a_path_that_leads_nowhere_is_refused() {
        for path in ["loop", "loop/x", "file/x", "nul\0", &"a/".repeat(5000)] {
            assert!(matches!(confined(path), Err(PathError::Unresolved { .. })), "{path}");
        }
    }
}
