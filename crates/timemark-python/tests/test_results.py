import copy
import json
import pickle
from pathlib import Path

import pandas
import pytest

import timemark


def measure(work=list):
    return timemark.bench(
        work, name="<case>", queue=timemark.Queue.host(), warm_up=0, samples=(30, 30)
    )


@pytest.fixture
def profile(profiler, track):
    for _ in range(3):
        with track.region("<step>"), track.region("forces"):
            pass
        profiler.step()
    return profiler.finish()


@pytest.fixture(scope="module")
def quick_and_slow():
    """Three runs a side, whose times are set in the saved form so that noise has no say."""

    def run(time_ns):
        saved = json.loads(timemark.Suite([measure()]).to_bytes())
        (case,) = saved["suite"]["results"]
        case["samples_ns"] = [time_ns + index % 3 for index in range(30)]
        return timemark.Suite.from_bytes(json.dumps(saved).encode())

    return [[run(time_ns + index) for index in range(3)] for time_ns in (100_000, 150_000)]


@pytest.fixture(params=["profile", "result", "suite", "comparison"])
def shown(request, profile, quick_and_slow):
    return {
        "profile": profile,
        "result": measure(),
        "suite": timemark.Suite([measure()]),
        "comparison": timemark.compare(*quick_and_slow),
    }[request.param]


def test_a_result_shows_as_text_and_html(shown):
    name = "step" if isinstance(shown, timemark.Profile) else "case"
    assert f"<{name}>" in repr(shown) == str(shown)
    html = shown._repr_html_()
    assert "<table" in html and f"&lt;{name}&gt;" in html and f"<{name}>" not in html


def test_a_result_survives_pickling(shown):
    for again in (pickle.loads(pickle.dumps(shown)), copy.deepcopy(shown)):
        assert again == shown and again.rows() == shown.rows() != []


def test_the_parts_of_a_profile_survive_pickling(profile):
    track = profile.track("cpu")
    for part in (track, track.device, track.region("<step>"), profile.region("<step>/forces")):
        assert repr(pickle.loads(pickle.dumps(part))) == repr(part)


def test_rows_make_a_data_frame(profile):
    frame = pandas.DataFrame(timemark.load(profile.save("run-{rank}.json")).rows())
    row = frame.set_index("region").loc["<step>/forces"]
    assert row.calls == 3
    assert row.total_ms == pytest.approx(profile.region("<step>/forces").total * 1e3, abs=1e-6)


def test_a_table_takes_other_shapes(profile):
    table = profile.table()
    assert "forces" in table.sorted("time").to_markdown()
    assert "forces" not in table.with_depth(1).to_csv()
    assert json.loads(table.to_json())["rows"] == table.rows()
    assert "first_step" in profile.table("over_time", fold=True).rows()[0]


def test_load_tells_a_suite_from_a_profile(profile):
    suite = timemark.Suite()
    suite.push(measure())
    suite.set_label("commit", 12)
    assert timemark.load(suite.save(Path("suite.json"))) == suite
    assert suite.labels["commit"] == "12"
    assert timemark.load(profile.save("profile.json")) == profile
    with pytest.raises(timemark.FileError):
        timemark.Profile.load("suite.json")


def test_a_damaged_file_is_an_error_of_ours(profile):
    Path("cut.json").write_bytes(profile.to_bytes()[:100])
    with pytest.raises(timemark.FileError, match="cut.json") as raised:
        timemark.load("cut.json")
    assert raised.value.kind == "format"


