#!/usr/bin/python3
"""Fails if a folder of sink/ includes one that sink/meson.build lists after it, or if modules include each other in a circle.

A module is a header with the source file of the same name."""
import graphlib
import re
import sys
from pathlib import Path


def includes_of(sink: Path) -> dict[str, set[str]]:
    graph: dict[str, set[str]] = {}
    for path in sorted(sink.glob("*/*.[ch]")):
        module = f"{path.parent.name}/{path.stem}"
        graph.setdefault(module, set()).update(set(re.findall(r'#include "(\w+/\w+)\.h"', path.read_text())) - {module})
    return graph


def main(sink: Path) -> int:
    order = (sink / "meson.build").read_text().partition("# Folders:")[2].splitlines()[0].split()
    graph = includes_of(sink)
    faults = [f"{module} includes {included}.h, from a later folder" for module, others in graph.items() for included in sorted(others)
              if order.index(included.split("/")[0]) > order.index(module.split("/")[0])]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        faults.append("these include each other: " + " -> ".join(reversed(cycle.args[1])))
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "sink"))
