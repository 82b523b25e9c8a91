//! Processes and runs that are given one path.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use timemark::{Folder, Jobs, Profile, Profiler};

use crate::child::{child, stderr_of};
use crate::endings::{once_saved, started};
use crate::saving::run;

/// It runs `STEPS` steps, and ends when its stdin does.
fn program(folder: &Path, steps: u64) -> Command {
    let mut job = child(|| {
        run(
            Profiler::global(),
            env::var("STEPS")
                .expect("it is set")
                .parse()
                .expect("it is a number"),
        );
        eprintln!();
        io::stdin().lines().count();
    });
    job.current_dir(folder).env("STEPS", steps.to_string());
    job.env("TIMEMARK_SAVE", "run.json");
    job
}

fn names(files: &[PathBuf]) -> String {
    let names = files
        .iter()
        .map(|file| file.file_name().unwrap_or_default().to_string_lossy());
    Vec::from_iter(names).join(" ")
}

/// The steps of each profile in each job that the folder stands for.
fn jobs_in(folder: &Path) -> Vec<Vec<u64>> {
    let (mut jobs, mut steps) = (Jobs::new(), Vec::new());
    for file in Folder::read(folder).expect("it is a folder").results() {
        let profile = Profile::load(file).expect("it is a profile");
        jobs.add(&profile, Some(file));
        steps.push(profile.steps());
    }
    Vec::from_iter(jobs.group().iter().map(|job| {
        assert_eq!(job.absent_ranks().next(), None);
        let mut steps = Vec::from_iter(job.members().iter().map(|&member| steps[member]));
        steps.sort_unstable();
        steps
    }))
}

#[test]
fn processes_side_by_side_each_keep_a_file_and_a_later_run_deletes_none() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for all in [&[1, 2, 3, 4][..], &[5, 6, 7], &[8]] {
        let start = |&steps| started(program(folder, steps).stdin(Stdio::piped()));
        let jobs = Vec::from_iter(all.iter().map(start));
        jobs.into_iter()
            .for_each(|mut job| assert!(job.wait().unwrap().success()));
        assert_eq!(jobs_in(folder), [all]);
    }
    let found = Folder::read(folder).unwrap();
    assert_eq!(names(found.left_out()), "run.2.json run.3.json run.4.json");
    std::fs::rename(folder.join("run.4.json"), folder.join("kept.json")).unwrap();
    assert_eq!(jobs_in(folder).len(), 2);
}

#[test]
fn a_front_end_its_engines_and_its_second_profiler_are_one_run() {
    let front_end = || {
        if let Ok(steps) = env::var("STEPS") {
            return run(Profiler::global(), steps.parse().unwrap());
        }
        for steps in ["1", "2"] {
            let mut engine = Command::new(env::current_exe().unwrap());
            stderr_of(
                engine
                    .args(env::args().skip(1))
                    .arg("-q")
                    .env("STEPS", steps),
            );
        }
        run(&Profiler::from_env(), 3);
        run(&Profiler::from_env(), 4);
    };
    let (mut job, folder) = (child(front_end), tempfile::tempdir().unwrap());
    job.env("TIMEMARK_SAVE", folder.path().join("run.json"));
    for _ in 0..2 {
        assert!(stderr_of(&mut job).contains("run.4.json"));
        assert_eq!(jobs_in(folder.path()), [[1, 2, 3, 4]]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 4);
    }
}

