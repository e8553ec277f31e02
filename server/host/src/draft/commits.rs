//! A draft's commits as they would land: on top of the user's own, and without the user's uncommitted work.
//!
//! A commit that needs no change keeps its id. An error completes "its commits do not land, as".

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use countersign_core::any_path::AnyPath;
use countersign_core::limits::DRAFT_COMMITS;
use countersign_core::review::pair_renames;
use countersign_core::structure::{GitChange, GitItem};
use countersign_core::version::Version;
use countersign_core::visible;

use super::{Changed, stored};
use crate::git::{Blob, Difference, Git, Quarantine, Refs};

/// What git keeps while a merge, a rebase or the like waits for the user.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub struct Commits {
    quarantine: Quarantine,
    /// The user's repository when these were made ready.
    real: Refs,
    known: String,
    /// What will be checked out: the full name of a branch, or else an id.
    head: String,
    tip: Option<String>,
    /// Oldest first.
    pub list: Vec<Commit>,
    /// They follow the user's own commit in a line, so one commit can stand in for them.
    pub can_be_one: bool,
    /// They hold something that the user rejected or amended in an earlier round.
    pub is_overruled: bool,
    pub cautions: Vec<String>,
    moved: Moved,
    /// The files that they stop tracking, which stay where they are.
    untracked: BTreeSet<PathBuf>,
}

/// By the new name of each renamed file: the old one, and what the user has committed under that.
type Moved = HashMap<PathBuf, (PathBuf, Option<Blob>)>;

pub struct Commit {
    pub id: String,
    pub author: String,
    pub message: String,
    pub patch: String,
    /// The lines of its header that name its author and committer.
    header: Vec<u8>,
}

/// What a landing does in git.
pub struct Steps {
    pub git: Vec<GitChange>,
    /// For the user and the model, such as "2 commits on branch fix".
    pub what: String,
}

pub(super) struct Sources<'a> {
    pub real: Refs,
    /// The user's repository when the draft began.
    pub start: Refs,
    pub drafted: Refs,
    /// A line `^ID` for each commit that the user has.
    pub known: String,
    /// The draft's changes, by their paths from the top of the checkout.
    pub files: HashMap<PathBuf, &'a Changed>,
    pub is_withheld: &'a dyn Fn(&Path, &[u8]) -> bool,
    /// A file as the user has it now. `None` if it cannot be read.
    pub users: &'a dyn Fn(&Path) -> Option<Version>,
    /// Whether both the user and the draft have a file.
    pub stays: &'a dyn Fn(&Path) -> bool,
    pub is_overruled: bool,
}

/// The commits, their tip, and cautions.
type Remade = (Vec<Commit>, Option<String>, Vec<String>);

pub fn branch_name(name: &str) -> String {
    let named = |kind, prefix| {
        Some(format!("{kind} {}", visible::headline(name.strip_prefix(prefix)?, 80)))
    };
    (named("branch", "refs/heads/").or_else(|| named("tag", "refs/tags/")))
        .unwrap_or_else(|| format!("commit {name:.8}"))
}

