//! What NotebookEdit would do. The preview is a diff of the notebook's JSON, and those are the bytes that land.

use std::path::{Path, PathBuf};

use countersign_core::change::Digest;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Rewrite;
use crate::message::structs;
use crate::splice::Container;

pub const EMPTY: &str = r#"{"cells":[],"metadata":{},"nbformat":4,"nbformat_minor":5}"#;

/// The notebook that the agent's own tool edits, once Countersign has written the real one.
pub fn stand_in(scratch: &Path) -> PathBuf {
    scratch.join("written.ipynb")
}

pub fn stand_in_edit(scratch: &Path) -> Value {
    let path = stand_in(scratch);
    json!({ "notebook_path": path.to_string_lossy(), "edit_mode": "insert", "cell_type": "code", "new_source": "" })
}

structs! { "snake_case":
    struct CellEdit {
        notebook_path: String,
        cell_id: Option<String>,
        new_source: String,
        cell_type: Option<String>,
        edit_mode: Option<String>,
    }
}

impl CellEdit {
    pub fn mode(&self) -> &str {
        self.edit_mode.as_deref().unwrap_or("replace")
    }

    /// Cells without an id are called `cell-N`.
    fn position(&self, text: &str, cells: &Container) -> Result<usize, String> {
        let id = self.cell_id.as_deref().ok_or("The edit names no cell.")?;
        let numbered =
            || id.strip_prefix("cell-")?.parse().ok().filter(|index| *index < cells.items.len());
        let has_id =
            |start| Container::object(text, start).is_some_and(|cell| cell.get("id") == id);
        (cells.items.iter().position(|cell| has_id(cell.value.start)))
            .or_else(numbered)
            .ok_or(format!("The notebook has no cell `{id}`."))
    }

    fn lines(&self) -> Vec<&str> {
        self.new_source.split_inclusive('\n').collect()
    }

    /// The new cell has its fields in the order that Jupyter writes them.
    fn new_cell(&self, id: Option<&str>) -> Value {
        let cell_type = self.cell_type.as_deref().unwrap_or("code");
        let is_code = cell_type == "code";
        let fields = [
            ("cell_type", Some(json!(cell_type))),
            ("execution_count", is_code.then_some(Value::Null)),
            ("id", id.map(Value::from)),
            ("metadata", Some(json!({}))),
            ("outputs", is_code.then(|| json!([]))),
            ("source", Some(json!(self.lines()))),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Changes the cell that starts at `start`. What a code cell printed goes with its old source.
    fn replace(&self, text: &str, start: usize) -> Result<String, String> {
        let mut text = text.to_owned();
        if let Some(cell_type) = &self.cell_type {
            text = object(&text, start)?.set("cell_type", &json!(cell_type));
        }
        for (field, cleared) in [("execution_count", Value::Null), ("outputs", json!([]))] {
            let cell = object(&text, start)?;
            if cell.get("cell_type") == "code" {
                text = cell.set(field, &cleared);
            } else if let Some(index) = cell.position(field) {
                text = cell.remove(index);
            }
        }
        let cell = object(&text, start)?;
        Ok(match array(&text, &cell, "source") {
            Some(lines) => lines.fill(&self.lines()),
            None => cell.set("source", &json!(self.new_source)),
        })
    }
}

impl Rewrite for CellEdit {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let text = before.ok_or("The notebook does not exist.")?;
        serde_json::from_str::<IgnoredAny>(text)
            .map_err(|error| format!("The notebook is not JSON: {error}."))?;
        let notebook = object(text, text.len() - text.trim_start().len())?;
        let cells = array(text, &notebook, "cells").ok_or("The notebook has no list of cells.")?;
        match self.mode() {
            "delete" => Ok(cells.remove(self.position(text, &cells)?)),
            "insert" => {
                let at = if self.cell_id.is_some() { self.position(text, &cells)? + 1 } else { 0 };
                let digest = Digest::of(text.as_bytes()).to_string();
                let id = (notebook.get("nbformat_minor").as_u64() >= Some(5)).then(|| &digest[..8]);
                Ok(cells.insert(at, &self.new_cell(id)))
            }
            _ => self.replace(text, cells.items[self.position(text, &cells)?].value.start),
        }
    }

    /// The agent's own tool prints the whole notebook afresh.
    fn is_exact(&self, _: &[u8]) -> bool {
        false
    }
}

fn object(text: &str, start: usize) -> Result<Container<'_>, String> {
    Container::object(text, start)
        .ok_or_else(|| "The notebook or its cell is not a JSON object.".into())
}

