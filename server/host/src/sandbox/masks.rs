//! Keeps the workspace's secret files and the user's logins from the commands that may not see them.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use countersign_core::logins::{LOGINS, Logins};

use super::layout::{Access, Layout};
use super::sockets::is_socket;
use crate::logins::Whereabouts;
use crate::secrets::{Mask, Role, Secrets};

/// What lies beside the user's logins, and is only hidden from a command that nobody has read. Relative to the home folder.
const CREDENTIALS: &[&str] =
    &[".aws", ".bash_history", ".docker", NPM_SETTINGS, ".terraform.d", ".zsh_history"];

/// This credential file also holds settings, such as `ignore-scripts`, that a command must go on obeying.
const NPM_SETTINGS: &str = ".npmrc";
const NPM_SETTINGS_VARIABLE: &str = "npm_config_userconfig";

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
        for login in LOGINS {
            for place in whereabouts.places(login) {
                match lent.contains(login) {
                    false => self.hide(&place),
                    true if is_socket(&place) => self.allow(&place, Access::Write),
                    true => {}
                }
            }
        }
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

/// The variable that git needs to tell the truth about `masks`, if it needs one.
pub(super) fn git_settings(masks: &[Mask], env: &[Variable]) -> Option<Variable> {
    let needed = [(Role::Tracked, GIT_SETTINGS), (Role::Pack, PACK_SETTINGS)].into_iter();
    let needed = needed.filter(|(role, _)| masks.iter().any(|mask| mask.role == *role));
    let settings: Vec<_> = needed.map(|(_, settings)| settings).collect();
    (!settings.is_empty()).then(|| {
        let mut value = OsString::from(settings.join(" "));
        let users = env.iter().find(|(name, it)| name == GIT_SETTINGS_VARIABLE && !it.is_empty());
        if let Some((_, users)) = users {
            value.extend([" ".as_ref(), users.as_os_str()]);
        }
        (GIT_SETTINGS_VARIABLE.into(), value)
    })
}
