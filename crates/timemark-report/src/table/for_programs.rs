//! A table as CSV and as JSON.

use serde_json::{Map, Value};

use super::{Table, printable};

/// Each record, with its values in the order of the table's fields.
fn records(table: &Table) -> impl Iterator<Item = impl Iterator<Item = (&str, &Value)>> {
    let rows = table.rows.iter().filter(|row| !row.record.is_empty());
    rows.map(|row| {
        table.fields().map(|field| {
            let found = row.record.iter().find(|(name, _)| *name == field);
            (field, found.map_or(&Value::Null, |(_, value)| value))
        })
    })
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => csv_text(text),
        // Unlike JSON's form, this one never has an exponent, which `sort -n` would misread.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map_or_else(String::new, |n| n.to_string())
        }
        Value::Array(words) => joined(words.iter().filter_map(Value::as_str).map(str::to_owned)),
        Value::Object(pairs) => joined(
            pairs
                .iter()
                .filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))),
        ),
        other => other.to_string(),
    }
}

fn joined(words: impl Iterator<Item = String>) -> String {
    csv_text(&Vec::from_iter(words).join(" "))
}

fn csv_text(text: &str) -> String {
    let mut text = printable(text);
    // A spreadsheet would run these as formulas, and takes a leading quote to mean text.
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    // In some locales a spreadsheet splits at semicolons.
    if text.contains([',', ';', '"']) {
        text = format!("\"{}\"", text.replace('"', "\"\""));
    }
    text
}

pub(super) fn csv(table: &Table) -> String {
    let header = Vec::from_iter(table.fields()).join(",");
    let lines = records(table)
        .map(|record| Vec::from_iter(record.map(|(_, value)| csv_field(value))).join(","));
    Vec::from_iter([header].into_iter().chain(lines)).join("\n")
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> Map<String, Value> {
    fields
        .map(|(name, value)| (name.to_owned(), value.clone()))
        .collect()
}

pub(super) fn json(table: &Table) -> String {
    let mut all = object(table.about.iter().map(|(name, value)| (*name, value)));
    all.insert("rows".to_owned(), records(table).map(object).collect());
    all.insert("notes".to_owned(), table.notes.clone().into());
    format!("{:#}", Value::Object(all))
}
