#!/usr/bin/python3
"""Fails if a folder of sink/ includes one that sink/meson.build lists after it, if modules include each other in a circle, or
if anything but calls/ writes to a call.

A module is a header with the source file of the same name."""
import graphlib
import re
import sys
from pathlib import Path


MEMBER = r"\b\w*call->\w+"
WRITE_TO_CALL = re.compile(rf"{MEMBER}\s*([-+|&^]?=(?!=)|\+\+|--)|(\+\+|--|(?<![&\w)] )(?<!&)&)[\w>.-]*{MEMBER}|^\s*\*\w*call =", re.M)


def includes_of(sink: Path) -> dict[str, set[str]]:
    graph: dict[str, set[str]] = {}
    for path in sorted(sink.glob("*/**/*.[ch]")):
        module = str(path.relative_to(sink).with_suffix(""))
        graph.setdefault(module, set()).update(set(re.findall(r'#include "(\w+/[\w/]+)\.h"', path.read_text())) - {module})
    return graph


def writes_to_calls(sink: Path) -> list[str]:
    """It goes by the name that every pointer to a call has: `call`, or one that ends so."""
    return [f"{path.relative_to(sink)}:{number} writes to a call, which only calls/ may"
            for path in sorted(sink.glob("*/**/*.[ch]")) if path.relative_to(sink).parts[0] != "calls"
            for number, line in enumerate(path.read_text().splitlines(), 1) if WRITE_TO_CALL.search(line)]


def main(sink: Path) -> int:
    order = (sink / "meson.build").read_text().partition("# Folders:")[2].splitlines()[0].split()
    graph = includes_of(sink)
    faults = [f"{module} includes {included}.h, from a later folder" for module, others in graph.items() for included in sorted(others)
              if order.index(included.split("/")[0]) > order.index(module.split("/")[0])]
    faults += writes_to_calls(sink)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        faults.append("these include each other: " + " -> ".join(reversed(cycle.args[1])))
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "sink"))