pub(super) fn prepare(quarantine: Quarantine, sources: Sources) -> Result<Commits, String> {
    let Sources { real, start, drafted, known, .. } = &sources;
    if is_unfinished(&quarantine) {
        return Err("you are in the middle of a merge or a rebase".into());
    }
    if !drafted.is_on_a_branch() && start.is_on_a_branch() {
        return Err("the draft is on no branch, as in the middle of a rebase".into());
    }
    let most = format!("--max-count={}", DRAFT_COMMITS + 1);
    let lines = match drafted.commit() {
        Some(tip) => {
            quarantine.revisions(&["--reverse", "--topo-order", "--parents", &most, tip], known)?
        }
        None => Vec::new(),
    };
    if lines.len() > DRAFT_COMMITS {
        return Err(format!("there are more than {DRAFT_COMMITS}"));
    }
    // Each is an id, and then those of its parents.
    let made = Vec::from_iter(lines.iter().map(|it| Vec::from_iter(it.split(' '))));
    let base = made.first().map_or(drafted.commit(), |it| it.get(1).copied());
    let descends = |later: Option<&str>, earlier: Option<&str>| match (later, earlier) {
        (Some(later), Some(earlier)) => {
            let args = ["--max-count=1", earlier];
            quarantine.revisions(&args, &format!("^{later}\n")).is_ok_and(|it| it.is_empty())
        }
        _ => earlier.is_none(),
    };
    // An overlay shows the user's later commits, and the agent's may follow any of those.
    let follows_the_user = [real, start].iter().any(|it| it.commit() == base)
        || descends(real.commit(), base) && descends(base, start.commit());
    let can_be_one = made.iter().all(|it| it.len() <= 2) && follows_the_user;
    let moved = moved(&quarantine, &sources)?;
    let (list, tip, mut cautions) = match can_be_one {
        true => remake(&quarantine, &sources, &moved, base, &made)?,
        false => {
            let list = as_made(&quarantine, &sources, &moved, &made)?;
            (list, drafted.commit().map(Into::into), Vec::new())
        }
    };
    let changed = quarantine.difference(real.commit(), tip.as_deref())?;
    if let Some(path) = quarantine.filtered(changed.keys())? {
        return Err(format!("git passes {} through a filter, such as LFS", visible::path(path)));
    }
    let removed = changed.iter().filter(|(path, [_, new])| new.is_none() && (sources.stays)(path));
    let untracked = BTreeSet::from_iter(removed.map(|it| it.0.clone()));
    cautions.extend((!untracked.is_empty()).then(|| {
        format!("Its commits stop tracking {}, which you keep.", visible::paths(&untracked))
    }));
    // Commits on the branch that the user had go to the one that they have now, as the files do.
    let head = if drafted.head == start.head || !drafted.is_on_a_branch() {
        &real.head
    } else {
        &drafted.head
    };
    if let Some(old) = real.tips.get(head) {
        let stays = tip.as_ref().map(|it| format!("^{it}\n")).unwrap_or_default();
        if let dropped @ 1.. = quarantine.revisions(&[old], &stays)?.len() {
            let (count, name) = (visible::count(dropped, "commit"), branch_name(head));
            cautions.push(format!("Landing its commits takes {count} of yours off {name}."));
        }
    }
    let signs = quarantine
        .text(&["config", "--type=bool", "commit.gpgSign"], &[])
        .is_ok_and(|it| it == "true");
    cautions.extend(
        (signs && !list.is_empty())
            .then(|| "Its commits are not signed, as a draft has none of your keys.".into()),
    );
    let (head, Sources { real, known, is_overruled, .. }) = (head.clone(), sources);
    Ok(Commits {
        quarantine,
        real,
        known,
        head,
        tip,
        list,
        can_be_one,
        is_overruled,
        cautions,
        moved,
        untracked,
    })
}

fn is_unfinished(quarantine: &Quarantine) -> bool {
    UNFINISHED.iter().any(|it| quarantine.repository.index.with_file_name(it).exists())
}

fn moved(quarantine: &Quarantine, sources: &Sources) -> Result<Moved, String> {
    let mut files = Vec::from_iter(&sources.files);
    files.sort_by_key(|it| it.0);
    let deleted = files.iter().filter(|it| !it.1.after.is_present());
    let deleted = Vec::from_iter(deleted.map(|(path, it)| (&***path, &it.before)));
    let added = files.iter().filter(|it| !it.1.before.is_present());
    let added = Vec::from_iter(added.map(|(path, it)| (&***path, &it.after)));
    let pairs = pair_renames(&deleted, &added);
    if pairs.is_empty() {
        return Ok(Moved::new());
    }
    let mut committed = quarantine.difference(None, sources.real.commit())?;
    let pairs = pairs.into_iter().map(|(from, to)| {
        let (from, to) = (deleted[from].0, added[to].0);
        (to.into(), (from.into(), committed.remove(from).and_then(|[_, blob]| blob)))
    });
    Ok(pairs.collect())
}

/// For history that was rewritten, merged or switched, which can only land as it is.
fn as_made(
    quarantine: &Quarantine,
    sources: &Sources,
    moved: &Moved,
    made: &[Vec<&str>],
) -> Result<Vec<Commit>, String> {
    let Sources { real, start, drafted, files, .. } = sources;
    if real.commit() != start.commit() {
        return Err("they do not follow the commit that you have now".into());
    }
    let in_the_end = quarantine.difference(real.commit(), drafted.commit())?;
    for id in made.iter().map(|it| Some(it[0])).chain([drafted.commit()]) {
        let changed = quarantine.difference(real.commit(), id)?;
        let blobs = read_all(quarantine, &changed)?;
        for (path, sides) in &changed {
            let [old, new] = sides.each_ref().map(|it| bytes_of(it, &blobs));
            let users = match files.get(path) {
                Some(file) => Some(file.before.clone()),
                None => (sources.users)(path).filter(|_| !in_the_end.contains_key(path)),
            };
            let is_agents = users.is_some_and(|it| stored::bytes(&it, old).as_deref() == old)
                && moved.get(path).is_none_or(|(_, committed)| committed.is_some());
            if !is_agents || new.is_some_and(|it| (sources.is_withheld)(path, it)) {
                return Err(format!(
                    "they change {}, which has work of yours or does not land",
                    visible::path(path)
                ));
            }
        }
    }
    made.iter().map(|it| Commit::read(quarantine, it[0], it.get(1).copied())).collect()
}