fn array<'a>(text: &'a str, object: &Container, key: &str) -> Option<Container<'a>> {
    Container::array(text, object.items[object.position(key)?].value.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Notebooks are written with `'` for `"`.
    fn apply(before: &str, mut edit: Value) -> Result<String, String> {
        edit["notebook_path"] = "n.ipynb".into();
        let after = serde_json::from_value::<CellEdit>(edit)
            .unwrap()
            .apply(Some(&before.replace('\'', "\"")))?;
        Ok(after.replace('"', "'"))
    }

    #[test]
    fn only_the_edit_changes_and_it_is_laid_out_like_its_neighbours() {
        let replace = |source| json!({ "cell_id": "cell-0", "new_source": source });
        let retype = |to| json!({ "cell_id": "cell-0", "new_source": "a", "cell_type": to });
        let delete = |cell| json!({ "cell_id": cell, "new_source": "", "edit_mode": "delete" });
        let insert = |after: Option<&str>| json!({ "cell_id": after, "new_source": "a", "cell_type": "raw", "edit_mode": "insert" });
        for (before, edit, after) in [
            (
                r"[{'source': ['\u00e9\n', 'b']}]",
                replace("é\nc\nd"),
                r"[{'source': ['\u00e9\n', 'c\n', 'd']}]",
            ),
            ("[{'source':'a'}]", replace("b\nc"), r"[{'source':'b\nc'}]"),
            ("[{'source':[ 'a' ]}]", replace(""), "[{'source':[]}]"),
            (
                "[\n\t\t{\n\t\t\t'source': []\n\t\t}\n\t]",
                replace("a\nb"),
                "[\n\t\t{\n\t\t\t'source': [\n\t\t\t\t'a\\n',\n\t\t\t\t'b'\n\t\t\t]\n\t\t}\n\t]",
            ),
            (
                "[{'cell_type':'raw','id':'x','source':'a'}]",
                retype("code"),
                "[{'cell_type':'code','execution_count':null,'id':'x','outputs':[],'source':'a'}]",
            ),
            (
                "[{'source':'a','outputs':[1],'cell_type':'code','execution_count':3}]",
                retype("raw"),
                "[{'source':'a','cell_type':'raw'}]",
            ),
            ("[{'id':'x'} , {'id':'y'}]", delete("x"), "[{'id':'y'}]"),
            ("[{'id':'x'} , {'id':'y'} ]", delete("y"), "[{'id':'x'} ]"),
            ("[\n\t\t{'id':'x'}\n\t]", delete("x"), "[]"),
            ("[{}]", insert(None), "[{'cell_type':'raw','metadata':{},'source':['a']},{}]"),
            (
                "[{}, {}]",
                insert(Some("cell-1")),
                "[{}, {}, {'cell_type':'raw','metadata':{},'source':['a']}]",
            ),
            (
                "[]",
                insert(None),
                "[\n\t\t{\n\t\t\t'cell_type': 'raw',\n\t\t\t'metadata': {},\n\t\t\t'source': [\n\t\t\t\t'a'\n\t\t\t]\n\t\t}\n\t]",
            ),
        ] {
            let rest =
                r"'z': [1e-05, 1.10, 1e999, 123456789012345678901234567890, '\/\ud83d'], 'a': -0";
            let notebook = |cells| format!(" {{\n\t'cells': {cells},\n\t{rest}\n}}\n\n");
            assert_eq!(apply(&notebook(before), edit), Ok(notebook(after)), "{before}");
        }
    }

    #[test]
    fn what_is_no_notebook_says_why() {
        for (before, why) in [
            ("{'cells':[]} x", "not JSON"),
            ("[]", "not a JSON object"),
            ("{'cells':{}}", "no list of cells"),
            ("{'cells':[]}", "no cell `cell-0`"),
            ("{'cells':[1]}", "not a JSON object"),
        ] {
            let edit = json!({ "cell_id": "cell-0", "new_source": "a" });
            assert!(apply(before, edit).unwrap_err().contains(why), "{before}");
        }
    }
}
