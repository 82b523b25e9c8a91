//! The other views of `show`, and its pages.

use std::time::Duration;

use timemark::mock::Mock;
use timemark::{Bench, ByRank, Profile, Profiler, Queue, Ranks, Suite, View};

use crate::{Folder, profile, suite};

const SCRIPT: &str = "\"'></title></svg><script>alert(1)</script>";

/// A region whose calls take `micros` and, from step 20 of 40, `later` times that. All that a user
/// can name is called `name`.
fn named_profile(name: &str, rank: &str, micros: u64, later: u64) -> Profile {
    let (stream, profiler) = (Mock::new().new_queue(), Profiler::new());
    profiler.label("rank", rank);
    profiler.label(name, name);
    let track = profiler.track(name, &Queue::from_backend(stream.clone()));
    for step in 0..40 {
        let time = Duration::from_micros(micros * if step < 20 { 1 } else { later });
        track.time(name, || stream.launch(time));
        profiler.step();
    }
    profiler.finish()
}

/// Three sizes of one benchmark, and one case apart.
fn sweep(name: &str) -> Suite {
    let stream = Mock::new().new_queue();
    let bench = Bench::new(&Queue::from_backend(stream.clone())).warm_up(Duration::ZERO);
    let cases = [10, 100, 1000].map(|size| {
        let bench = bench.param(name, size).param("kind", name).bytes(size);
        let work = || stream.launch_named(name, Duration::from_micros(size));
        bench.time_kernels().run(name, work)
    });
    let alone = bench.run(&format!("{name} alone"), || {
        stream.launch(Duration::from_millis(1))
    });
    let results = cases.into_iter().chain([alone]);
    results
        .collect::<Result<_, _>>()
        .expect("the mock does not fail")
}

#[test]
fn each_view_is_the_librarys_table() {
    let (first, second) = (profile(0, 100), profile(1, 300));
    let folder = Folder::with([("0.json", first.to_bytes()), ("1.json", second.to_bytes())]);
    let (ranks, mut grid) = (Ranks::from_iter([&first, &second]), ByRank::new());
    grid.add(&first);
    let alone = grid.table();
    grid.add(&second);
    for (line, table) in [
        ("0.json --kernels", first.view(View::Kernels)),
        ("0.json --over-time", first.view(View::OverTime)),
        (
            "0.json --over-time --fold",
            first.folded_view(View::OverTime),
        ),
        ("0.json --by-rank", alone),
        (". --by-rank", grid.table()),
        (". --by-rank --depth 1", grid.table().with_depth(1)),
        (". --over-time", ranks.view(View::OverTime)),
        (". --kernels --fold", ranks.folded_view(View::Kernels)),
    ] {
        assert_eq!(folder.stdout(&format!("show {line}")), format!("{table}\n"));
        let csv = folder.stdout(&format!("show {line} --format csv"));
        assert_eq!(csv, table.to_csv() + "\n");
    }
    folder.refuses("show 0.json --kernels --by-rank", &["cannot be used with"]);
}

#[test]
fn benchmarks_have_kernels_but_no_ranks_or_steps() {
    let folder = Folder::with([
        ("sweep.json", sweep("copy").to_bytes()),
        ("plain.json", suite(10).to_bytes()),
    ]);
    let csv = folder.stdout("show sweep.json --kernels --format csv");
    let kernels = Vec::from_iter(csv.lines().filter_map(|line| line.split_once(",warm,")));
    let kernels = Vec::from_iter(kernels.into_iter().map(|(_, kernel)| kernel));
    assert_eq!(kernels, ["copy,1,0.01,1", "copy,1,0.1,1", "copy,1,1,1"]);
    let none = folder.stdout("show plain.json --kernels");
    assert!(none.contains("option time_kernels"), "{none}");
    for view in ["--by-rank", "--over-time"] {
        folder.refuses(&format!("show plain.json {view}"), &["need profiles"]);
    }
}

