"""Fails if the Rust files under any of the given folders import each other in a circle."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
NOT_IMPORTS = re.compile(r"//[^\n]*|#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL)


def leaves(tree: str) -> Iterator[Module]:
    """The paths in a `use` tree."""
    stack: list[Module] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},]|$)", re.sub(r" as \w+", "", tree)):
        path = stack[-1] + tuple(re.findall(r"\w+", text))
        if mark == "{":
            stack.append(path)
        elif text.strip():
            yield path
        if mark == "}":
            stack.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.imports: dict[Module, list[Module]] = {}
        self.exports: dict[Module, Module] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            self.files[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = file
        for module, file in self.files.items():
            text = NOT_IMPORTS.sub("", file.read_text(encoding="utf-8"))
            inline = [("", path) for path in INLINE_PATH.findall(USE.sub("", text))]
            self.imports[module] = []
            for public, tree in USE.findall(text) + inline:
                for path in filter(None, (self.absolute(module, leaf) for leaf in leaves(tree))):
                    if public:
                        self.exports[(*module, path[-1])] = path
                    else:
                        self.imports[module].append(path)

    def absolute(self, module: Module, path: Module) -> Module | None:
        """`None` for a path into another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] in ("self", "super") or (*module, path[0]) in self.files:
            above = module[: len(module) - path.count("super")]
            return above + tuple(part for part in path if part not in ("self", "super"))
        return None

    def home(self, path: Module) -> Path:
        """The file that defines what `path` names."""
        length = max(at for at in range(len(path) + 1) if path[:at] in self.files)
        # A module may export a function of the name of one of its own modules.
        original = self.exports.get(path[: length + 1]) if length < len(path) else None
        if original:
            return self.home(original)
        return self.files[path[:length]]


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        crate = Crate(next(path for path in (folder, *folder.parents) if path.name == "src"))
        graph = {
            file: {crate.home(path) for path in crate.imports[module]} - {file}
            for module, file in crate.files.items()
            if file.is_relative_to(folder)
        }
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as circle:
            sys.exit("error: imports run in a circle:\n  " + "\n  ".join(map(str, circle.args[1])))


if __name__ == "__main__":
    main()
