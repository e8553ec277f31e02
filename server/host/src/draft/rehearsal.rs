//! Puts the files in a draft as they would land, for as long as a command runs on them.
//!
//! The draft's own versions are noted durably first. Whatever next reads the draft puts them back, also after a kill.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::any_path::AnyPath;
use countersign_core::change::Content;
use countersign_core::version::Version;

use super::ledger::{Backend, Ledger};
use super::{Draft, Error};
use crate::disk::{self, Manner};
use crate::folders::replace_durably;

impl Draft {
    /// `None` stands for a file as the user has it.
    pub fn rehearse(&self, mut files: BTreeMap<PathBuf, Option<Version>>) -> Result<(), Error> {
        self.catch_up()?;
        let mut ledger = self.ledger();
        // A copy does not show what the user has changed since it was made.
        if let (Backend::Copy { .. }, Ok(start)) = (&ledger.backend, self.store.load(&ledger.start))
        {
            for change in self.store.snapshot()?.changes_since(&start).files {
                files.entry(change.path).or_default();
            }
        }
        let mut wanted = Vec::new();
        for (path, version) in files {
            let version = version.map_or_else(|| disk::version(&self.workspace, &path), Ok);
            let (Ok(version), Ok(own)) = (version, disk::version(&self.files, &path)) else {
                continue;
            };
            if version != own
                && self.stand_in(&path).is_none()
                && !self.store.excludes(&path, &version.bytes)
            {
                if let Some(digest) = own.digest() {
                    replace_durably(&Ledger::blob(&self.folder, digest), &own.bytes)?;
                }
                ledger.put_aside.insert(AnyPath(path.clone()), own.content);
                wanted.push((path, version));
            }
        }
        ledger.rehearsed =
            Some(wanted.iter().map(|(path, it)| (path.clone(), it.content.clone())).collect());
        ledger.save(&self.folder)?;
        self.put_all(wanted)
    }

    /// Says whether the files were as they would land until now.
    pub fn end_rehearsal(&self) -> Result<bool, Error> {
        let mut ledger = self.ledger();
        let is_intact = |(path, content): &(PathBuf, _)| {
            disk::version(&self.files, path).is_ok_and(|it| it.content == *content)
        };
        let is_intact = ledger.rehearsed.as_ref().is_some_and(|it| it.iter().all(is_intact));
        self.restore(&mut ledger).map(|()| is_intact)
    }

    pub(super) fn restore(&self, ledger: &mut Ledger) -> Result<(), Error> {
        ledger.rehearsed = None;
        if ledger.put_aside.is_empty() {
            return Ok(());
        }
        let own = |(AnyPath(path), content): (&AnyPath, &Option<Content>)| {
            let bytes = content.as_ref().and_then(Content::digest).map(|it| self.base_bytes(it));
            Ok((
                path.clone(),
                Version {
                    content: content.clone(),
                    bytes: bytes.transpose()?.unwrap_or_default().into(),
                },
            ))
        };
        self.put_all(ledger.put_aside.iter().map(own).collect::<Result<_, Error>>()?)?;
        ledger.put_aside.clear();
        Ok(ledger.save(&self.folder)?)
    }

    fn put_all(&self, mut files: Vec<(PathBuf, Version)>) -> Result<(), Error> {
        // A file that goes may be in the way of one that comes.
        files.sort_by_key(|(_, version)| version.is_present());
        files.iter().try_for_each(|(path, version)| {
            let found = disk::version(&self.files, path).map_err(|cause| cause.at(path))?;
            self.replace(path, &found.content, version, Manner::IN_DRAFT)
        })
    }
}