/// Puts each commit on top of the user's, with only what the agent changed.
fn remake(
    quarantine: &Quarantine,
    sources: &Sources,
    moved: &Moved,
    base: Option<&str>,
    made: &[Vec<&str>],
) -> Result<Remade, String> {
    let head = sources.real.commit();
    let users = quarantine.difference(base, head)?;
    let in_the_end = quarantine.difference(base, sources.drafted.commit())?;
    let (mut list, mut tip, mut left_out) = (Vec::new(), head.map(String::from), BTreeSet::new());
    for commit in made {
        let (id, parent) = (commit[0], commit.get(1).copied());
        let changed = quarantine.difference(base, Some(id))?;
        let blobs = changed
            .iter()
            .flat_map(|(path, sides)| sides.iter().chain(users.get(path).into_iter().flatten()));
        let blobs = blobs.chain(moved.values().map(|it| &it.1));
        let blobs = quarantine.read(blobs.flatten().map(|it| &*it.id))?;
        let mut files = BTreeMap::new();
        for (path, [at_base, new]) in &changed {
            let old = users.get(path).map_or(at_base, |[_, now]| now);
            let bytes = bytes_of(new, &blobs);
            let without =
                |users, old| without_users_work(quarantine, path, users, [old, new], &blobs);
            let own = match (sources.files.get(path), moved.get(path)) {
                _ if bytes.is_some_and(|it| (sources.is_withheld)(path, it)) => old.clone(),
                (_, Some((from, committed))) => without(&sources.files[from].before, committed)?,
                (Some(file), _) => without(&file.before, old)?,
                _ if old != at_base => old.clone(),
                _ if new.is_none() && (sources.stays)(path) => None,
                // A later commit takes the change back, so no file of the review shows it.
                _ if !in_the_end.contains_key(path) => match (sources.users)(path) {
                    Some(users) => {
                        without_users_work(quarantine, path, &users, [old, new], &blobs)?
                    }
                    None => old.clone(),
                },
                _ => old.clone(),
            };
            left_out.extend((own != *new && old == at_base).then(|| path.clone()));
            files.insert(path.clone(), own);
        }
        let original = Commit::read(quarantine, id, parent)?;
        if base == head
            && tip.as_deref() == parent
            && files.iter().all(|(path, it)| *it == changed[path][1])
        {
            tip = Some(id.into());
            list.push(original);
            continue;
        }
        let tree = quarantine.tree(head, &files)?;
        let remade = original.remake(quarantine, &tree, tip.as_deref(), &original.message)?;
        if !remade.patch.is_empty() || original.patch.is_empty() {
            tip = Some(remade.id.clone());
            list.push(remade);
        }
    }
    let caution = format!(
        "In {}, the agent committed work from outside the draft, or changes that do not land. Those are taken out of its commits, which may not work without them.",
        visible::paths(&left_out)
    );
    Ok((list, tip, Vec::from_iter((!left_out.is_empty()).then_some(caution))))
}

/// The committed file `old`, with the change that leads from the user's own version to `new`.
fn without_users_work(
    quarantine: &Quarantine,
    path: &Path,
    users: &Version,
    [old, new]: [&Option<Blob>; 2],
    blobs: &HashMap<String, Vec<u8>>,
) -> Result<Option<Blob>, String> {
    let [old_bytes, new_bytes] = [old, new].map(|it| bytes_of(it, blobs));
    let (Some(users), Some(new), Some(new_bytes)) =
        (stored::bytes(users, old_bytes), new, new_bytes)
    else {
        return Ok(new.clone());
    };
    // A file that the user never committed stays theirs, whatever the agent did to it.
    let Some(old_bytes) = old_bytes else { return Ok(None) };
    let overlap = || format!("its changes to {} overlap yours", visible::path(path));
    let merged = stored::merged(&users, old_bytes, new_bytes).ok_or_else(overlap)?;
    let id =
        if merged == new_bytes { new.id.clone() } else { quarantine.write("blob", &merged)? };
    Ok(Some(Blob { id, ..new.clone() }))
}

