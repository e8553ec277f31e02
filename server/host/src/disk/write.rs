//! Changes what a [`Place`] holds, keeping a file's owner, mode, attributes and hard links.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use countersign_core::change::Digest;
use rustix::fs::{self, AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::place::{CAREFULLY, Found, OpenFile, PERMISSION_BITS, Place, Source, sync_folder};
use super::{Cause, Manner};

impl Place {
    /// Puts `bytes` where `old` was found. With no `mode`, a file keeps its own and a new one follows the umask.
    pub fn write(
        &self,
        old: &Found,
        bytes: Source<'_>,
        mode: Option<u32>,
        manner: Manner,
    ) -> Result<(), Cause> {
        let (Found::File(file), false) = (old, manner.parts_links) else {
            return self.swap_in(old, bytes, mode, manner.staging);
        };
        let mode = mode.unwrap_or(file.metadata.mode() & PERMISSION_BITS);
        // A large file is never written in place, as a failure could not be taken back.
        let (Source::Bytes(old_bytes), Source::Bytes(new_bytes)) = (file.source(), bytes) else {
            return self.swap_in(old, bytes, Some(mode), manner.staging);
        };
        if old_bytes == new_bytes {
            return Ok(file.handle.set_permissions(Permissions::from_mode(mode))?);
        }
        if file.metadata.nlink() == 1 {
            match self.swap_in(old, bytes, Some(mode), manner.staging) {
                // The owner cannot be kept, the folder cannot be written, or the file is a mount point.
                Err(Cause::Io(error))
                    if matches!(
                        error.kind(),
                        io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
                    ) => {}
                result => return result,
            }
        }
        self.overwrite(old, file, new_bytes, mode)
    }

    pub fn remove(&self, old: &Found) -> Result<(), Cause> {
        self.check_still(old)?;
        fs::unlinkat(&self.folder, &self.name, AtFlags::empty())?;
        Ok(sync_folder(&self.folder, self.is_synced)?)
    }

    /// Fails if anything is at `target`.
    pub fn move_to(&self, target: &Self) -> Result<(), Cause> {
        let (from, to) = (&self.folder, &target.folder);
        match fs::renameat_with(from, &self.name, to, &target.name, fs::RenameFlags::NOREPLACE) {
            // Some network file systems cannot promise that.
            Err(Errno::INVAL) if !target.is_taken() => {
                fs::renameat(from, &self.name, to, &target.name)
            }
            result => result,
        }?;
        Ok(sync_folder(to, target.is_synced)?)
    }

    pub fn is_taken(&self) -> bool {
        fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn symlink(&self, old: &Found, target: &Path) -> Result<(), Cause> {
        self.through_spare_name(old, |spare| Ok(fs::symlinkat(target, &self.folder, spare)?))
    }

    /// Makes a folder here if there is nothing, and gives it `mode`.
    pub fn set_folder(&self, mode: u32) -> Result<(), Cause> {
        match fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => fs::mkdirat(&self.folder, &self.name, Mode::RWXU)?,
            Ok(found) if fs::FileType::from_raw_mode(found.st_mode).is_dir() => {}
            found => return Err(found.map_or_else(Cause::from, |_| Cause::Changed)),
        }
        Ok(fs::chmodat(&self.folder, &self.name, Mode::from_raw_mode(mode as _), AtFlags::empty())?)
    }

    /// Fails unless this is an empty folder.
    pub fn remove_folder(&self) -> Result<(), Cause> {
        Ok(fs::unlinkat(&self.folder, &self.name, AtFlags::REMOVEDIR)?)
    }

    /// Writes a new file and gives it the name, which parts it from the old file's hard links.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn swap_in(
        &self,
        old: &Found,
        bytes: Source<'_>,
        mode: Option<u32>,
        staging: Option<&Path>,
    ) -> Result<(), Cause> {
        let created_mode = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        #[cfg(target_os = "linux")]
        if self.swap_in_unnamed(old, bytes, mode, created_mode, staging)? {
            return Ok(sync_folder(&self.folder, self.is_synced)?);
        }
        self.through_spare_name(old, |spare| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | CAREFULLY;
            self.fill(
                &fs::openat(&self.folder, spare, flags, created_mode)?.into(),
                old,
                bytes,
                mode,
            )
        })
    }

    /// The new file has no name in the workspace until it has the final one, so a kill leaves nothing there.
    /// False when the file system cannot do that.
    #[cfg(target_os = "linux")]
    fn swap_in_unnamed(
        &self,
        old: &Found,
        bytes: Source<'_>,
        mode: Option<u32>,
        created_mode: Mode,
        staging: Option<&Path>,
    ) -> Result<bool, Cause> {
        use std::os::fd::{AsRawFd, BorrowedFd};

        let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
        let Ok(file) = fs::openat(&self.folder, ".", flags, created_mode).map(File::from) else {
            return Ok(false);
        };
        self.fill(&file, old, bytes, mode)?;
        let source = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link = |folder: BorrowedFd, name: &OsStr| {
            fs::linkat(fs::CWD, &source, folder, name, AtFlags::SYMLINK_FOLLOW)
        };
        if matches!(old, Found::Nothing) {
            return match link(self.folder.as_fd(), &self.name) {
                Err(Errno::EXIST) => Err(Cause::Changed),
                linked => Ok(linked.is_ok()),
            };
        }
        // Only a rename can replace a file, and that needs a name: outside the workspace, if on the same mount.
        if let Some(outside) = staging {
            let staged = outside.join(file.metadata()?.ino().to_string());
            if link(fs::CWD, staged.as_os_str()).is_ok() {
                return self.take_name(old, fs::CWD, staged.as_os_str()).map(|()| true);
            }
        }
        match self.through_spare_name(old, |spare| Ok(link(self.folder.as_fd(), spare)?)) {
            Err(Cause::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// The spare name follows from the file's, so that trying again after a kill clears it away. The write lock
    /// keeps two writers from sharing it.
    fn through_spare_name(
        &self,
        old: &Found,
        create: impl FnOnce(&OsStr) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let spare = format!(".countersign-{:.16}.tmp", Digest::of(self.name.as_encoded_bytes()));
        let clear = || fs::unlinkat(&self.folder, &spare, AtFlags::empty()).ok();
        clear();
        let result =
            create(spare.as_ref()).and_then(|()| self.take_name(old, &self.folder, spare.as_ref()));
        clear();
        result.and_then(|()| Ok(sync_folder(&self.folder, self.is_synced)?))
    }

    fn take_name(&self, old: &Found, folder: impl AsFd, name: &OsStr) -> Result<(), Cause> {
        self.check_still(old)?;
        Ok(fs::renameat(folder, name, &self.folder, &self.name)?)
    }

    fn overwrite(
        &self,
        old: &Found,
        file: &OpenFile,
        bytes: &[u8],
        mode: u32,
    ) -> Result<(), Cause> {
        let handle = File::from(fs::openat(
            &self.folder,
            &self.name,
            OFlags::WRONLY | CAREFULLY,
            Mode::empty(),
        )?);
        if handle.metadata()?.ino() != file.metadata.ino() {
            return Err(Cause::Changed);
        }
        self.check_still(old)?;
        let put = |bytes: &[u8]| {
            handle.write_all_at(bytes, 0)?;
            handle.set_len(bytes.len() as u64)?;
            handle.sync_all()
        };
        // The old bytes' blocks are still allocated, so they fit back even on a full disk.
        put(bytes).inspect_err(|_| drop(put(&file.bytes)))?;
        if handle.metadata()?.mode() & PERMISSION_BITS != mode {
            handle.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Syncing takes long enough for the user to save, so this runs last before each change.
    fn check_still(&self, old: &Found) -> Result<(), Cause> {
        let is_same = match (old, &self.read()?) {
            (Found::Nothing, Found::Nothing) => true,
            (Found::File(old), Found::File(now)) => {
                old.bytes == now.bytes && (!old.bytes.is_empty() || old.digest() == now.digest())
            }
            (Found::Symlink(old), Found::Symlink(now)) => old == now,
            _ => false,
        };
        if is_same { Ok(()) } else { Err(Cause::Changed) }
    }

    fn fill(
        &self,
        file: &File,
        old: &Found,
        bytes: Source<'_>,
        mode: Option<u32>,
    ) -> Result<(), Cause> {
        bytes.write_to(file)?;
        if let Found::File(old) = old {
            let (created, owner) = (file.metadata()?, (old.metadata.uid(), old.metadata.gid()));
            if (created.uid(), created.gid()) != owner {
                fchown(file, Some(owner.0), Some(owner.1))?;
            }
            copy_attributes(&old.handle, file);
        }
        if let Some(mode) = mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(if self.is_synced { file.sync_all() } else { Ok(()) }?)
    }
}

/// Extended attributes hold access lists and labels. Those that we may not set are skipped.
fn copy_attributes(from: &File, to: &File) {
    const LARGEST: usize = 64 * 1024;
    if fs::flistxattr(from, &mut [0u8; 1][..]) == Ok(0) {
        return;
    }
    let (mut names, mut value) = (vec![0u8; LARGEST], vec![0u8; LARGEST]);
    let listed = fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    // A capability was granted to the old bytes, and any write drops it.
    for name in names[..listed]
        .split(|byte| *byte == 0)
        .filter(|name| !matches!(*name, b"" | b"security.capability"))
    {
        if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
            fs::fsetxattr(to, name, &value[..length], XattrFlags::empty()).ok();
        }
    }
}
