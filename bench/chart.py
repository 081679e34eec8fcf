"""Draws the README's chart from the medians in docs/benchmark.json, which two programs share."""

import json
from pathlib import Path

from measure import MEGABYTE

DOCS = Path(__file__).parents[1] / "docs"
CASES = {"flat": "Flat JSON", "nested": "Nested JSON", "keyed": "Keyed changes"}
COLOURS = {"lakepipe": "#0b7285", "Flink": "#9aa5b1"}
PANELS = [("Records a CPU-second", "records_a_cpu_second", 1000, "k"), ("Peak memory", "peak_mb", 1, " MB")]
LABELS, PANEL, BAR, ROW, GROUP, TOP = 216, 330, 250, 24, 62, 44
# By case, loader and measure.
Medians = dict[str, dict[str, dict[str, int]]]


def draw(medians: Medians) -> str:
    """The background is opaque, for pages of any colour."""
    cases = [case for case in CASES if case in medians]
    width, height = LABELS + PANEL * len(PANELS), TOP + GROUP * len(cases)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="13" fill="#1f2933">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
    ]
    rows = []
    for group, case in enumerate(cases):
        parts.append(f'<text x="16" y="{TOP + GROUP * group + 15}" font-weight="bold">{CASES[case]}</text>')
        for row, (loader, colour) in enumerate(COLOURS.items()):
            top = TOP + GROUP * group + ROW * row
            parts.append(f'<text x="{LABELS - 10}" y="{top + 15}" text-anchor="end">{loader}</text>')
            rows.append((top, colour, medians[case][loader]))
    for panel, (title, measure, unit, suffix) in enumerate(PANELS):
        left, most = LABELS + PANEL * panel, max(one[measure] for _, _, one in rows)
        parts.append(f'<text x="{left}" y="26" font-weight="bold">{title}</text>')
        for top, colour, one in rows:
            length = round(BAR * one[measure] / most)
            parts += [
                f'<rect x="{left}" y="{top}" width="{length}" height="20" rx="2" fill="{colour}"/>',
                f'<text x="{left + length + 6}" y="{top + 15}">{one[measure] / unit:,.0f}{suffix}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])


def update(case: str, ours: tuple[float, float], flinks: tuple[float, float]) -> None:
    """Takes each loader's records a CPU-second and peak bytes, of the same run, and keeps the other cases."""
    file = DOCS / "benchmark.json"
    medians: Medians = json.loads(file.read_text()) if file.exists() else {}
    medians[case] = {
        loader: {"records_a_cpu_second": round(rate), "peak_mb": round(peak / MEGABYTE)}
        for loader, (rate, peak) in zip(COLOURS, (ours, flinks), strict=True)
    }
    file.write_text(json.dumps(medians, indent=2, sort_keys=True) + "\n")
    (DOCS / "benchmark.svg").write_text(draw(medians))
