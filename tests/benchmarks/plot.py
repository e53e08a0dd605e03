"""Bar charts as one small SVG: a row of charts for each load, with medians as bars and their spread as lines."""

from html import escape
from statistics import median

CHART, LABEL, BAR, LINE, MARGIN = 290, 62, 165, 22, 16


def draw(rows):
    """`rows` gives each heading its `report.Figures`."""
    parts, top = [], MARGIN
    for heading, charts in rows.items():
        parts.append(text(MARGIN, top + 14, heading, 'font-size="15" font-weight="bold"'))
        for column, figures in enumerate(charts):
            parts += chart(figures, MARGIN + column * CHART, top + 38)
        top += 60 + LINE * max(len(figures.samples) for figures in charts)
    parts.append(text(MARGIN, top + 6, "Shorter is better. Bars are medians; lines span the repeats.", 'fill="#555"'))
    width, height = MARGIN + CHART * max(map(len, rows.values())), top + 6 + MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="13" role="img">'
    )
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, f"<title>{escape('; '.join(rows))}</title>", ground, *parts, "</svg>\n"])


def chart(figures, left, top):
    yield text(left, top, f"{figures.name} ({figures.unit})", 'fill="#555"')
    step, start = BAR / (max(map(max, figures.samples.values())) or 1), left + LABEL
    for index, (name, values) in enumerate(figures.samples.items()):
        y, colour = top + 10 + index * LINE, "#1d5fbf" if name == "deskbell" else "#b4bac2"
        low, middle, high = (pick(values) * step for pick in (min, median, max))
        yield text(left, y + 12, name)
        yield f'<rect x="{start}" y="{y}" width="{middle:.1f}" height="15" fill="{colour}"/>'
        yield f'<path d="M{start + low:.1f} {y + 7.5}H{start + high:.1f}" stroke="#111"/>'
        yield text(start + high + 5, y + 12, f"{median(values):,.0f}")


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'