impl Commit {
    fn read(quarantine: &Quarantine, id: &str, parent: Option<&str>) -> Result<Self, String> {
        let raw = quarantine.read([id])?.remove(id).ok_or("one of them is missing")?;
        let (header, message) =
            raw.split_at(memchr::memmem::find(&raw, b"\n\n").map_or(raw.len(), |it| it + 1));
        let lines = || header.split_inclusive(|byte| *byte == b'\n');
        let author = String::from_utf8_lossy(
            lines().find_map(|it| it.strip_prefix(b"author ")).unwrap_or_default(),
        );
        let names =
            lines().filter(|it| it.starts_with(b"author ") || it.starts_with(b"committer "));
        Ok(Self {
            id: id.into(),
            author: author.split_inclusive('>').next().unwrap_or_default().into(),
            message: String::from_utf8_lossy(message).trim().into(),
            patch: quarantine.patch(parent, id)?,
            header: names.flatten().copied().collect(),
        })
    }

    fn remake(
        &self,
        quarantine: &Quarantine,
        tree: &str,
        parent: Option<&str>,
        message: &str,
    ) -> Result<Self, String> {
        let parents = parent.map(|it| format!("parent {it}\n")).unwrap_or_default();
        let (opening, message) =
            (format!("tree {tree}\n{parents}"), format!("\n{}\n", message.trim()));
        let id = quarantine
            .write("commit", &[opening.as_bytes(), &self.header, message.as_bytes()].concat())?;
        Self::read(quarantine, &id, parent)
    }
}

impl Commits {
    /// Whether landing them would do nothing.
    pub(super) fn is_empty(&self) -> bool {
        self.head == self.real.head && self.tip.as_deref() == self.real.commit()
    }

    /// Where they land, such as "the new branch fix".
    pub fn place(&self) -> String {
        let is_new = self.head != self.real.head && !self.real.tips.contains_key(&self.head);
        format!("{}{}", if is_new { "the new " } else { "" }, branch_name(&self.head))
    }

    /// For one commit that stands in for all.
    pub fn joint_message(&self) -> String {
        let [first, rest @ ..] = &self.list[..] else { return String::new() };
        let subjects =
            rest.iter().map(|it| format!("\n- {}", it.message.lines().next().unwrap_or_default()));
        format!("{}\n{}", first.message, subjects.collect::<String>()).trim().into()
    }

    /// Whether the user's branches are still where these were made for.
    pub fn is_current(&self, git: &Git) -> bool {
        let stand = |it: &Refs| {
            (it.head.clone(), it.commit().map(String::from), it.tips.get(&self.head).cloned())
        };
        git.refs(&self.quarantine.repository).is_some_and(|now| stand(&now) == stand(&self.real))
            && !is_unfinished(&self.quarantine)
    }

    /// Copies them into the repository, where nothing names them until the steps are taken.
    pub fn admit(&self, git: &Git, root: &Path) -> Result<Steps, String> {
        self.steps(git, root, self.tip.as_deref(), self.list.len())
    }

