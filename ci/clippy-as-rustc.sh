#!/bin/sh
# For RUSTC_WORKSPACE_WRAPPER: compiles a crate of ours, and fails on what clippy finds in it.
exec clippy-driver "$@" -D warnings
