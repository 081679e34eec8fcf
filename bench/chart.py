"""Draws the README's chart."""

from measure import MEGABYTE, Figures

PANELS = [
    ("Records a CPU-second", "per_cpu_second", 1000, "k"),
    ("Records a second", "per_second", 1000, "k"),
    ("Peak memory", "peak_bytes", MEGABYTE, " MB"),
]
LABELS, PANEL, BAR, ROW, TOP = 116, 250, 170, 30, 44


def draw(results: dict[str, Figures]) -> str:
    """The first loader stands out. The background is opaque, for pages of any colour."""
    width, height = LABELS + PANEL * len(PANELS), TOP + ROW * len(results) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="13" fill="#1f2933">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
    ]
    for row, name in enumerate(results):
        parts.append(f'<text x="{LABELS - 10}" y="{TOP + ROW * row + 15}" text-anchor="end">{name}</text>')
    for panel, (title, field, unit, suffix) in enumerate(PANELS):
        left, values = LABELS + PANEL * panel, [vars(one)[field] / unit for one in results.values()]
        parts.append(f'<text x="{left}" y="26" font-weight="bold">{title}</text>')
        for row, value in enumerate(values):
            top, length = TOP + ROW * row, round(BAR * value / max(values))
            parts += [
                f'<rect x="{left}" y="{top}" width="{length}" height="20" rx="2" fill="{"#9aa5b1" if row else "#0b7285"}"/>',
                f'<text x="{left + length + 6}" y="{top + 15}">{value:,.0f}{suffix}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