/// The pages of a profile, a job and suites in which all is called `name`.
fn pages(name: &str) -> [String; 3] {
    let folder = Folder::with([
        ("job/0.json", named_profile(name, "0", 100, 1).to_bytes()),
        ("job/1.json", named_profile(name, "1", 100, 1).to_bytes()),
        ("job/2.json", named_profile(name, name, 100, 3).to_bytes()),
        ("a&b.json", sweep(name).to_bytes()),
    ]);
    let inputs = ["job/2.json", "job", "a&b.json a&b.json"];
    inputs.map(|input| folder.stdout(&format!("show {input} --format html")))
}

#[test]
fn each_page_has_its_charts_and_fetches_nothing() {
    let expected = [
        ["Where the time goes", "3.0 times slower from step 20"],
        ["rank x<small>+100%", "On rank x, x is 3.0 times slower"],
        ["bytes a second against x", "x alone"],
    ];
    for (page, parts) in pages("x").iter().zip(expected) {
        for part in parts.into_iter().chain(["<polyline", "<rect", "<table"]) {
            assert!(page.contains(part), "no {part} in {page}");
        }
        for part in ["://", "src=", "href=", "url(", "@import", "NaN"] {
            assert!(!page.contains(part), "{part} in {page}");
        }
    }
}

#[test]
fn a_flame_graph_lays_a_step_out_with_its_idle_time() {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let (track, stream) = (profiler.track("program", &mock.all()), mock.new_queue());
    let ms = Duration::from_millis;
    let work = |name, busy, host| {
        track.time(name, || {
            stream.launch(ms(busy));
            mock.advance(ms(host));
        });
    };
    work("data", 2, 2);
    track.time("forward", || {
        work("norm", 2, 2);
        work("mlp", 3, 6);
    });
    profiler.step();
    let folder = Folder::with([("run.json", profiler.finish().to_bytes())]);
    let page = folder.stdout("show run.json --format html");
    for frame in [
        r#"left:20.00%;width:80.00%;--depth:0;--share:62.50%" title="forward: 8.00 ms, 38% idle"#,
        r#"left:20.00%;width:60.00%;--depth:1;--share:50.00%" title="forward/mlp: 6.00 ms"#,
        r#"left:80.00%;width:20.00%;--depth:1;--share:100.00%" title="forward/norm"#,
    ] {
        assert!(page.contains(frame), "no {frame} in {page}");
    }
}

#[test]
fn a_name_like_a_script_tag_stays_text() {
    for (page, plain) in pages(SCRIPT).iter().zip(pages("x")) {
        assert!(page.contains("&lt;script&gt;alert(1)"), "{page}");
        // The name adds no tag, and leaves no attribute.
        assert_eq!(page.matches('<').count(), plain.matches('<').count());
        assert!(!page.contains("\"'>"), "{page}");
    }
}

#[test]
fn results_with_nothing_to_draw_still_make_a_page() {
    let folder = Folder::with([
        ("empty.json", Profiler::new().finish().to_bytes()),
        ("zero.json", named_profile("x", "0", 0, 1).to_bytes()),
        ("none.json", Suite::new().to_bytes()),
    ]);
    for line in [
        "show empty.json",
        "show zero.json",
        "show zero.json empty.json --by-rank",
        "show none.json",
        "compare zero.json zero.json",
    ] {
        let page = folder.run(&format!("{line} --format html")).stdout;
        assert!(
            page.ends_with("</html>\n") && !page.contains("NaN"),
            "{line}: {page}"
        );
    }
}

#[test]
fn a_page_draws_a_traced_tracks_remainders_and_takes_the_overlap_off() {
    let traced = include_bytes!("../../../timemark-report/tests/fixtures/v3/profile.json");
    let folder = Folder::with([("run.json", traced.to_vec())]);
    for options in ["", " --fold", " --spread"] {
        let page = folder.stdout(&format!("show run.json --format html{options}"));
        let (charts, _) = page.split_once("<h2>Table").unwrap();
        for part in [">(outside)<", ">(timemark)<", ">-100 us<"] {
            assert!(charts.contains(part), "no {part} in {charts}");
        }
    }
}
