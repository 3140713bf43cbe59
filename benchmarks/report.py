"""The race's table and chart: `python benchmarks/report.py FOLDER`, where FOLDER holds race.jsonl."""

import json
import math
import sys
from pathlib import Path
from statistics import geometric_mean

from matplotlib import pyplot

MODELS = {"bundled": "Bundled", "base": "Base", "smollm2": "SmolLM2"}
OTHERS = {"OpenVino": "OpenVINO", "Transformers": "transformers", "Article": "the article"}


def label(cell: dict) -> str:
    return f"{MODELS[cell['model']]}, {cell['requests']} × size {cell['size']}"


def ratio(times: dict, ours: str = "Beamchat") -> float:
    return times["CTranslate2"] / times[ours]


def ms(value: float) -> str:
    return f"{value:.1f}" if value < 20 else f"{value:,.0f}"


def print_table(cells: list[dict], kind: str) -> None:
    print(f"\n{kind} lengths\n\n| Cell | Cores | Ours | CTranslate2 | Ratio | By `--jsonl` | Limit | Others |")
    print("| --- " * 8 + "|")
    for cell in (cell for cell in cells if kind in cell):
        times = cell[kind]
        others = ", ".join(f"{name} {ms(times[peer])}" for peer, name in OTHERS.items() if peer in times)
        ratios = f"{ratio(times):.2f}×", f"{ratio(times, 'JsonLines'):.2f}×"
        limit = cell.get("limit")
        distance = f"{limit['ms'] / times['Beamchat']:.0%} {limit['bound']}" if limit else ""
        row = label(cell), cell["cores"], ms(times["Beamchat"]), ms(times["CTranslate2"]), *ratios, distance, others
        print("|", " | ".join(map(str, row)), "|")
    for ours in ("Beamchat", "JsonLines"):
        if ratios := [ratio(cell[kind], ours) for cell in cells if kind in cell]:
            print(f"\n{ours}: geometric mean {geometric_mean(ratios):.2f}×, lowest {min(ratios):.2f}×")


def draw(cells: list[dict], path: Path) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 5), layout="constrained")
    for cores, offset in ((1, -0.2), (2, 0.2)):
        if chosen := [cell for cell in cells if "forced" in cell and cell["cores"] == cores]:
            places, ratios = [n + offset for n in range(len(chosen))], [ratio(cell["forced"]) for cell in chosen]
            axes.bar_label(axes.barh(places, ratios, 0.4, label=("One core", "Two cores")[cores - 1]), fmt=" %.1f")
            axes.set_yticks(range(len(chosen)), [*map(label, chosen)])
    axes.axvline(1, color="grey")
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as CTranslate2 int8")
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    work = Path(sys.argv[1])
    results = [json.loads(line) for line in (work / "race.jsonl").read_text("utf-8").splitlines()]
    for times in (result[kind] for result in results for kind in ("forced", "natural") if kind in result):
        times["Beamchat"] = min(times["Beamchat"], times.get("BeamchatPool", math.inf))  # as for a peer, our best
    print(*(result for result in results if "check" in result), sep="\n")
    print_table(results, "forced")
    print_table(results, "natural")
    draw(results, work / "race.svg")
