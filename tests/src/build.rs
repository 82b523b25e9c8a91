//! Builds what the tests run, with the cargo that runs them.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use assert_cmd::Command;

/// A stand-in driver, laid out as `<home>/lib64/<library name>`. `lib` is a link to `lib64`.
#[derive(Clone, Debug)]
pub struct StandIn {
    home: PathBuf,
    library: PathBuf,
}

impl StandIn {
    /// Builds the cdylib `package` with exactly `features`, once in each process. It is installed
    /// as the first of `names`, and the others link to it.
    pub fn build(package: &str, features: &[&str], names: &[&str]) -> Self {
        static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let root = target_dir().join("stand-ins");
        let home = root.join([&[package], features].concat().join("+"));
        let library = home.join("lib64").join(names[0]);
        let stand_in = Self { home, library };

        let mut built = BUILT.lock().expect("an earlier build failed");
        if built.insert(stand_in.library.clone()) {
            fs::create_dir_all(stand_in.lib_dir()).expect("cannot create the stand-in's folder");
            // Every set of features has the same output file, and other processes build too.
            let lock = File::create(root.join("lock")).expect("cannot create the lock");
            lock.lock().expect("cannot take the lock");
            let features = features.join(",");
            let only = ["--no-default-features", "--features", &features];
            cargo(&root, &[&["build", "-p", package], &only[..]].concat());
            #[cfg(unix)]
            let _ = std::os::unix::fs::symlink("lib64", stand_in.home.join("lib"));
            let output = format!("debug/lib{}.so", package.replace('-', "_"));
            stand_in.install(&root.join(output), names);
        }
        stand_in
    }

    /// The folder that holds `lib64`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The folder that holds the library.
    pub fn lib_dir(&self) -> PathBuf {
        self.home.join("lib64")
    }

    /// The library.
    pub fn library(&self) -> &Path {
        &self.library
    }

    fn install(&self, output: &Path, names: &[&str]) {
        // Another process may have the installed file mapped: it is replaced, and only if stale.
        let bytes = fs::read(output).expect("cargo left no library");
        if fs::read(&self.library).ok().as_ref() != Some(&bytes) {
            let staged = self.home.join("staged");
            fs::copy(output, &staged).expect("cannot copy the library");
            fs::rename(staged, &self.library).expect("cannot install the library");
        }
        for name in &names[1..] {
            let link = self.lib_dir().join(name);
            if !link.exists() {
                #[cfg(unix)]
                std::os::unix::fs::symlink(names[0], link).expect("cannot link the library");
            }
        }
    }
}

/// The `timemark` command with its default features, built once in each process.
pub(crate) fn timemark() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        cargo(&target_dir(), &["build", "-p", "timemark-cli"]);
        target_dir().join("debug/timemark")
    });
    &BINARY
}

/// The target folder that holds the running test.
pub fn target_dir() -> PathBuf {
    let test = env::current_exe().expect("the test has no path");
    // <target>/<profile>/deps/<test>
    let target = test.ancestors().nth(3);
    target.expect("the test is in no target folder").to_owned()
}

/// Runs cargo in the workspace, and panics if it fails.
pub fn cargo(target_dir: &Path, arguments: &[&str]) {
    Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("CARGO_TARGET_DIR", target_dir)
        .args(arguments)
        .assert()
        .success();
}