    /// As [`Self::admit`], for one commit of the files that they change. `approved` has each such file as the draft found it
    /// and as the user approved it, by its path in the workspace.
    pub fn admit_as_one(
        &self,
        git: &Git,
        root: &Path,
        approved: &HashMap<PathBuf, [Version; 2]>,
        message: &str,
    ) -> Result<Steps, String> {
        let (quarantine, head) = (&self.quarantine, self.real.commit());
        let last =
            self.list.last().filter(|_| self.can_be_one).ok_or("they cannot be made into one")?;
        let mut changed = quarantine.difference(head, Some(&last.id))?;
        for (path, [old, _]) in &mut changed {
            *old = self.moved.get(path).map_or(old.take(), |(_, committed)| committed.clone());
        }
        let blobs = read_all(quarantine, &changed)?;
        let mut files = BTreeMap::from_iter(self.untracked.iter().map(|it| (it.clone(), None)));
        for (path, sides) in &changed {
            let in_workspace = quarantine.repository.top.join(path);
            let Some([before, after]) =
                in_workspace.strip_prefix(root).ok().and_then(|it| approved.get(it))
            else {
                continue;
            };
            if self.untracked.contains(path) {
                continue;
            }
            let [old, new] = sides.each_ref().map(|it| bytes_of(it, &blobs));
            let [users, bytes] = [before, after].map(|it| stored::bytes(it, new.or(old)));
            let bytes = match (users.zip(old), bytes) {
                (Some((users, old)), Some(bytes)) => Some(stored::merged(&users, old, &bytes).ok_or_else(|| {
                    format!("what you approved of {} overlaps your changes, which are not committed", visible::path(path))
                })?),
                (_, bytes) => bytes,
            };
            let id = match (bytes, &sides[1]) {
                (Some(bytes), Some(blob)) if new == Some(&bytes) => Some(blob.id.clone()),
                (bytes, _) => bytes.map(|it| quarantine.write("blob", &it)).transpose()?,
            };
            files.insert(path.clone(), id.map(|id| Blob { mode: stored::mode(after).into(), id }));
        }
        let one = last.remake(quarantine, &quarantine.tree(head, &files)?, head, message)?;
        if one.patch.is_empty() {
            return Err("nothing that they change was approved".into());
        }
        self.steps(git, root, Some(&one.id), 1)
    }

    fn steps(
        &self,
        git: &Git,
        root: &Path,
        tip: Option<&str>,
        count: usize,
    ) -> Result<Steps, String> {
        let quarantine = &self.quarantine;
        let items = git.state(root, "".as_ref()).ok_or("git cannot read your repository")?.items();
        let step = |item: GitItem, after: Option<String>| GitChange {
            repository: PathBuf::new(),
            before: items.get(&item).cloned().unwrap_or_default(),
            after: Vec::from_iter(after),
            item,
            certain: true,
            is_new: false,
            oldest_new: None,
            tip: None,
        };
        let tip_id = tip.map(String::from);
        let mut git = match self.head.starts_with("refs/") {
            true => vec![
                GitChange {
                    is_new: count > 0,
                    ..step(GitItem::Ref(AnyPath((&self.head).into())), tip_id.clone())
                },
                GitChange { tip: tip_id, ..step(GitItem::Head, Some(self.head.clone())) },
            ],
            false => vec![step(GitItem::Head, tip_id)],
        };
        for (path, [old, new]) in quarantine.difference(self.real.commit(), tip)? {
            let item = GitItem::Staged(AnyPath(path.clone()));
            let overlap =
                || format!("they overlap what you have staged of {}", visible::path(&path));
            let (tag, staged) = match items
                .get(&item)
                .map(|it| Vec::from_iter(it.iter().flat_map(|it| it.split(' '))))
                .as_deref()
            {
                None | Some(["N", ..]) => ("H", None),
                Some([tag, mode, id, "0"]) => {
                    (*tag, Some(Blob { mode: (*mode).into(), id: (*id).into() }))
                }
                Some(_) => return Err(overlap()),
            };
            let blob = match (old, staged, new) {
                (old, staged, new) if staged == old || staged == new => new,
                // What the user has staged stays staged.
                (Some(old), Some(staged), Some(new)) => {
                    let blobs = quarantine.read([&old, &staged, &new].map(|it| &*it.id))?;
                    let merged = || {
                        stored::merged(
                            blobs.get(&old.id)?,
                            blobs.get(&staged.id)?,
                            blobs.get(&new.id)?,
                        )
                    };
                    let id = quarantine.write("blob", &merged().ok_or_else(overlap)?)?;
                    quarantine.admit(&id, "")?;
                    Some(Blob { id, ..new })
                }
                _ => return Err(overlap()),
            };
            git.push(step(item, blob.map(|Blob { mode, id }| format!("{tag} {mode} {id} 0"))));
        }
        git.retain(|it| it.before != it.after);
        tip.map_or(Ok(()), |tip| quarantine.admit(tip, &self.known))?;
        Ok(Steps { git, what: format!("{} on {}", visible::count(count, "commit"), self.place()) })
    }
}

fn read_all(
    quarantine: &Quarantine,
    changed: &Difference,
) -> Result<HashMap<String, Vec<u8>>, String> {
    quarantine.read(changed.values().flatten().flatten().map(|it| &*it.id))
}

fn bytes_of<'a>(blob: &Option<Blob>, all: &'a HashMap<String, Vec<u8>>) -> Option<&'a [u8]> {
    Some(all.get(&blob.as_ref()?.id)?)
}
