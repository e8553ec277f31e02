//! Mutates lines of JSON so that they stay JSON. Most changes to raw bytes would stop at the parser.

use fastrand::Rng;
use serde_json::{Value, json};

/// Changes one line, or the order of the lines. `None` if the chosen line is not JSON.
pub fn mutate(input: &[u8], seed: u64, mutate_bytes: impl Fn(&mut Vec<u8>)) -> Option<Vec<u8>> {
    let mut random = Rng::with_seed(seed);
    let mut lines: Vec<&[u8]> = input.split(|byte| *byte == b'\n').collect();
    let (this, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
    let changed;
    match random.u8(..12) {
        0 => drop(lines.remove(this)),
        1 => lines.insert(this, lines[other]),
        2 => lines.swap(this, other),
        _ => {
            let mut line = serde_json::from_slice(lines[this]).ok()?;
            let mut donor = serde_json::from_slice(lines[other]).unwrap_or_default();
            let graft = descend(&mut donor, &mut random).take();
            change(descend(&mut line, &mut random), graft, &mut random, mutate_bytes);
            changed = line.to_string();
            lines[this] = changed.as_bytes();
        }
    }
    Some(lines.join(&b'\n'))
}

fn descend<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let children = match value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    };
    if children == 0 || random.u8(..8) == 0 {
        return value;
    }
    let index = random.usize(..children);
    let child = match value {
        Value::Object(fields) => fields.values_mut().nth(index),
        list => list.get_mut(index),
    };
    descend(child.expect("the index is in range"), random)
}

fn change(value: &mut Value, graft: Value, random: &mut Rng, mutate_bytes: impl Fn(&mut Vec<u8>)) {
    let vary = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        mutate_bytes(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    match (random.u8(..8), value) {
        (0..4, Value::String(text)) => *text = vary(text),
        (4, value) => *value = vary("").into(),
        (0..3, Value::Array(items)) => items.push(items.first().cloned().unwrap_or(graft)),
        (0..3, Value::Object(fields)) => drop(fields.insert(vary(""), graft)),
        (3, Value::Object(fields)) => fields.retain(|_, _| random.u8(..4) > 0),
        (0..3, Value::Number(number)) => *number = random.u8(..12).into(),
        (5, value) => *value = graft,
        (_, value) => {
            let odd =
                json!([null, true, false, 0, -1, 0.5, u32::MAX, u64::MAX, 1e300, "", "é", [], {}]);
            *value = descend(&mut { odd }, random).take();
        }
    }
}
