//! Files that are damaged, foreign, or saved again by another program.

use std::fs::File;

use serde_json::{Value, json};

use crate::{Folder, profile, suite};

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("a saved file is text")
}

#[test]
fn a_bad_file_is_refused_by_each_command_with_its_path_and_the_cause() {
    let good = text(profile(0, 100).to_bytes());
    let folder = Folder::with([("good.json", good.clone().into_bytes())]);
    let deep = format!(
        "{{\"unknown\":{}{},",
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for (bytes, cause) in [
        (String::new(), "it is empty"),
        (good[..good.len() / 2].to_owned(), "it is cut short"),
        ("region,calls\n".to_owned(), "not a timemark result"),
        (r#"{"traceEvents":[]}"#.to_owned(), "not a timemark result"),
        (r#"[{"ph":"X"}]"#.to_owned(), "not a timemark result"),
        (
            good.replacen("\"wall_ns\":", "\"wall_ns\":1,\"was\":", 1),
            "more than `wall_ns`",
        ),
        (
            r#"{"format":"timemark","profile":7,"version":4}"#.to_owned(),
            "upgrade timemark",
        ),
        (
            good.replacen("\"calls\":10", "\"calls\":11", 1),
            "the counts disagree",
        ),
        (
            good.replacen("\"parent\":null", "\"parent\":2", 1),
            "it is damaged",
        ),
        (
            text(suite(9).to_bytes()).replace("\"samples\":", "\"samples\":9"),
            "the counts disagree",
        ),
        (good.replacen('{', &deep, 1), "nested over 64 deep"),
    ] {
        folder.write("bad.json", bytes);
        for line in [
            "show good.json bad.json",
            "trace bad.json -o out.json",
            "compare good.json bad.json",
        ] {
            folder.refuses(line, &["bad.json", cause]);
        }
    }
    folder.write("binary.json", [0x7f, 0x8b, 0x08, 0xff]);
    folder.refuses("show binary.json", &["binary.json", "not whole text"]);
    folder.write("packed.json", [0x1f, 0x8b, 0x08, 0xff]);
    folder.refuses("show packed.json", &["packed.json", "not compressed"]);
    folder.refuses("show absent.json", &["cannot read absent.json"]);
    folder.write("logs/log.txt", "");
    folder.refuses("show logs", &["logs", "no .json file"]);
    folder.refuses("show good.json --depth 0", &["--depth"]);
}

#[test]
fn a_file_over_256_mib_is_refused() {
    let folder = Folder::with([]);
    let file = File::create(folder.0.path().join("huge.json")).unwrap();
    file.set_len((256 << 20) + 1).unwrap();
    folder.refuses("show huge.json", &["huge.json", "256 MiB"]);
}

#[test]
fn a_small_file_whose_paths_would_fill_the_memory_is_refused() {
    let mut file: Value = serde_json::from_slice(&profile(0, 100).to_bytes()).unwrap();
    let row = |index: usize| {
        let parent = index.checked_sub(1).map(|before| before.min(1021));
        json!({ "name": index.to_string(), "track": 0, "parent": parent, "calls": 0, "timed": 0, "step_runs": [] })
    };
    file["profile"]["rows"] = (0..20_000).map(row).collect();
    let folder = Folder::with([("deep.json", file.to_string().into_bytes())]);
    folder.refuses("show deep.json", &["deep.json", "nested so deep"]);
}

#[test]
fn words_of_a_later_release_are_shown_as_text() {
    let warned = text(suite(20).to_bytes()).replace(r#""warnings":["#, r#""was":["#);
    let warned = warned.replace(r#""stop":""#, r#""warnings":["sunspots"],"stop":"quite_"#);
    let lost = r#""calls":11,"lost":{"eclipse":1}"#;
    let lost = text(profile(0, 100).to_bytes()).replacen(r#""calls":10"#, lost, 1);
    let folder = Folder::with([("suite.json", warned.into()), ("run.json", lost.into())]);
    for (line, word) in [
        ("show suite.json", "sunspots"),
        ("show suite.json --format csv", "quite_"),
        ("compare suite.json suite.json", "sunspots"),
        ("show run.json", "1 lost (eclipse)"),
        ("compare run.json run.json", "1 lost (eclipse)"),
    ] {
        let shown = folder.stdout(line);
        assert!(shown.contains(word), "{line}: {shown}");
    }
}

#[test]
fn a_file_that_an_editor_saved_again_gives_the_same_result() {
    for bytes in [profile(0, 100).to_bytes(), suite(20).to_bytes()] {
        let folder = Folder::with([("run.json", bytes.clone())]);
        let expected = folder.stdout("show run.json --format json");

        // This sorts the keys, adds fields, indents, and ends lines as Windows does.
        let mut tree: Value = serde_json::from_slice(&bytes).unwrap();
        for part in tree
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|part| part.is_object())
        {
            part["comment"] = json!({ "kept": [1, "]"] });
        }
        tree["$schema"] = json!("none");
        let plain = format!("{tree:#}\n").replace('\n', "\r\n");
        let marked = format!("\u{feff}{plain}");
        let utf16 =
            |order: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(order));
        for saved in [
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            marked.clone().into_bytes(),
            plain.into_bytes(),
        ] {
            folder.write("run.json", saved);
            assert_eq!(folder.stdout("show run.json --format json"), expected);
        }
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_with_its_own_exit_code() {
    let folder = Folder::with([
        ("old.json", suite(10).to_bytes()),
        ("new.json", suite(20).to_bytes()),
    ]);
    for (line, code) in [
        ("show old.json", 0),
        ("completions bash", 0),
        ("compare old.json new.json", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(line).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), text(output.stderr)),
            (Some(code), String::new())
        );
    }
}

#[test]
fn a_command_in_place_of_a_file_is_told_to_add_run() {
    let folder = Folder::with([]);
    let mut command = folder.command("compare");
    let output = command.args(["./old input", "./new input"]).output();
    let output = output.expect("it starts");
    assert_eq!(output.status.code(), Some(2));
    assert!(text(output.stderr).contains("add --run"));
}

#[test]
fn check_and_demo_name_a_device_in_the_same_ways() {
    let folder = Folder::with([]);
    for command in ["check", "demo"] {
        folder.refuses(&format!("{command} abacus"), &["abacus", "host"]);
        folder.refuses(&format!("{command} --device abacus"), &["abacus", "host"]);
        folder.refuses(
            &format!("{command} host --device host"),
            &["cannot be used"],
        );
    }
}
