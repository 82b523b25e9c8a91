mod follow;
mod form;
mod prometheus;

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;

use maud::Markup;
use timemark::{ByRank, Profile, Ranks, Sort, Suite, Table, View};

use self::form::Form;
use crate::format::Format;
use crate::inputs::{self, First};
use crate::{Outcome, html, output};

/// Print saved profiles or benchmarks; several profiles are the ranks of one job
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  timemark show run.json
  timemark show run.json --sort time --depth 1
  timemark show run.json --fold --format csv > run.csv
  timemark show run.json --format html > run.html
  timemark show run.json --over-time  since when a region has been slow
  timemark show run-*.json            the ranks of a job, with their imbalance
  timemark show run-*.json --by-rank  each rank's time, work and rate
  timemark show --follow out/         a job that is running
  timemark show h100.json h200.json   benchmarks, a column for each file")]
pub(crate) struct Args {
    /// Files that `save` wrote, folders of them, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// CSV and JSON have more columns than the table; HTML is a page with charts
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Form,

    /// Draw the table again whenever a running job saves, with its latest steps beside the whole
    #[arg(long, conflicts_with_all = ["format", "view"])]
    follow: bool,

    /// The order of the rows; children stay under their parents
    #[arg(long, value_enum, ignore_case = true, default_value = "program")]
    sort: Order,

    /// Show this many levels of regions
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    depth: Option<NonZeroUsize>,

    /// Fold the regions of one name into one row, whatever their tracks
    #[arg(long)]
    fold: bool,

    /// Set the devices of a single profile side by side, as ranks are
    #[arg(long)]
    spread: bool,

    /// List every kernel of each region or benchmark
    #[arg(long, group = "view")]
    kernels: bool,

    /// Give each rank's time in each region
    #[arg(long, group = "view")]
    by_rank: bool,

    /// Give each region's time from the first step to the last
    #[arg(long, group = "view")]
    over_time: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Order {
    Program,
    Time,
    Calls,
    Name,
}

impl Args {
    fn view(&self) -> View {
        match (self.kernels, self.over_time) {
            (true, _) => View::Kernels,
            (_, true) => View::OverTime,
            _ => View::Regions,
        }
    }

    fn levels(&self) -> usize {
        self.depth.map_or(usize::MAX, NonZeroUsize::get)
    }

    fn has_charts(&self) -> bool {
        self.format == Form::Table(Format::Html)
    }
}

/// A table, with the charts above it if it is for a page.
type Shown = Result<(Table, Option<Markup>), Box<dyn Error>>;

pub(crate) fn run(args: Args) -> Outcome {
    match args.format {
        _ if args.follow => follow::run(&args)?,
        Form::Prometheus => prometheus::run(&args)?,
        Form::Table(format) => match table(&inputs::files(&args.files)?, &args)? {
            (table, None) => format.print(&table)?,
            (table, charts) => output::print(html::page(&title(&args.files), charts, &table))?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn table(files: &[PathBuf], args: &Args) -> Shown {
    let is_job = files.len() > 1 || args.spread || args.by_rank;
    let (table, charts) = match First::load(&files[0])? {
        First::Profile(first) if is_job => job(first, files, args)?,
        First::Profile(only) => profile(&only, args)?,
        First::Suite(first) => suites(first, files, args)?,
    };
    let table = table.with_depth(args.levels());
    let table = match args.sort {
        Order::Program => table,
        Order::Time => table.sorted(Sort::Time),
        Order::Calls => table.sorted(Sort::Calls),
        Order::Name => table.sorted(Sort::Name),
    };
    Ok((table, charts))
}

/// Without folders, since a page is passed on.
fn title(paths: &[PathBuf]) -> String {
    let first = paths[0].file_name().unwrap_or("timemark".as_ref());
    match paths.len() - 1 {
        0 => first.display().to_string(),
        more => format!("{} and {more} more", first.display()),
    }
}

fn profile(profile: &Profile, args: &Args) -> Shown {
    let table = match args.fold {
        true => profile.folded_view(args.view()),
        false => profile.view(args.view()),
    };
    let charts = || html::profile(profile, args.fold, args.levels());
    Ok((table, args.has_charts().then(charts).transpose()?))
}

/// Reads one profile at a time, so that a large job needs little memory.
fn job(first: Profile, files: &[PathBuf], args: &Args) -> Shown {
    let mut ranks = Ranks::new();
    let mut grid = match args.fold {
        true => ByRank::folded(),
        false => ByRank::new(),
    };
    let mut add = |file: &Path, profile: Profile| {
        if !args.by_rank || args.has_charts() {
            ranks.add_file(file, &profile);
        }
        if args.by_rank || args.has_charts() {
            grid.add_file(file, &profile);
        }
    };
    add(&files[0], first);
    // Adding a profile takes about as long as reading one, so another thread reads ahead.
    thread::scope(|scope| {
        let (sender, loaded) = mpsc::sync_channel(1);
        let mut loads = files[1..].iter().map(|file| (file, Profile::load(file)));
        scope.spawn(move || loads.try_for_each(|load| sender.send(load).ok()));
        (loaded.into_iter()).try_for_each(|(file, load)| load.map(|profile| add(file, profile)))
    })?;
    let table = match (args.by_rank, args.fold) {
        (true, _) => grid.table(),
        (_, true) => ranks.folded_view(args.view()),
        _ => ranks.view(args.view()),
    };
    let charts = || html::job(&ranks, &grid, args.levels());
    Ok((table, args.has_charts().then(charts).transpose()?))
}

fn suites(first: Suite, files: &[PathBuf], args: &Args) -> Shown {
    if args.by_rank || args.over_time {
        let file = &files[0];
        return Err(format!(
            "{file:?} holds benchmarks, which have no ranks or steps; \
             --by-rank and --over-time need profiles"
        )
        .into());
    }
    let suites = inputs::load_all(first, &files[1..], |file| Suite::load(file))?;
    let names = Vec::from_iter(files.iter().map(|file| file.to_string_lossy()));
    let named = Vec::from_iter(names.iter().map(AsRef::as_ref).zip(&suites));
    let table = match &suites[..] {
        _ if args.kernels => Suite::kernel_table(named.iter().copied()),
        [only] => only.table(),
        _ => Suite::side_by_side(named.iter().copied()),
    };
    let charts = || html::suites(&named);
    Ok((table, args.has_charts().then(charts).transpose()?))
}
