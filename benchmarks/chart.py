"""A bar chart of seconds, as SVG."""

from xml.sax.saxutils import escape


def bar_chart(title: str, seconds: dict[str, float]) -> str:
    left, width, step = 250, 380, 26
    height = 48 + step * len(seconds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="700" height="{height}" rx="8" fill="#fff"/>',
        f'<text x="14" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for number, (label, value) in enumerate(seconds.items()):
        top, length = 38 + step * number, width * value / max(seconds.values())
        colour = "#2458c5" if label.startswith("laddermill") else "#9ba5b4"
        parts += [
            f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{left}" y="{top}" width="{length:.1f}" height="19" rx="2" fill="{colour}"/>',
            f'<text x="{left + length + 6:.1f}" y="{top + 14}">{value:.1f} s</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
