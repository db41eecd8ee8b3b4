#!/usr/bin/python3
"""Fails if a folder of sink/ includes one that sink/meson.build lists after it."""
import re
import sys
from pathlib import Path


def main() -> int:
    sink = Path(__file__).resolve().parents[1] / "sink"
    order = list(dict.fromkeys(re.findall(r"'(\w+)/", (sink / "meson.build").read_text())))
    faults = [f"{path} includes {folder}/" for path in sink.glob("*/*.[ch]")
              for folder in re.findall(r'#include "(\w+)/', path.read_text())
              if order.index(folder) > order.index(path.parent.name)]
    print(*faults, sep="\n")
    return len(faults)


if __name__ == "__main__":
    sys.exit(main())
