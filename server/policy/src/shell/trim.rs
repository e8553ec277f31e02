//! `${value#prefix}` and `${value%suffix}`, for plain text with at most a `*` at its open end.

use crate::text;

#[derive(Clone, Copy)]
pub(super) enum Trim {
    ShortestPrefix,
    LongestPrefix,
    ShortestSuffix,
    LongestSuffix,
}

impl Trim {
    pub fn apply(self, value: &str, pattern: &str) -> String {
        let from_start = matches!(self, Self::ShortestPrefix | Self::LongestPrefix);
        let open = if from_start { pattern.strip_prefix('*') } else { pattern.strip_suffix('*') };
        let fixed = open.unwrap_or(pattern);
        if !is_plain(fixed) || open.is_some() && text::is_unknown(value) {
            return text::derived_from(value);
        }
        let kept = match self {
            _ if open.is_none() && from_start => value.strip_prefix(fixed),
            _ if open.is_none() => value.strip_suffix(fixed),
            Self::ShortestPrefix => value.split_once(fixed).map(|(_, rest)| rest),
            Self::LongestPrefix => value.rsplit_once(fixed).map(|(_, rest)| rest),
            Self::ShortestSuffix => value.rsplit_once(fixed).map(|(start, _)| start),
            Self::LongestSuffix => value.split_once(fixed).map(|(start, _)| start),
        };
        match kept {
            // `${TMPDIR%/*}` is the folder above, wherever that is.
            Some(start) if value == text::TEMPORARY && !from_start && start != value => {
                text::UNKNOWN.into()
            }
            _ => kept.unwrap_or(value).to_owned(),
        }
    }
}

/// Whether a pattern matches only itself.
pub(super) fn is_plain(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '[']) && !text::has_marks(pattern)
}
