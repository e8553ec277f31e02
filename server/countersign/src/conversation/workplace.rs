//! Where the agent works, and all that its calls do differently in a draft.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::action::Action;
use countersign_core::event::Confinement;
use countersign_core::verdict::Verdict;
use countersign_host::draft::Draft;
use countersign_host::paths;
use countersign_policy::needs::asks_for_network;
use countersign_policy::shell::Analysis;

use crate::analyser::{self, rebase};
use crate::project::Project;

#[derive(Clone)]
pub enum Workplace {
    Real,
    Draft(Arc<Draft>),
}

impl PartialEq for Workplace {
    fn eq(&self, other: &Self) -> bool {
        self.draft().map(Arc::as_ptr) == other.draft().map(Arc::as_ptr)
    }
}

impl Workplace {
    pub fn draft(&self) -> Option<&Arc<Draft>> {
        match self {
            Self::Real => None,
            Self::Draft(draft) => Some(draft),
        }
    }

    pub fn is_real(&self) -> bool {
        self.draft().is_none()
    }

    /// Where a path really leads, and the path as given if a symlink leads from it. Both are the real workspace's,
    /// which is what rules name. A path that cannot be resolved cannot be opened either.
    pub fn locate(&self, project: &Project, path: PathBuf) -> (PathBuf, Option<PathBuf>) {
        let (real, named) = match self {
            Self::Real => (paths::resolve(&path), path),
            Self::Draft(draft) => {
                (draft.resolve(&path), rebase(&path, draft.root(), project.root()))
            }
        };
        match real {
            Ok(real) if real != named => (real, Some(named)),
            _ => (named, None),
        }
    }

    /// Blocks.
    pub fn analyse(&self, project: &Project, line: &str, cwd: &Path) -> Analysis {
        let root = project.root();
        let Self::Draft(draft) = self else { return analyser::analyse(root, line, cwd, project) };
        let cwd = rebase(cwd, root, draft.root());
        analyser::moved(analyser::analyse(draft.root(), line, &cwd, project), draft.root(), root)
    }

    /// Of a sandboxed command. An agent that runs its commands itself cannot be cut off from the network.
    pub fn confinement(&self, line: &str, can_be_offline: bool) -> Confinement {
        match self {
            Self::Real => Confinement::Workspace,
            _ if can_be_offline && !asks_for_network(line) => Confinement::Draft,
            _ => Confinement::DraftWithNetwork,
        }
    }

    /// A draft's command that gets the network may run code that nobody has read, so it asks whatever the rules say.
    pub fn asking_for_network(
        &self,
        action: &Action,
        analysis: Option<&Analysis>,
        verdict: &Verdict,
        can_be_offline: bool,
    ) -> Option<Verdict> {
        let Action::Command { line, .. } = action else { return None };
        let warnings = match verdict {
            _ if self.confinement(line, can_be_offline) != Confinement::DraftWithNetwork => None,
            Verdict::Ask { warnings } => Some(warnings.clone()),
            Verdict::Allow { .. } => {
                Some(analysis.map(|it| it.reasons.clone()).unwrap_or_default())
            }
            Verdict::Refuse { .. } => None,
        }?;
        let own = "It runs in the draft with the network, and may run code of the agent's that you have not reviewed.";
        Some(Verdict::Ask { warnings: [own.to_owned()].into_iter().chain(warnings).collect() })
    }
}
