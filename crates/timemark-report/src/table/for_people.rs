//! A table as aligned text, as Markdown and as HTML.

use unicode_width::UnicodeWidthStr;

use super::Table;

/// A longer cell pushes its own row out of line, and does not widen the others.
const MAX_WIDTH: usize = 72;
/// The columns of words, beside the first. The others hold numbers, and align to the right.
const WORD_COLUMNS: &[&str] = &[
    "over time",
    "notes",
    "track",
    "device",
    "cache",
    "method",
    "stopped",
    "slowest",
    "fastest",
    "verdict",
];

/// `text` with each character that steers a terminal, or the direction of text, spelled out.
pub(crate) fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

fn markdown_safe(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in printable(text).chars() {
        if "\\`*_[]<>|~&#$@".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

fn html_safe(text: &str) -> String {
    // MathJax, which notebooks run, would take what lies between two dollars for a formula.
    let entities = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("$", "<span>$</span>"),
    ];
    let entities = entities.into_iter();
    entities.fold(printable(text), |text, (c, entity)| text.replace(c, entity))
}

/// The headings and the rows, without the columns that are empty.
struct Grid {
    lines: Vec<Vec<String>>,
    align_left: Vec<bool>,
}

impl Grid {
    fn new(table: &Table, escape: fn(&str) -> String, indent: &str) -> Self {
        let rows = Vec::from_iter(table.rows.iter().filter(|row| !row.cells.is_empty()));
        let in_use = |&column: &usize| {
            rows.iter().any(|row| {
                column == 0 || row.cells.get(column).is_some_and(|cell| !cell.is_empty())
            })
        };
        let columns = Vec::from_iter((0..table.headings.len()).filter(in_use));
        let line = |cells: &[String], level| {
            let cells = columns
                .iter()
                .map(|&column| cells.get(column).map_or("", String::as_str));
            let mut cells = Vec::from_iter(cells.map(escape));
            cells[0].insert_str(0, &indent.repeat(level));
            cells
        };
        let headings = (!rows.is_empty()).then(|| line(&table.headings, 0));
        let body = rows.iter().map(|row| line(&row.cells, row.level()));
        let is_words = |&column: &usize| {
            column == 0 || WORD_COLUMNS.contains(&table.headings[column].as_str())
        };
        Self {
            lines: headings.into_iter().chain(body).collect(),
            align_left: columns.iter().map(is_words).collect(),
        }
    }
}

pub(super) fn text(table: &Table) -> String {
    let Grid { lines, align_left } = Grid::new(table, printable, "  ");
    let widths = Vec::from_iter((0..align_left.len()).map(|column| {
        let widths = lines.iter().map(|cells| cells[column].width());
        widths.max().unwrap_or(0).min(MAX_WIDTH)
    }));
    let lines = lines.iter().map(|cells| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
            if align_left[column] {
                format!("{cell}{padding}")
            } else {
                padding + cell
            }
        });
        Vec::from_iter(cells).join("   ").trim_end().to_owned()
    });
    let plain = |lines: &[String]| Vec::from_iter(lines.iter().map(|line| printable(line)));
    paragraphs([plain(&table.title), lines.collect(), plain(&table.notes)])
}

pub(super) fn markdown(table: &Table) -> String {
    let Grid {
        mut lines,
        align_left,
    } = Grid::new(table, markdown_safe, "&emsp;");
    if !lines.is_empty() {
        let rule = align_left
            .iter()
            .map(|&left| if left { ":--" } else { "--:" }.to_owned());
        lines.insert(1, rule.collect());
    }
    let lines = lines
        .iter()
        .map(|cells| format!("| {} |", cells.join(" | ")));
    let title = Vec::from_iter(
        table
            .title
            .iter()
            .map(|line| markdown_safe(&line.replace("   ", ", "))),
    );
    let title = (!title.is_empty()).then(|| title.join("<br>"));
    let notes = table
        .notes
        .iter()
        .map(|note| format!("- {}", markdown_safe(note.trim_start())));
    paragraphs([Vec::from_iter(title), lines.collect(), notes.collect()])
}

pub(super) fn html(table: &Table) -> String {
    let Grid { lines, align_left } = Grid::new(table, html_safe, "&emsp;");
    let row = |cells: &Vec<String>, tag: &str| {
        let cells = cells.iter().zip(&align_left).map(|(cell, &left)| {
            let side = if left { "left" } else { "right" };
            format!(r#"<{tag} style="text-align:{side}">{cell}</{tag}>"#)
        });
        format!("<tr>{}</tr>\n", String::from_iter(cells))
    };
    let paragraph = |line: &String| format!("<p>{}</p>\n", html_safe(&line.replace("   ", ", ")));
    let rows = lines.split_first().map(|(headings, body)| {
        let body = String::from_iter(body.iter().map(|cells| row(cells, "td")));
        let headings = row(headings, "th");
        format!("<table>\n<thead>{headings}</thead>\n<tbody>\n{body}</tbody>\n</table>\n")
    });
    let [title, notes] =
        [&table.title, &table.notes].map(|lines| String::from_iter(lines.iter().map(paragraph)));
    let rows = rows.unwrap_or_default();
    format!("<div class=\"timemark\">\n{title}{rows}{notes}</div>")
}

fn paragraphs(parts: [Vec<String>; 3]) -> String {
    let parts = parts.iter().filter(|lines| !lines.is_empty());
    Vec::from_iter(parts.map(|lines| lines.join("\n"))).join("\n\n")
}
