//! Every release must open the files of versions 2 and 3. Never change or regenerate the fixtures.

use std::time::Duration;

use serde_json::Value;
use timemark_report::{Profile, RegionMethod, Role, Suite};

const PROFILE_2: &[u8] = include_bytes!("../fixtures/v2/profile.json");
const SUITE_2: &[u8] = include_bytes!("../fixtures/v2/suite.json");
const PROFILE_3: &[u8] = include_bytes!("../fixtures/v3/profile.json");

fn us(micros: u64) -> Option<Duration> {
    Some(Duration::from_micros(micros))
}

/// Fails unless `again` has every value of `first`.
fn assert_within(first: &Value, again: &Value, place: &str) {
    match (first, again) {
        (Value::Object(fields), _) => {
            for (key, value) in fields.iter().filter(|(key, _)| *key != "version") {
                assert_within(value, &again[key], &format!("{place}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (item, other) in items.iter().zip(others) {
                assert_within(item, other, place);
            }
        }
        _ => assert_eq!(first, again, "{place}"),
    }
}

#[test]
fn a_file_that_is_read_and_saved_loses_nothing() {
    let json = |bytes: &[u8]| serde_json::from_slice(bytes).unwrap();
    for bytes in [PROFILE_2, PROFILE_3] {
        let again = Profile::from_bytes(bytes).unwrap().to_bytes();
        assert_within(&json(bytes), &json(&again), "");
    }
    let again = Suite::from_bytes(SUITE_2).unwrap().to_bytes();
    assert_within(&json(SUITE_2), &json(&again), "");
}

#[test]
fn version_2_has_busy_times_and_does_not_claim_to_know_whose_they_are() {
    let forces = Profile::from_bytes(PROFILE_2)
        .unwrap()
        .region("forces")
        .unwrap();
    assert_eq!(forces.method(), Some(RegionMethod::Marks));
    assert_eq!([forces.busy(), forces.self_busy()], [us(1600), None]);
}

#[test]
fn version_3_says_how_each_row_was_measured() {
    let profile = Profile::from_bytes(PROFILE_3).unwrap();
    let method = |path| profile.region(path).unwrap().method().unwrap();
    assert_eq!(
        ["forward/right", "decode", "untraced"].map(method),
        [
            RegionMethod::Traced,
            RegionMethod::Stamps,
            RegionMethod::Host
        ]
    );
    assert_eq!(profile.region("forward").unwrap().self_busy(), us(1000));
    let overlap = profile.remainders().pop().unwrap();
    assert_eq!((overlap.role(), overlap.total()), (Role::Overlap, us(1000)));
    assert_eq!(profile.tracks()[2].untraced_because(), Some("no driver"));
}

#[test]
fn a_remainder_in_the_wrong_place_is_refused() {
    let text = String::from_utf8_lossy(PROFILE_3).replace(r#""traced":true"#, r#""traced":false"#);
    let error = Profile::from_bytes(text.as_bytes())
        .unwrap_err()
        .to_string();
    assert!(error.contains("no top row of a traced track"), "{error}");
}
