//! Saving, loading, and bytes that are not as they were saved.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};
use timemark::{Compare, ErrorKind, Profile, Ranks, Sort, Suite, Table, Trace};

use crate::{AWKWARD_NAMES, Process, ms, random_profile, steady_suite, us};

fn small_suite() -> Suite {
    steady_suite(&[("saxpy", us(20)), (AWKWARD_NAMES[0], us(1))])
}

fn print(table: Table) -> [String; 4] {
    let table = table.sorted(Sort::Time);
    [
        table.to_string(),
        table.to_markdown(),
        table.to_csv(),
        table.to_json(),
    ]
}

/// Does everything that a command does with `bytes`, and returns whether they were taken.
fn use_in_every_way(bytes: &[u8]) -> bool {
    match (Profile::from_bytes(bytes), Suite::from_bytes(bytes)) {
        (Ok(profile), _) => {
            print(profile.table());
            print(Ranks::from_iter([&profile, &profile]).folded_table());
            _ = Compare::new()
                .profiles([&profile], [&profile])
                .map(|all| print(all.table()));
            let mut trace = Trace::new();
            _ = trace.add(&profile);
            trace.write(std::io::sink()).is_ok()
        }
        (_, Ok(suite)) => {
            print(suite.table());
            _ = Compare::new()
                .suites([&suite], [&suite])
                .map(|all| print(all.table()));
            true
        }
        (Err(error), _) => {
            assert_eq!(error.kind(), ErrorKind::Format);
            false
        }
    }
}

/// Every number in `value`.
fn numbers(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(numbers).collect(),
        Value::Number(_) => vec![value],
        _ => Vec::new(),
    }
}

#[test]
fn a_saved_and_loaded_result_is_equal_and_prints_the_same() {
    for seed in 0..25 {
        let profile = random_profile(seed, 150);
        let loaded = Profile::from_bytes(&profile.to_bytes()).unwrap();
        assert_eq!(print(loaded.table()), print(profile.table()));
        assert_eq!(loaded, profile);
    }
    let suite = small_suite();
    assert_eq!(Suite::from_bytes(&suite.to_bytes()).unwrap(), suite);
}

#[test]
fn every_truncation_is_an_error() {
    for bytes in [random_profile(1, 12).to_bytes(), small_suite().to_bytes()] {
        let whole = bytes.trim_ascii_end().len();
        assert!(use_in_every_way(&bytes[..whole]));
        assert!((0..whole).all(|length| !use_in_every_way(&bytes[..length])));
    }
}

#[test]
fn a_changed_byte_or_an_extreme_number_gives_an_error_or_a_result() {
    let extremes = [
        json!(0),
        json!(1),
        json!(u64::MAX),
        json!(i64::MAX),
        json!(i64::MIN),
        json!(null),
    ];
    for good in [random_profile(2, 25).to_bytes(), small_suite().to_bytes()] {
        let mut rng = Rng::with_seed(6);
        let tree: Value = serde_json::from_slice(&good).unwrap();
        let taken = (0..400).filter(|round| {
            let (mut bytes, mut tree) = (good.clone(), tree.clone());
            if round % 4 == 0 {
                bytes[rng.usize(..good.len())] = rng.u8(..);
                return use_in_every_way(&bytes);
            }
            let mut numbers = numbers(&mut tree);
            for _ in 0..rng.u32(1..3) {
                let at = rng.usize(..numbers.len());
                *numbers[at] = extremes[rng.usize(..extremes.len())].clone();
            }
            use_in_every_way(tree.to_string().as_bytes())
        });
        assert!((20..380).contains(&taken.count()));
    }
}

#[test]
fn save_fills_in_the_labels_and_stays_in_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let mut profile = Process::new().run([ms(1)]);
    profile.set_label("rank", 7);
    profile.set_label("host", "../node");
    let path = profile
        .save(folder.path().join("{host}-{rank}-{pid}.json"))
        .unwrap();
    let name = format!("__node-7-{}.json", std::process::id());
    assert_eq!(path, folder.path().join(name));
    assert_eq!(Profile::load(&path).unwrap(), profile);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let nested = profile.save(folder.path().join("absent/{rank}/run.json"));
    assert_eq!(Profile::load(nested.unwrap()).unwrap(), profile);

    let error = profile.save(path.join("run.json")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.io_kind().is_some(), "{error}");
    let error = Profile::load(folder.path().join("never.json")).unwrap_err();
    assert_eq!(error.io_kind(), Some(std::io::ErrorKind::NotFound));
}

#[test]
fn every_window_opens_although_work_spans_and_busy_times_come_apart() {
    for seed in 0..10 {
        let (mut rng, process) = (Rng::with_seed(seed), Process::new());
        process.profiler.time_kernels(true);
        process.profiler.sample_every(1 + seed % 3);
        let (lanes, mut open) = (
            ["compute", "copy"].map(|name| process.lane(name, 0)),
            Vec::new(),
        );
        let mut busy_calls = 0;
        for _ in 0..300 {
            let lane = &lanes[rng.usize(..2)];
            match rng.u32(0..20) {
                0..4 => open.push(lane.track.region("work")),
                4..9 => open
                    .pop()
                    .into_iter()
                    .for_each(|mut region| region.add_bytes(8)),
                9..12 => process.profiler.step(),
                12..14 => process.mock.advance(ms(rng.u64(..300))),
                14 => {
                    let window = process.profiler.take();
                    busy_calls += window
                        .regions()
                        .iter()
                        .map(|row| row.busy_calls())
                        .sum::<u64>();
                    assert_eq!(Profile::from_bytes(&window.to_bytes()).unwrap(), window);
                }
                _ => lane.stream.launch(ms(1)),
            }
        }
        assert!(busy_calls > 0 || seed % 3 > 0, "{seed}");
    }
}
