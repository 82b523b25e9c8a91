//! What each command does with good files.

use serde_json::Value;
use timemark::{Profiler, Ranks};

use crate::{Folder, profile, suite};

#[test]
fn show_prints_the_librarys_table_in_each_format() {
    let profile = profile(0, 500);
    let folder = Folder::with([("run.json", profile.to_bytes())]);
    let table = profile.table();
    for (line, expected) in [
        ("show run.json", table.to_string()),
        ("show run.json --format markdown", table.to_markdown()),
        ("show run.json --format CSV", table.to_csv()),
        ("show run.json --format json", table.to_json()),
        ("show run.json --fold", profile.folded_table().to_string()),
        (
            "show run.json --spread",
            Ranks::from_iter([&profile]).to_string(),
        ),
    ] {
        assert_eq!(folder.stdout(line), expected + "\n");
    }
    let csv = folder.stdout("show run.json --format csv --sort time --depth 1");
    let regions = Vec::from_iter(csv.lines().filter_map(|line| line.split(',').next()));
    assert_eq!(regions, ["region", "forces", "d\u{e9}but"]);
}

#[test]
fn show_sets_ranks_and_suites_side_by_side() {
    let folder = Folder::with([
        ("job/a.json", profile(0, 100).to_bytes()),
        ("job/B.JSON", profile(1, 300).to_bytes()),
        ("job/._a.json", b"not ours".to_vec()),
        ("job/log.txt", b"not ours".to_vec()),
        ("h100.json", suite(30).to_bytes()),
        ("h200.json", suite(20).to_bytes()),
    ]);
    let ranks = folder.stdout("show job --format json");
    assert_eq!(
        ranks,
        folder.stdout("show job/a.json job/B.JSON --format json")
    );
    let forces = &serde_json::from_str::<Value>(&ranks).unwrap()["rows"][1];
    assert_eq!(
        [&forces["region"], &forces["slowest"]],
        ["forces", "rank 1"]
    );
    assert_eq!(
        [&forces["total_ms"], &forces["step_max_sum_ms"]],
        [4.0, 3.0]
    );

    let suites = folder.stdout("show h100.json h200.json");
    let row = suites
        .lines()
        .find(|line| line.starts_with("saxpy"))
        .unwrap();
    assert!(
        row.contains("30.0 us") && row.contains("20.0 us"),
        "{suites}"
    );
    folder.refuses(
        "show job/a.json h100.json",
        &["h100.json", "a profile is needed"],
    );
}

#[test]
fn trace_writes_every_span_and_replaces_no_result() {
    let (first, second) = (profile(0, 100).to_bytes(), profile(1, 100).to_bytes());
    let bare = Profiler::new().finish().to_bytes();
    let folder = Folder::with([
        ("0.json", first.clone()),
        ("1.json", second),
        ("bare.json", bare),
    ]);
    for _ in 0..2 {
        assert_eq!(folder.stdout("trace 0.json 1.json -o out.json"), "");
    }
    let written = folder.read("out.json");
    let trace: Value = serde_json::from_slice(&written).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(
        events
            .iter()
            .filter(|event| event["flow_in"] == true)
            .count(),
        60
    );

    folder.refuses(
        "trace 0.json bare.json -o out.json",
        &["bare.json", "keep_timeline"],
    );
    folder.refuses("trace -o 0.json 1.json", &["0.json", "would replace"]);
    folder.refuses("trace 0.json -o {rank}.json", &["0.json", "would replace"]);
    folder.refuses(
        "trace 0.json -o t.json.gz",
        &["t.json.gz", "compressed file"],
    );
    folder.stdout("trace 0.json 1.json -o absent/out.json");
    assert_eq!(folder.read("absent/out.json"), written);
    assert_eq!(
        folder.stdout("trace 0.json 1.json -o -").as_bytes(),
        written
    );
    assert_eq!(
        (folder.read("out.json"), folder.read("0.json")),
        (written, first)
    );
}

#[test]
fn compare_exits_0_unless_slower_and_2_if_it_cannot_compare() {
    let elsewhere = String::from_utf8(suite(100).to_bytes())
        .unwrap()
        .replace("\"warm\"", "\"cold\"");
    let folder = Folder::with([
        ("old.json", suite(100).to_bytes()),
        ("slow.json", suite(110).to_bytes()),
        ("cold.json", elsewhere.into_bytes()),
        ("before.json", profile(0, 100).to_bytes()),
        ("after.json", profile(0, 120).to_bytes()),
    ]);
    for (line, code, outcome) in [
        ("compare old.json old.json", 0, "Passed: 1 same"),
        ("compare slow.json old.json", 0, "Passed: 1 faster"),
        (
            "compare old.json slow.json --format markdown",
            1,
            "Failed: 1 slower",
        ),
        (
            "compare old.json slow.json --fail-above 15%",
            0,
            "Passed: 1 same",
        ),
        (
            "compare old.json slow.json --ignore-below 20us",
            0,
            "Passed: 1 same",
        ),
        (
            "compare before.json after.json",
            1,
            "Failed: 2 slower, 1 same",
        ),
    ] {
        let ran = folder.run(line);
        assert_eq!((ran.code, &*ran.stderr), (Some(code), ""), "{line}");
        assert!(ran.stdout.starts_with(outcome), "{line}: {ran:?}");
    }
    folder.refuses(
        "compare old.json cold.json",
        &["cannot compare", "cache mode"],
    );
    folder.refuses(
        "compare old.json after.json",
        &["after.json", "holds a profile"],
    );
    folder.refuses(
        "compare old.json slow.json --fail-above 0.05",
        &["such as 5%"],
    );
    for incomplete in [
        "old.json",
        "--old old.json",
        "--new old.json",
        "old.json --new slow.json",
    ] {
        folder.refuses(&format!("compare {incomplete}"), &["Usage"]);
    }
}

