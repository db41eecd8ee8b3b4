#!/usr/bin/python3
"""Writes the C table of base/assets.h: embed.py OUTPUT SOURCE_ROOT FILE..."""
import sys
from pathlib import Path


def main(output: str, root: str, *files: str) -> None:
    named = sorted((str(Path(file).resolve().relative_to(Path(root).resolve())), Path(file)) for file in files)
    lines = ['#include "base/assets.h"', "const struct asset assets[] = {"]
    for name, path in named:
        data = path.read_bytes()
        numbers = ",".join(map(str, data + b"\0"))
        lines.append(f'{{"{name}", (const unsigned char[]){{{numbers}}}, {len(data)}}},')
    lines += ["};", f"const size_t asset_count = {len(named)};"]
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
