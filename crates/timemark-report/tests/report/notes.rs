//! The notes that need no option: work that a row misses, or counts more than once.

use serde_json::json;
use timemark_report::raw::{RowData, Sum, abridged};
use timemark_report::{Profile, Ranks};

use crate::{assert_shows, column, data, profile, row};

#[test]
fn a_row_that_reads_only_its_marks_while_the_host_stayed_points_to_another_stream() {
    for (span_us, host_us, is_noted) in [(1, 50, true), (1, 1, false), (20, 50, false)] {
        let mut row = row("gemm", span_us, &[]);
        row.tally.host = Sum {
            ns: 10_000 * host_us,
            calls: 10,
        };
        let text = profile(row).to_string();
        for note in ["marks only", "may be on another stream", "Queue::all"] {
            assert_eq!(text.contains(note), is_noted, "{text}");
        }
    }
}

#[test]
fn a_row_that_passes_the_wall_time_says_why() {
    assert!(
        !profile(row("work", 1000, &[]))
            .to_string()
            .contains("side by side")
    );
    let profile = profile(row("work", 2230, &[]));
    let parts = [
        "calls side by side",
        "work passes the wall time",
        "share a queue",
    ];
    assert_shows(&profile.table(), &parts);
    assert_shows(&Ranks::from_iter([&profile]).table(), &parts[..1]);
}

#[test]
fn a_region_of_one_rank_is_not_called_even() {
    let mut ranks = Ranks::new();
    for rank in 0..4 {
        let mut rows = vec![row("work", 100, &[])];
        rows.extend((rank == 0).then(|| row("output", 100, &[])));
        let mut profile = timemark_report::Profile::from(data(rows));
        profile.set_label("rank", rank);
        ranks.add(&profile);
    }
    let table = ranks.table();
    assert_shows(&table, &["only on 1 of 4 ranks"]);
    assert_eq!(column(&table, "imbalance"), json!([0.0, null]));
    assert_eq!(column(&table, "absent_from"), json!([0, 3]));
}

#[test]
fn a_cut_table_keeps_a_timed_row_before_nested_ones_with_no_time() {
    let untimed = |name: &str, parent| {
        let mut row = RowData {
            name: name.to_owned(),
            parent: Some(parent),
            ..RowData::default()
        };
        row.tally.unsampled = 10;
        row
    };
    let inner = RowData {
        parent: Some(2),
        ..row("inner", 300, &[])
    };
    let rows = vec![
        row("forward", 500, &[]),
        untimed("deep", 0),
        untimed("outer", 0),
        inner,
        row("optimizer", 100, &[]),
    ];
    let table = abridged(Profile::from(data(rows)).table(), 5, "Ask for more");
    assert_shows(&table, &["forward", "outer", "inner", "optimizer"]);
    assert!(!table.to_string().contains("deep"), "{table}");
}
