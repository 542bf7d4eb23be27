"""Turns the output of peers/compare.py into the tables and the chart of docs/performance.md.

bench/peers/compare.py | tee results.txt && python bench/report.py results.txt
"""

import argparse
import dataclasses
import math
import pathlib
import re
import statistics
from xml.etree import ElementTree

DOCS = pathlib.Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^(\S+) +(\S+) +([\d.]+) ms a step +([\d.]+) s to the first +(\d+) MiB", re.MULTILINE)
CONTENDERS = {
    "tahr": ("tahr", "#d9480f"),
    "import-tahr": ("import tahr", "#ffa94d"),
    "keras-tahr": ("Keras on tahr", "#e8590c"),
    "torch": ("PyTorch", "#495057"),
    "torch-compile": ("torch.compile", "#1864ab"),
    "keras-tensorflow": ("Keras on TensorFlow", "#adb5bd"),
    "keras-jax": ("Keras on JAX", "#74c0fc"),
}


@dataclasses.dataclass
class Figures:
    step_ms: float
    first_step_s: float
    peak_mib: float

    @property
    def start_s(self) -> float:
        return max(self.first_step_s - self.step_ms / 1000, 0)


Workload = dict[str, Figures]


def read(path: pathlib.Path) -> dict[str, Workload]:
    results: dict[str, Workload] = {}
    for workload, contender, *figures in ROW.findall(path.read_text()):
        results.setdefault(workload, {})[contender] = Figures(*map(float, figures))
    sets = {tuple(runs) for runs in results.values()}
    if len(sets) != 1 or "tahr" not in min(sets) or len(min(sets)) < 2:
        raise SystemExit(f"{path} must hold compare.py's lines for tahr and the same peers on each workload.")
    return results


def best_peer(runs: Workload, figure: str) -> float:
    return min(getattr(figures, figure) for name, figures in runs.items() if "tahr" not in name)


def speed(runs: Workload, name: str) -> float:
    return best_peer(runs, "step_ms") / runs[name].step_ms


def table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |\n" for row in rows]
    return lines[0] + "|---" * len(rows[0]) + "|\n" + "".join(lines[1:])


def step_table(results: dict[str, Workload]) -> str:
    names = list(next(iter(results.values())))
    rows = [["Workload", *(f"{CONTENDERS[name][0]}, ms" for name in names), "Lead"]]
    for workload, runs in results.items():
        times = [f"{run.step_ms:,.{1 if run.step_ms < 100 else 0}f}" for run in runs.values()]
        rows.append([f"`{workload}`", *times, f"{speed(runs, 'tahr'):.2f}x"])
    mean = statistics.geometric_mean(speed(runs, "tahr") for runs in results.values())
    return table([*rows, ["Geometric mean", *[""] * len(names), f"**{mean:.2f}x**"]])


def cost_table(results: dict[str, Workload]) -> str:
    rows = [["Workload", "Start, s", "Quickest peer's", "Ratio", "Peak memory, MiB", "Leanest peer's", "Ratio"]]
    for workload, runs in results.items():
        rows.append([f"`{workload}`"])
        for figure, style in ("start_s", ".2f"), ("peak_mib", ",.0f"):
            own, peer = getattr(runs["tahr"], figure), best_peer(runs, figure)
            rows[-1] += [format(own, style), format(peer, style), f"{own / peer:.0%}"]
    return table(rows)


def chart(results: dict[str, Workload]) -> str:
    names = list(next(iter(results.values())))
    width, left, top, bar = 720, 90, 64, 14
    group = bar * (len(names) + 1)
    height = top + group * len(results) + 20
    most = math.ceil(max(speed(runs, "tahr") for runs in results.values()))
    unit = (width - left - 60) / most
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "font-family": "sans-serif", "font-size": "12", "fill": "#212529"}

    def add(tag: str, text: str | None = None, **attributes: float | str) -> None:
        values = {key.replace("_", "-"): f"{v:g}" if isinstance(v, float) else str(v) for key, v in attributes.items()}
        ElementTree.SubElement(svg, tag, values).text = text

    add("rect", width=width, height=height, fill="white")
    add("text", "Training speed, relative to the fastest peer", x=left, y=22, font_size=15, font_weight="bold")
    x = left
    for name in names:
        label, colour = CONTENDERS[name]
        add("rect", x=x, y=35, width=11, height=11, fill=colour)
        add("text", label, x=x + 16, y=45)
        x += 40 + 7 * len(label)
    for tick in range(most + 1):
        add("rect", x=left + tick * unit, y=top - 6, width=1, height=height - top - 16, fill="#dee2e6")
        add("text", f"{tick}x", x=left + tick * unit, y=height - 8, text_anchor="middle")
    for row, (workload, runs) in enumerate(results.items()):
        y = top + row * group
        add("text", workload, x=left - 10, y=y + bar * len(names) / 2 + 4, text_anchor="end", font_size=13)
        for i, name in enumerate(names):
            length = speed(runs, name) * unit
            add("rect", x=left, y=y + i * bar, width=length, height=bar - 2, fill=CONTENDERS[name][1])
            add("text", f"{speed(runs, name):.2f}x", x=left + length + 5, y=y + i * bar + 10, font_size=11)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=pathlib.Path)
    results = read(parser.parse_args().results)
    page = (DOCS / "performance.md").read_text()
    for heading, text in ("tahr, ms", step_table(results)), ("Start, s", cost_table(results)):
        page, count = re.subn(rf"\| Workload \| {heading} .*\n(\|.*\n)+", text, page)
        if count != 1:
            raise SystemExit(f"performance.md must have one table whose second column is '{heading}'.")
        print(text)
    (DOCS / "performance.md").write_text(page)
    (DOCS / "images/speed.svg").write_text(chart(results))
