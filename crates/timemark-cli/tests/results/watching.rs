//! `show --follow` and `--format prometheus`.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use super::*;

/// Saves whole or not at all, as a running job does.
fn save(folder: &Folder, name: &str, profile: &Profile, is_running: bool) {
    profile
        .save(folder.0.path().join("whole.json"))
        .expect("it is saved");
    let mut file: serde_json::Value =
        serde_json::from_slice(&folder.read("whole.json")).expect("it is JSON");
    file["profile"]["interim"] = is_running.into();
    folder.write("out/draft", file.to_string());
    let out = folder.0.path().join("out");
    std::fs::rename(out.join("draft"), out.join(name)).expect("the file is renamed");
}

#[test]
fn follow_waits_for_a_job_and_sets_its_latest_steps_beside_the_whole() {
    let (stream, profiler) = (Mock::new().new_queue(), Profiler::new());
    let track = profiler.track("compute", &Queue::from_backend(stream.clone()));
    let ten_steps = |millis| {
        for _ in 0..10 {
            track.time("forces", || stream.launch(Duration::from_millis(millis)));
            profiler.step();
        }
        profiler.finish()
    };
    let folder = Folder::with([]);
    let mut command = folder.command("show --follow out");
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let mut text = String::new();
    stderr.read_line(&mut text).unwrap();
    assert!(text.contains("waiting for \"out\""), "{text}");

    save(&folder, "run.json", &ten_steps(1), true);
    while !text.contains("had not ended") {
        assert!(stdout.read_line(&mut text).unwrap() > 0, "{text}");
    }
    assert!(!text.contains("latest"), "{text}");
    save(&folder, "run.json", &ten_steps(3), false);
    text.clear();
    stdout.read_to_string(&mut text).unwrap();
    let row = text.lines().find(|line| line.contains("forces")).unwrap();
    let cells = Vec::from_iter(row.split_whitespace().take(4));
    assert_eq!(cells, ["forces", "20", "2.000", "3.000"], "{text}");
    assert!(
        text.contains("with 10 steps") && child.wait().unwrap().success(),
        "{text}"
    );
    folder.refuses("show --follow -", &["stdin"]);
    folder.refuses("show --follow out --format csv", &["--format"]);
}

#[test]
#[cfg(target_os = "linux")]
fn follow_ends_when_the_job_is_killed() {
    let mut job = std::process::Command::new("cat");
    let mut job = job.stdin(Stdio::piped()).spawn().unwrap();
    let (folder, mut profile) = (Folder::with([]), Profiler::new().finish());
    profile.set_label("pid", job.id());
    save(&folder, "run.json", &profile, true);
    let mut command = folder.command("show --follow out");
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("had not ended")));
    job.kill().unwrap();
    job.wait().unwrap();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("killed"), "{said}");
}

#[test]
fn metrics_are_grouped_and_labelled_and_leave_out_what_is_unknown() {
    let (folder, mut odd) = (Folder::with([]), profile(1, 300));
    odd.set_label("host", "a\"b\\c\nd\x1b");
    save(&folder, "0.json", &profile(0, 100), true);
    save(&folder, "1.json", &odd, false);
    let text = folder.stdout("show out/0.json out/1.json --format Prometheus --depth 1");
    let (mut metric, mut values) = ("", Vec::new());
    for line in text.lines().filter(|line| !line.starts_with("# HELP")) {
        match line.strip_prefix("# TYPE ") {
            Some(rest) => metric = rest.strip_suffix(" gauge").unwrap(),
            None => assert!(line.starts_with(&format!("{metric}{{")), "{line}"),
        }
        if metric == "timemark_region_seconds" && line.contains("region=\"forces") {
            values.push(line.rsplit(' ').next().unwrap());
        }
    }
    assert_eq!(values, ["0.001", "0.003"], "{text}");
    assert!(
        text.contains(r#"host="a\"b\\c\nd\\u001b",rank="1"} 0"#),
        "{text}"
    );
    assert!(
        !text.contains("busy_seconds{") && text.ends_with('\n'),
        "{text}"
    );
    folder.refuses("show out --format prometheus --kernels", &["--depth"]);
}

#[test]
fn metrics_tell_a_crash_from_an_end() {
    let folder = Folder::with([]);
    let mut file: serde_json::Value = serde_json::from_slice(&profile(0, 100).to_bytes()).unwrap();
    for (failure, value) in [(None, "} 0"), (Some("exit status 1"), "} 1")] {
        file["profile"]["failure"] = failure.into();
        folder.write("run.json", file.to_string());
        let text = folder.stdout("show run.json --format prometheus");
        let line = text.lines().find(|it| it.starts_with("timemark_failed"));
        assert!(line.unwrap().ends_with(value), "{text}");
    }
}
