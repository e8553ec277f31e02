//! Keeps the workspace's secret files and the user's logins from the commands that may not see them.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use countersign_core::limits::GIT_CONFIG_FILES;
use countersign_core::logins::{LOGINS, Login, Logins};

use super::layout::{Access, Layout};
use super::sockets::is_socket;
use crate::logins::Whereabouts;
use crate::secrets::{Mask, Role, Secrets};
use crate::{file_facts, folders, gpg};

/// What lies beside the user's logins, and is only hidden from a command that nobody has read: histories, browsers'
/// cookies and the usual files of exported keys. Each is relative to the home folder.
const CREDENTIALS: &[&str] = &[
    ".aws",
    ".bash_history",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/google-chrome",
    ".config/microsoft-edge",
    ".config/mozilla",
    ".config/opera",
    ".config/vivaldi",
    ".docker",
    ".env",
    ".histfile",
    ".librewolf",
    ".local/share/fish/fish_history",
    ".mozilla",
    ".mysql_history",
    ".node_repl_history",
    NPM_SETTINGS,
    ".psql_history",
    ".python_history",
    ".secrets",
    ".terraform.d",
    ".thunderbird",
    ".var/app/com.google.Chrome",
    ".var/app/org.chromium.Chromium",
    ".var/app/org.mozilla.firefox",
    ".zhistory",
    ".zsh_history",
    "snap/chromium",
    "snap/firefox",
    "snap/thunderbird",
];

/// This credential file also holds settings, such as `ignore-scripts`, that a command must go on obeying.
const NPM_SETTINGS: &str = ".npmrc";
const NPM_SETTINGS_VARIABLE: &str = "npm_config_userconfig";

const SYSTEMS_SSH_SETTINGS: &str = "/etc/ssh/ssh_config";

/// How git's own `-c` travels to other gits.
const GIT_SETTINGS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
/// A stand-in has its file's size and time, but not its inode. With these, git takes it for unchanged if the file is.
const GIT_SETTINGS: &str = "'core.checkstat=minimal' 'core.trustctime=false'";
/// A pack's stand-in has its objects in other places than git's lookup tables say.
const PACK_SETTINGS: &str =
    "'core.multipackindex=false' 'pack.readreverseindex=false' 'pack.usebitmaps=false'";

type Variable = (OsString, OsString);

impl Layout {
    pub(super) fn hide_credentials(&mut self, whereabouts: Whereabouts) {
        self.hide_logins(whereabouts, &Logins::new());
        CREDENTIALS.iter().for_each(|path| self.hide(&whereabouts.home.join(path)));
    }

    /// Hides every login but those that are `lent`, whose sockets it opens.
    pub(super) fn hide_logins(&mut self, whereabouts: Whereabouts, lent: &Logins) {
        let shown: Vec<_> = lent.iter().flat_map(|login| whereabouts.places(login)).collect();
        for place in LOGINS.iter().flat_map(|login| whereabouts.places(login)) {
            match shown.contains(&place) {
                false => self.hide(&place),
                true if is_socket(&place) => self.allow(&place, Access::Write),
                true => self.refuse_in_view(&place),
            }
        }
        for place in LOGINS.iter().flat_map(|login| whereabouts.possible_places(login)) {
            self.hide_if_removed(&place);
        }
        // Signing through an agent, and checking a signature, take these.
        let is_public = |it: &PathBuf| {
            it.extension().is_some_and(|it| it == "pub") || it.ends_with("allowed_signers")
        };
        for file in
            file_facts::paths_in(&whereabouts.home.join(".ssh")).into_iter().filter(is_public)
        {
            if !file.is_symlink() && !self.access(&file).shows_the_real_thing() {
                self.allow(&file, Access::Read);
            }
        }
    }

    /// Shows `home` in place of the user's own GnuPG folder, and returns the variable that says so.
    pub(super) fn lend_gpg(&mut self, whereabouts: Whereabouts, home: &Path) -> Variable {
        Login::named("gpg")
            .iter()
            .flat_map(|it| whereabouts.places(it))
            .for_each(|it| self.hide(&it));
        self.set(home, Access::Read);
        self.set(home.join(gpg::SOCKET_NAME), Access::Write);
        ("GNUPGHOME".into(), home.into())
    }