#[test]
fn compare_takes_several_runs_a_side_and_warns_of_noise() {
    let runs = [
        ("old/1.json", 100),
        ("old/2.json", 130),
        ("new/1.json", 140),
        ("new/2.json", 110),
    ];
    let folder = Folder::with(runs.map(|(name, micros)| (name, suite(micros).to_bytes())));
    let ran = folder.run("compare old new");
    assert_eq!(ran.code, Some(0));
    assert!(
        ran.stdout.contains("2 old runs") && ran.stderr.starts_with("warning: too noisy"),
        "{ran:?}"
    );
    assert_eq!(
        ran,
        folder.run("compare --old old/1.json old/2.json --new new/1.json new/2.json")
    );
    let strict = folder.run("compare old new --strict");
    assert_eq!((strict.code, &*strict.stderr), (Some(1), ""));
}

#[test]
fn compare_exits_3_with_a_cure_where_it_cannot_decide() {
    let runs = [
        ("old/1.json", 100),
        ("old/2.json", 150),
        ("new/1.json", 140),
        ("new/2.json", 220),
    ];
    let folder = Folder::with(runs.map(|(name, micros)| (name, suite(micros).to_bytes())));
    let ran = folder.run("compare old new");
    assert_eq!(ran.code, Some(3), "{ran:?}");
    assert!(
        ran.stdout.starts_with("Undecided") && ran.stderr.contains("three or more runs"),
        "{ran:?}"
    );
    for (option, code) in [("--allow-noisy", 0), ("--strict", 1), ("--only nothing", 2)] {
        assert_eq!(
            folder.run(&format!("compare old new {option}")).code,
            Some(code)
        );
    }
}

#[test]
fn compare_passes_a_missing_case_or_another_device_only_if_told_to() {
    let fewer = String::from_utf8(suite(100).to_bytes()).unwrap();
    let mut both = timemark::Suite::from_bytes(fewer.replace("saxpy", "fill").as_bytes()).unwrap();
    both.push(suite(100).results()[0].clone());
    let old = String::from_utf8(both.to_bytes()).unwrap();
    let device = suite(100).results()[0].device().name().to_owned();
    let folder = Folder::with([
        ("renamed.json", fewer.replace("saxpy", "axpy").into()),
        ("fewer.json", fewer.into()),
        ("moved.json", old.replace(&device, "Another GPU").into()),
        ("old.json", old.into()),
    ]);
    for (line, code) in [
        ("renamed.json", 1),
        ("renamed.json --allow-missing", 2),
        ("fewer.json", 1),
        ("fewer.json --allow-missing", 0),
        ("fewer.json --only saxpy", 0),
        ("moved.json", 2),
        ("moved.json --any-device", 0),
    ] {
        let ran = folder.run(&format!("compare old.json {line}"));
        assert_eq!(ran.code, Some(code), "{line}: {ran:?}");
    }
}

#[test]
fn compare_sorts_folders_into_jobs_and_names_the_slow_rank() {
    let folder = Folder::with([
        ("a/0.json", profile(0, 100).to_bytes()),
        ("b/0.json", profile(0, 100).to_bytes()),
        ("a/1.json", profile(1, 50).to_bytes()),
        ("b/1.json", profile(1, 50).to_bytes()),
        ("new/0.json", profile(0, 100).to_bytes()),
        ("new/1.json", profile(1, 500).to_bytes()),
    ]);
    let ran = folder.run("compare --old a b --new new --format json");
    let table: Value = serde_json::from_str(&ran.stdout).unwrap();
    let forces = &table["rows"][1];
    assert_eq!(
        [&forces["verdict"], &forces["slowest"]],
        ["slower", "rank 1"]
    );
    assert_eq!([&table["runs"]["old"], &table["runs"]["new"]], [2, 1]);
    assert_eq!(ran.code, Some(1));
}

#[test]
fn a_dash_is_stdin() {
    let folder = Folder::with([("run.json", profile(0, 100).to_bytes())]);
    for line in ["show -", "compare run.json -", "trace - -o -"] {
        let file = std::fs::File::open(folder.0.path().join("run.json")).unwrap();
        let piped = folder.command(line).stdin(file).output().unwrap();
        let named = folder.stdout(&line.replacen(" -", " run.json", 1));
        assert_eq!(String::from_utf8_lossy(&piped.stdout), named);
    }
    folder.refuses("compare - -", &["only once"]);
}

#[test]
fn each_help_has_examples_and_completions_know_the_options() {
    let folder = Folder::with([]);
    for command in ["show", "trace", "compare", "completions"] {
        let help = folder.stdout(&format!("{command} --help"));
        assert!(
            help.contains(&format!("Examples:\n  timemark {command} ")),
            "{help}"
        );
    }
    assert!(folder.stdout("completions bash").contains("--fail-above"));
}