#[test]
fn a_script_that_starts_a_program_twice_has_run_it_twice_unless_it_names_the_run() {
    for (id, steps) in [("", &[2][..]), ("one", &[1, 2])] {
        let folder = tempfile::tempdir().unwrap();
        let job = program(folder.path(), 0);
        let mut script = Command::new("sh");
        script.args(["-c", r#"STEPS=1 "$@"; STEPS=2 "$@""#, "sh"]);
        script.arg(job.get_program()).args(job.get_args());
        script.envs(job.get_envs().map(|(name, value)| (name, value.unwrap())));
        stderr_of(script.current_dir(&folder).env("TIMEMARK_RUN", id));
        assert_eq!(jobs_in(folder.path()), [steps]);
    }
}

#[test]
fn each_rank_keeps_a_file_and_a_smaller_job_is_told_from_the_leftovers() {
    for launcher in ["mpi", "lightning"] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for size in [4, 2] {
            for rank in 0..size {
                let variables = match launcher {
                    "mpi" => vec![
                        ("OMPI_COMM_WORLD_RANK", rank),
                        ("OMPI_COMM_WORLD_SIZE", size),
                    ],
                    _ => vec![
                        ("LOCAL_RANK", rank % 2),
                        ("NODE_RANK", rank / 2),
                        ("WORLD_SIZE", size),
                    ],
                };
                let variables = variables
                    .iter()
                    .map(|(name, value)| (name, value.to_string()));
                assert_eq!(
                    stderr_of(program(folder, size + rank).envs(variables)),
                    "\n"
                );
            }
            assert_eq!(jobs_in(folder), [Vec::from_iter(size..2 * size)]);
        }
        let found = Folder::read(folder).unwrap();
        assert_eq!(names(found.results()), "run.json run.rank1.json");
        assert_eq!(found.left_out().len(), 2);
    }
}

#[test]
fn a_number_that_is_in_the_path_by_chance_makes_no_rank_replace_another() {
    for ranks in [[0, 1], [1, 0]] {
        let folder = tempfile::tempdir().unwrap();
        for rank in ranks.into_iter().chain(ranks) {
            let mut job = program(folder.path(), rank + 1);
            job.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", "2");
            stderr_of(job.env("TIMEMARK_SAVE", "exp1/run.json"));
        }
        assert_eq!(jobs_in(&folder.path().join("exp1")), [[1, 2]]);
    }
}

#[test]
fn a_path_that_tells_the_process_keeps_its_name_and_collects_runs() {
    let folder = tempfile::tempdir().unwrap();
    for (steps, path) in [(1, "run-3.json"), (2, "{pid}.json"), (3, "{pid}.json")] {
        let mut job = program(folder.path(), steps);
        job.env("PMI_RANK", "3").env("TIMEMARK_SAVE", path);
        stderr_of(&mut job);
    }
    assert!(!names(Folder::read(&folder).unwrap().results()).contains("rank"));
    assert_eq!(jobs_in(folder.path()).len(), 3);
}

#[test]
fn a_process_that_learns_its_rank_late_leaves_one_file() {
    let mut job = child(|| {
        run(Profiler::global(), 1);
        once_saved("run-0.json".as_ref(), |_| true);
        Profiler::global().label("rank", 5);
    });
    let folder = tempfile::tempdir().unwrap();
    stderr_of(
        job.current_dir(&folder)
            .env("TIMEMARK_SAVE", "run-{rank}.json"),
    );
    assert_eq!(
        names(Folder::read(&folder).unwrap().results()),
        "run-5.json"
    );
}

#[test]
fn a_folder_passes_over_other_files_but_not_over_a_damaged_result() {
    let folder = tempfile::tempdir().unwrap();
    stderr_of(program(folder.path(), 1).env("TIMEMARK_SAVE", "run.out"));
    let whole = std::fs::read_to_string(folder.path().join("run.out")).unwrap();
    for (name, text) in [
        ("trace.json", r#"{"traceEvents":["#),
        ("config.json", r#"{"format":"pt"}"#),
        ("log.json", "{}\n{}\n"),
        ("run.out.bak", &whole),
        ("cut.JSON", &whole[..100]),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    std::fs::create_dir(folder.path().join("folder.json")).unwrap();
    assert_eq!(
        names(Folder::read(&folder).unwrap().results()),
        "cut.JSON run.out"
    );
}