def test_compare_takes_results_and_files(quick_and_slow):
    quick, slow = quick_and_slow
    files = [[run.save(f"{id(run)}.json") for run in side] for side in quick_and_slow]
    folders = [Path("old"), "new"]
    for folder, side in zip(folders, quick_and_slow, strict=True):
        Path(folder).mkdir()
        for index, run in enumerate(side):
            run.save(Path(folder, f"{index}.json"))
    results = [run.results[0] for run in slow]
    for sides in (quick_and_slow, files, folders, (files[0], slow), ("old", results)):
        comparison = timemark.compare(*sides)
        (change,) = comparison.changes
        assert comparison.failed and (change.name, change.verdict) == ("<case>", "slower")
        assert change.relative == pytest.approx(0.5, abs=0.02)
    assert not timemark.compare(slow, quick).failed
    for options in ({"fail_above_share": 0.6}, {"fail_above": "150%"}, {"ignore_below": "60us"}):
        assert not timemark.compare(quick, slow, only=None, **options).failed
    for only in ("<case>", ["*CASE*"]):
        assert timemark.compare(quick, slow, only=only).failed


def test_one_run_a_side_of_the_hosts_work_is_undecided(quick_and_slow):
    quick, slow = (side[0] for side in quick_and_slow)
    comparison = timemark.compare(str(quick.save("old.json")), slow)
    assert comparison.failed and "three or more runs" in comparison.undecided
    assert json.loads(comparison.to_json())["undecided"]
    assert not timemark.compare(quick, slow, allow_noisy=True).failed


def test_compare_judges_the_whole_step(profile):
    saved = json.loads(profile.to_bytes())
    saved["profile"]["wall_ns"] *= 100
    comparison = timemark.compare(profile, timemark.Profile.from_bytes(json.dumps(saved).encode()))
    assert comparison.failed and comparison.whole.verdict == "slower"


def test_the_ranks_of_a_job_show_as_a_table(profile):
    Path("job").mkdir()
    job = [copy.deepcopy(profile) for _ in range(3)]
    for rank, own in enumerate(job):
        own.set_label("rank", rank)
        own.save("job/{rank}.json")
    assert "3 ranks" in repr(timemark.ranks("job"))
    assert timemark.ranks(job, fold=True).rows() == timemark.ranks("job", fold=True).rows() != []
    assert "rank 2" in timemark.ranks(job, "by_rank").to_csv()
    for other, cause in (([], "empty"), (measure(), "no ranks")):
        with pytest.raises(timemark.MisuseError, match=cause):
            timemark.ranks(other)


def test_a_folder_tells_what_it_lacks_or_leaves_out(profile):
    Path("mixed").mkdir()
    with pytest.raises(timemark.MisuseError, match="holds no .json file"):
        timemark.ranks("mixed")
    profile.save("mixed/run.json")
    for name in "ab":
        timemark.Suite([measure()]).save(f"mixed/{name}.json")
    with pytest.warns(UserWarning, match='left out .*a.json" and 1 more'):
        assert timemark.ranks("mixed").rows()


def test_compare_refuses_what_it_cannot_judge(profile, quick_and_slow):
    quick = quick_and_slow[0]
    for other, cause in ((profile, "one kind"), ([], "empty"), (3, "takes profiles")):
        with pytest.raises(timemark.MisuseError, match=cause):
            timemark.compare(quick, other)
    for options, cure in (
        ({"fail_above_share": "5%"}, "give a number"),
        ({"fail_above_share": 5}, "give 0.05 for 5%"),
        ({"fail_above": 5}, "such as 5%"),
        ({"ignore_below": 250}, '"250ns"'),
        ({"only": []}, "give a name"),
        ({"only": "other"}, "chooses no case"),
    ):
        with pytest.raises(timemark.MisuseError, match=cure):
            timemark.compare(quick, quick, **options)


def test_a_traced_track_has_remainders_beside_its_regions():
    crates = Path(__file__).parents[2]
    profile = timemark.Profile.load(crates / "timemark-report/tests/fixtures/v3/profile.json")
    traced, _, untraced = profile.tracks()
    assert (traced.is_traced, untraced.untraced_because) == (True, "no driver")
    assert [row.role for row in traced.remainders()] == ["outside", "tracing", "overlap"]
    assert {row.role for row in profile.regions()} == {"region"}
    forward = pickle.loads(pickle.dumps(traced.region("forward")))
    assert (forward.method, forward.self_busy, forward.idle_time) == ("traced", 0.001, 0.0001)
    assert [kernel.name for kernel in forward.self_kernels] == ["add"]
