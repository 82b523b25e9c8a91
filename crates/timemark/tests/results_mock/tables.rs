//! A profile's table in each of its forms, and a table of a user's own.

use std::collections::HashMap;

use serde_json::Value;
use timemark::{Compare, Profile, Ranks, Sort, Suite, Table};

use crate::{AWKWARD_NAMES, Process, ms, steady_suite, us};

/// Ten steps of 10 ms, with `forces` on two streams, and 4 ms a step on the CPU.
fn simulation() -> Profile {
    let process = Process::new();
    let (local, halo) = (process.lane("local", 0), process.lane("halo", 0));
    let cpu = process.profiler.track("cpu", &process.mock.host());
    for step in 0..10 {
        local.kernel("upload", ms(1));
        local.track.time("forces", || {
            if step % 5 == 0 {
                local.kernel("prune", ms(1));
            }
            local.stream.launch(us(5800));
        });
        halo.kernel("forces", ms(2));
        cpu.time("bonded", || process.mock.advance(ms(4)));
        process.mock.advance(ms(6));
        process.profiler.step();
    }
    process.profiler.finish()
}

fn records(table: &Table) -> Vec<HashMap<String, String>> {
    let text = table.to_csv();
    let records = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    records.collect::<Result<_, _>>().expect("it is CSV")
}

pub(crate) fn column(table: &Table, field: &str) -> Vec<String> {
    records(table)
        .iter()
        .map(|record| record[field].clone())
        .collect()
}

#[test]
fn the_table_keeps_program_order_and_gives_the_cover_as_a_union() {
    let table = simulation().to_string();
    let lines = Vec::from_iter(table.lines().skip_while(|line| !line.starts_with("region")));
    let cells = |line: &&str| Vec::from_iter(line.split_whitespace().take(4)).join(" ");
    let expected = [
        "region calls ms/step %",
        "local (mock:0)",
        "upload 10 1.000 10.0",
        "forces 10 6.000 60.0",
        "prune 2 0.200 2.0",
        "(self) 5.800 58.0",
        "halo (mock:0)",
        "forces 10 2.000 20.0",
        "cpu (host)",
        "bonded 10 4.000 40.0",
    ];
    assert_eq!(Vec::from_iter(lines[..10].iter().map(cells)), expected);
    assert!(lines[7].contains("overlapped 100%"), "{table}");
    assert!(
        table.contains("Regions on mock:0 cover 70% of the wall time."),
        "{table}"
    );
}

#[test]
fn rows_are_folded_sorted_and_cut_at_a_depth() {
    let profile = simulation();
    let folded = profile.folded_table();
    assert_eq!(
        column(&folded, "region"),
        ["upload", "forces", "forces/prune", "bonded"]
    );
    assert_eq!(column(&folded, "calls"), ["10", "20", "2", "10"]);
    assert_eq!(column(&folded, "total_ms"), ["10", "80", "2", "40"]);
    let by_time = folded.clone().sorted(Sort::Time);
    assert_eq!(
        column(&by_time, "region"),
        ["forces", "forces/prune", "bonded", "upload"]
    );
    let by_name = folded.sorted(Sort::Name).with_depth(1);
    assert_eq!(column(&by_name, "region"), ["bonded", "forces", "upload"]);
    assert_eq!(
        column(&profile.table().with_depth(1), "track"),
        ["local", "local", "halo", "cpu"]
    );
}

#[test]
fn a_user_builds_a_table_of_their_own_from_the_accessors() {
    let profile = simulation();
    let seconds = |region: &timemark::RegionStats| region.total().unwrap().as_secs_f64();
    let forces = profile.region("forces").unwrap();
    let line = format!(
        "{} {} {:.3} {:.3} {:.1}",
        forces.name(),
        forces.calls(),
        seconds(&forces),
        1e3 * seconds(&forces) / profile.steps() as f64,
        1e2 * seconds(&forces) / profile.wall().as_secs_f64(),
    );
    assert_eq!(line, "forces 20 0.080 8.000 80.0");
    let on = |track, path| seconds(&profile.track(track).unwrap().region(path).unwrap());
    assert_eq!(on("halo", "forces") / on("cpu", "bonded"), 0.5);
    let covered = Vec::from_iter(profile.devices().iter().map(|device| device.covered()));
    assert_eq!(covered, [Some(ms(70)), Some(ms(40))]);
}

#[test]
fn an_unknown_time_is_never_shown_as_zero() {
    let process = Process::new();
    process.lane("compute", 0).kernel("work", ms(1));
    let table = process.profiler.snapshot().table();
    let row = table
        .to_string()
        .lines()
        .find(|line| line.contains("work"))
        .map(str::to_owned);
    assert_eq!(
        Vec::from_iter(row.unwrap().split_whitespace()).join(" "),
        "work 1 ? ? ? ? 1 pending"
    );
    assert_eq!(column(&table, "total_ms"), [""]);
    let json: Value = serde_json::from_str(&table.to_json()).unwrap();
    assert_eq!(json["rows"][0].get("total_ms"), Some(&Value::Null));
}

#[test]
fn names_stay_text_in_every_form_of_every_table() {
    let process = Process::new();
    for name in AWKWARD_NAMES {
        process.profiler.label(name, name);
        process.lane(name, 0).kernel(name, ms(1));
    }
    let profile = process.profiler.finish();
    let suite = steady_suite(&AWKWARD_NAMES.map(|name| (name, us(50))));
    for (table, field) in [
        (profile.table(), "region"),
        (Ranks::from_iter([&profile]).table(), "region"),
        (suite.table(), "benchmark"),
        (
            Suite::side_by_side([(AWKWARD_NAMES[6], &suite)]),
            "benchmark",
        ),
        (
            Compare::new().suites([&suite], [&suite]).unwrap().table(),
            "name",
        ),
    ] {
        let (markdown, names) = (table.to_markdown(), column(&table, field));
        for text in [&table.to_string(), &markdown, &table.to_csv()] {
            assert!(
                text.chars().all(|c| c == '\n' || !c.is_control()),
                "{text:?}"
            );
        }
        assert_eq!(
            [&names[0], &names[4], &names[5]],
            [AWKWARD_NAMES[0], "'=1+1", "' @SUM(A1)"]
        );

        assert!(markdown.contains(r"a\|b \*c\* \<i\>"), "{markdown}");
        let rows = markdown.lines().filter(|line| line.starts_with('|'));
        let bars = Vec::from_iter(rows.map(|row| row.replace(r"\|", "").matches('|').count()));
        assert!(
            bars.len() >= 11 && bars.iter().all(|&count| count == bars[0]),
            "{markdown}"
        );

        let json: Value = serde_json::from_str(&table.to_json()).unwrap();
        assert_eq!(json["rows"][2][field], AWKWARD_NAMES[2]);
    }
}
