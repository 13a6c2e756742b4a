"""The report of `compare`, which answers "which should I use?"."""

from dataclasses import dataclass

from aucraft.report.page import render_page
from aucraft.report.search_charts import intervals

BASELINE = "ce"
_TITLES = {
    BASELINE: "cross-entropy",
    "ce-oversampled": "cross-entropy with oversampling",
    "random-forest": "random forest",
    "lightgbm": "LightGBM",
}

Interval = tuple[float, float, float]
"""Mean, low and high."""


@dataclass
class Standing:
    name: str
    folds: list[float]
    score: Interval
    difference: Interval | None
    """From cross-entropy."""
    p_value: float | None
    tuned: str
    seconds: float

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name)

    @property
    def verdict(self) -> str:
        if self.difference is None:
            return "baseline" if self.name == BASELINE else "not tested"
        _, low, high = self.difference
        return "better" if low > 0 else "worse" if high < 0 else "no clear difference"


@dataclass
class Comparison:
    data: str
    targets: list[str]
    metric: str
    network: str
    epochs: int
    trials: int
    rows: int
    unused_rows: int
    standings: list[Standing]
    """The best first."""
    config: str
    warnings: list[str]
    failures: dict[str, str]

    def _with(self, verdict: str) -> list[str]:
        return [standing.title for standing in self.standings if standing.verdict == verdict]

    @property
    def headline(self) -> str:
        first = self.standings[0]
        if first.verdict == "better":
            return f"Use {first.title}: it beats cross-entropy"
        if first.verdict == "not tested":
            return f"Cross-entropy failed; {first.title} ranks first among the rest"
        if self._with("better"):
            return f"Use {first.title} or {self._with('better')[0]}"
        if not self._with("no clear difference"):
            return "Use cross-entropy: it beats the rest"
        return "No clear difference: nothing is shown to beat cross-entropy"

    @property
    def advice(self) -> str:
        first = self.standings[0]
        text = f"The highest mean {self.metric}, {first.score[0]:.3f}, is that of {first.title}"
        if first.difference:
            gap, low, high = first.difference
            text += f": {gap:.3f} above cross-entropy ({low:+.3f} to {high:+.3f})"
        text += "."
        if first.verdict == "no clear difference":
            text += " That lead could be chance, but it is the best bet."
        for verdict in ("better", "worse"):
            if others := [title for title in self._with(verdict) if title != first.title]:
                text += f" Clearly {verdict} than cross-entropy: {', '.join(others)}."
        if first.name in ("random-forest", "lightgbm"):
            text += ' Trees came first, so best.toml says model = "auto", which blends trees with networks.'
        return text


def render_comparison(comparison: Comparison) -> str:
    scores = {standing.name: standing.score for standing in comparison.standings}
    gaps = {standing.name: standing.difference for standing in comparison.standings if standing.difference}
    charts = [intervals(f"Mean {comparison.metric}", scores, comparison.metric)]
    if gaps:
        charts.append(intervals("Paired difference from cross-entropy", gaps, comparison.metric, zero=True))
    return render_page("search_compare.html", result=comparison, charts=charts)