    /// `ssh` refuses an included file that is neither root's nor the user's, so it is shown copies, which are kept in `folder`.
    pub(super) fn own_ssh_settings(&mut self, folder: &Path) -> io::Result<()> {
        let mut files = vec![PathBuf::from(SYSTEMS_SSH_SETTINGS)];
        for _ in 0..GIT_CONFIG_FILES {
            let Some(file) = files.pop() else { break };
            let Some((real, bytes)) = file.canonicalize().ok().zip(file_facts::contents(&file))
            else {
                continue;
            };
            let text = String::from_utf8_lossy(&bytes);
            let includes = text.lines().map(str::split_whitespace).filter_map(|mut words| {
                words.next().filter(|it| it.eq_ignore_ascii_case("include")).map(|_| words)
            });
            let patterns = includes
                .flatten()
                .map(|it| Path::new(SYSTEMS_SSH_SETTINGS).with_file_name("").join(it));
            files.extend(
                patterns.flat_map(|it| file_facts::matches(&it.to_string_lossy())).flatten(),
            );
            let kept = folder.join(&blake3::hash(real.as_os_str().as_bytes()).to_hex()[..32]);
            folders::replace(&kept, &bytes)?;
            self.set(real, Access::Replaced { by: kept, writable: false });
        }
        Ok(())
    }

    /// Shows the stand-in, which is kept in `folder`, in place of the file. With none, the file is hidden.
    pub(super) fn mask(&mut self, mask: &Mask, folder: &Path) -> io::Result<()> {
        let Some(stand_in) = &mask.stand_in else {
            self.hide(&mask.path);
            return Ok(());
        };
        let kept = folder.join(&blake3::hash(mask.path.as_os_str().as_bytes()).to_hex()[..32]);
        stand_in.write(&kept)?;
        // A stand-in must not bring a name into sight that is inside a hidden folder.
        if self.inherited(&mask.path).shows_the_real_thing() {
            self.set(&mask.path, Access::StandIn(kept));
        }
        Ok(())
    }

    /// If they are hidden, gives npm the user's settings without their tokens, and returns the variable that tells it where they are.
    pub(super) fn lend_npm_settings(
        &mut self,
        secrets: &Secrets,
        home: &Path,
        folder: &Path,
        env: &[Variable],
    ) -> io::Result<Option<Variable>> {
        let Some(mask) = secrets.mask_in_home(&home.join(NPM_SETTINGS)) else { return Ok(None) };
        if self.access(&mask.path).shows_the_real_thing() {
            return Ok(None);
        }
        self.mask(&mask, folder)?;
        let is_set = env.iter().any(|(name, _)| name.eq_ignore_ascii_case(NPM_SETTINGS_VARIABLE));
        let (Access::StandIn(kept), false) = (self.access(&mask.path).clone(), is_set) else {
            return Ok(None);
        };
        self.set(&kept, Access::Read);
        Ok(Some((NPM_SETTINGS_VARIABLE.into(), kept.into())))
    }
}

/// The variable that git needs to tell the truth about `masks`, and to take `more`, if it needs one.
pub(super) fn git_settings(masks: &[Mask], more: &[&str], env: &[Variable]) -> Option<Variable> {
    let needed = [(Role::Tracked, GIT_SETTINGS), (Role::Pack, PACK_SETTINGS)].into_iter();
    let needed = needed.filter(|(role, _)| masks.iter().any(|mask| mask.role == *role));
    let settings: Vec<_> =
        needed.map(|(_, settings)| settings).chain(more.iter().copied()).collect();
    (!settings.is_empty()).then(|| {
        let mut value = OsString::from(settings.join(" "));
        let users = env.iter().find(|(name, it)| name == GIT_SETTINGS_VARIABLE && !it.is_empty());
        if let Some((_, users)) = users {
            value.extend([" ".as_ref(), users.as_os_str()]);
        }
        (GIT_SETTINGS_VARIABLE.into(), value)
    })
}
