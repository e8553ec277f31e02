//! What NotebookEdit would do. The preview is a diff of the notebook's JSON, and those are the bytes that land.

use std::path::{Path, PathBuf};

use countersign_core::change::Digest;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Rewrite;

pub const EMPTY: &str = r#"{"cells":[],"metadata":{},"nbformat":4,"nbformat_minor":5}"#;

/// The notebook that the agent's own tool edits, once Countersign has written the real one.
pub fn stand_in(scratch: &Path) -> PathBuf {
    scratch.join("written.ipynb")
}

pub fn stand_in_edit(scratch: &Path) -> Value {
    let path = stand_in(scratch);
    json!({ "notebook_path": path.to_string_lossy(), "edit_mode": "insert", "cell_type": "code", "new_source": "" })
}

#[derive(Debug)]
pub struct CellEdit {
    cell: Option<String>,
    source: String,
    cell_type: Option<String>,
    mode: String,
}

impl CellEdit {
    pub fn new(input: &Value) -> Option<Self> {
        let string = |field: &str| input[field].as_str().map(String::from);
        let mode = string("edit_mode").unwrap_or_else(|| "replace".into());
        Some(Self {
            cell: string("cell_id"),
            source: string("new_source")?,
            cell_type: string("cell_type"),
            mode,
        })
    }

    /// Cells without an id are called `cell-N`.
    fn position(&self, cells: &[Value]) -> Result<usize, String> {
        let id = self.cell.as_deref().ok_or("The edit names no cell.")?;
        let numbered =
            || id.strip_prefix("cell-")?.parse().ok().filter(|index| *index < cells.len());
        cells
            .iter()
            .position(|cell| cell["id"] == id)
            .or_else(numbered)
            .ok_or(format!("The notebook has no cell `{id}`."))
    }

    fn fill(&self, cell: &mut Value) -> Result<(), String> {
        let cell = cell.as_object_mut().ok_or("The cell is not a JSON object.")?;
        if let Some(cell_type) = &self.cell_type {
            cell.insert("cell_type".into(), json!(cell_type));
        }
        if cell.get("cell_type").is_some_and(|cell_type| cell_type == "code") {
            cell.extend([("execution_count".into(), Value::Null), ("outputs".into(), json!([]))]);
        } else {
            cell.retain(|field, _| field != "execution_count" && field != "outputs");
        }
        cell.insert("source".into(), json!(self.source.split_inclusive('\n').collect::<Vec<_>>()));
        Ok(())
    }
}

impl Rewrite for CellEdit {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let before = before.ok_or("The notebook does not exist.")?;
        let mut notebook: Value = serde_json::from_str(before)
            .map_err(|error| format!("The notebook is not JSON: {error}."))?;
        let cells_have_ids = notebook["nbformat_minor"].as_u64() >= Some(5);
        let cells = notebook
            .get_mut("cells")
            .and_then(Value::as_array_mut)
            .ok_or("The notebook has no list of cells.")?;
        match self.mode.as_str() {
            "delete" => drop(cells.remove(self.position(cells)?)),
            "insert" => {
                let at = if self.cell.is_some() { self.position(cells)? + 1 } else { 0 };
                let mut cell = json!({ "cell_type": "code", "metadata": {} });
                if cells_have_ids {
                    cell["id"] = json!(Digest::of(before.as_bytes()).to_string()[..8]);
                }
                self.fill(&mut cell)?;
                cells.insert(at, cell);
            }
            _ => {
                let at = self.position(cells)?;
                self.fill(&mut cells[at])?;
            }
        }
        Ok(print_like(before, &notebook))
    }

    fn is_exact(&self, _: &[u8]) -> bool {
        false
    }
}

/// Keeps the file's indentation and final newline, so that only the cell shows in the diff.
fn print_like(before: &str, notebook: &Value) -> String {
    let indent =
        before.lines().nth(1).map_or(" ", |line| &line[..line.len() - line.trim_start().len()]);
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
    let mut printed = Vec::new();
    let _ =
        notebook.serialize(&mut serde_json::Serializer::with_formatter(&mut printed, formatter));
    String::from_utf8_lossy(&printed).into_owned() + &before[before.trim_end().len()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_edited_cell_changes() {
        let cell = |id, source| json!({ "cell_type": "markdown", "id": id, "source": [source] });
        let print = |second| {
            serde_json::to_string_pretty(&json!({ "cells": [cell("a", "é"), cell("b", second)] }))
                .unwrap()
                + "\n"
        };
        let edit = CellEdit::new(&json!({ "cell_id": "b", "new_source": "new" })).unwrap();
        assert_eq!(edit.apply(Some(&print("old"))), Ok(print("new")));
    }
}
