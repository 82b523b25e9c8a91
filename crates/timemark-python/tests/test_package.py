import ast
import importlib.metadata
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import timemark


def command(*arguments):
    program = Path(sys.executable).with_name("timemark")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_importing_loads_no_driver_and_no_framework(python):
    python("""
        import re, sys
        assert not {"torch", "cupy", "triton", "pyopencl", "numpy", "pandas"} & set(sys.modules)
        timemark.Profiler().track("compute")
        libraries = open("/proc/self/maps").read()
        assert "_native" in libraries
        assert not re.findall("lib(cuda|cupti|nvidia|amdhip|cnrt|OpenCL)", libraries)
    """)


def test_it_requires_nothing():
    assert not importlib.metadata.requires("timemark")
    assert importlib.metadata.version("timemark") == timemark.__version__


def test_everything_public_has_a_docstring():
    for name in set(timemark.__all__) - {"__version__"}:
        item = getattr(timemark, name)
        assert item.__doc__ and item.__module__ == "timemark", name
        for own, member in vars(item).items() if inspect.isclass(item) else ():
            if not own.startswith("_") and (callable(member) or inspect.isdatadescriptor(member)):
                assert getattr(item, own).__doc__, f"{name}.{own}"


def test_the_stub_has_every_name_and_invents_no_attribute():
    # stubtest checks neither.
    stub = ast.parse(Path(timemark.__file__).with_name("_native.pyi").read_text())
    definitions = {getattr(node, "name", None): node for node in stub.body}
    for name, item in inspect.getmembers(timemark._native, callable):
        for member in definitions[name].body:
            if isinstance(member, ast.AnnAssign):
                assert hasattr(item, member.target.id)


def test_the_command_shows_a_profile_from_python(profiler, track):
    with track.region("forces"):
        pass
    shown = command("show", profiler.finish().save("run.json"))
    assert shown.returncode == 0 and "forces" in shown.stdout


def test_the_command_keeps_its_exit_codes():
    assert command("--version").stdout == f"timemark {timemark.__version__}\n"
    missing = command("show", "absent.json")
    assert missing.returncode == 2 and "absent.json" in missing.stderr
    assert command("no-such-command").returncode == 2


@pytest.mark.stand_in
@pytest.mark.parametrize("vendor", ["cuda", "mlu"])
def test_a_missing_driver_is_an_error_of_ours(python, vendor):
    program = f"""
        try:
            timemark.Queue(0, "{vendor}")
        except timemark.DeviceError as error:
            print(error.kind)
    """
    assert python(program, LD_LIBRARY_PATH="", NEUWARE_HOME="").stdout == "driver_missing\n"


def test_an_error_survives_pickling():
    with pytest.raises(timemark.FileError, match="absent.json") as raised:
        timemark.load("absent.json")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, OSError) and isinstance(copy, timemark.Error)
    assert (copy.kind, str(copy)) == ("io", str(raised.value))
