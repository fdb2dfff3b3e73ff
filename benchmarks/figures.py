"""Writing figures and tables down. It needs no build of pufast."""


def verdict(met):
    return "yes" if met else "**no**"


def rounded(value):
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def format_figure(value, unit="s"):
    """Three significant digits in a fitting unit: "12.3 ms", "1.5 GB"."""
    if value is None:
        return ""
    scales = {"s": {"s": 1, "ms": 1e-3, "µs": 1e-6}, "B": {"GB": 1e9, "MB": 1e6}}[unit]
    name = next((name for name, scale in scales.items() if value >= scale), list(scales)[-1])
    return f"{rounded(value / scales[name])} {name}"


def markdown_table(header, lines):
    used = [i for i in range(len(header)) if any(line[i] for line in lines)]
    lines = [header, ["---"] * len(header), *lines]
    return "\n".join(
        "| " + " | ".join(line[i].replace("|", "\\|") for i in used) + " |" for line in lines
    )
