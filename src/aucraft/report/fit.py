"""The report.html of a fitted model."""

from typing import Any

from aucraft.report import charts
from aucraft.report.page import render_page, styled
from aucraft.report.results import DataSummary, Epoch, FitResults, TargetFigures

_METRICS = {
    "auroc": "AUROC",
    "ap": "average precision",
    "pauc": "partial AUROC",
    "trapezoid": "trapezoid AUPRC",
}
_MAX_DETAILED = 20  # targets that each get their own curves and thresholds
_MAX_REASONS = 200
_MAX_ROWS = 40  # listed for each reason
_FEW = 20  # positives or negatives below which a figure is called rough


@styled()
def render(results: FitResults) -> str:
    """One HTML page that needs no other file and no network."""
    targets = results.targets
    scored = {name: target for name, target in targets.items() if target.auroc is not None}
    drawn = {name: target for name, target in scored.items() if target.roc_curve.x and target.pr_curve.x}
    detailed = drawn if len(targets) <= _MAX_DETAILED else {}
    networks: dict[str, list[Epoch]] = {}
    for epoch in results.history:
        networks.setdefault(epoch.member, []).append(epoch)
    metric = _METRICS[results.metric]
    return render_page(
        "fit.html",
        results=results,
        data=results.data,
        metric=metric,
        part="test" if results.figures_from == "test" else "validation",
        order=sorted(targets, key=lambda name: -(targets[name].auroc_interval or (-1,))[0]),
        verdicts={name: _verdict(target) for name, target in targets.items()},
        rough=[
            name for name, each in scored.items() if min(each.positives, each.rows - each.positives) < _FEW
        ],
        few=_FEW,
        curves=charts.curves(detailed),
        pooled=charts.pooled_curves(list(drawn.values())) if len(targets) > 1 and drawn else None,
        networks=networks,
        valid_chart=charts.learning_curve(list(networks.values()), "valid_score", f"Validation {metric}"),
        loss_chart=charts.learning_curve(list(networks.values()), "train_loss", "Training loss"),
        reasons=_reasons(results.data),
        max_reasons=_MAX_REASONS,
        max_rows=_MAX_ROWS,
        settings={
            name: _setting(value) for name, value in results.settings.items() if value not in (None, (), [])
        },
    )


def _verdict(target: TargetFigures) -> str:
    """Where the AUROC's interval lies beside chance."""
    if target.auroc is None:
        return "unscored"
    low, high = target.auroc_interval or (0.0, 1.0)
    return "better" if low > 0.5 else "worse" if high < 0.5 else "unclear"


def _reasons(data: DataSummary) -> list[tuple[str, list[int]]]:
    """The rows set aside, under each reason, the commonest first."""
    rows: dict[str, list[int]] = {}
    for each in data.set_aside:
        rows.setdefault(each.reason, []).append(each.row)
    return sorted(rows.items(), key=lambda item: -len(item[1]))


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_setting(inner)}" for name, inner in value.items() if inner is not None)
    if isinstance(value, list | tuple):
        more = f" and {len(value) - 20:,} more" if len(value) > 20 else ""
        return ", ".join(map(_setting, value[:20])) + more
    return str(value).lower() if isinstance(value, bool) else str(value)
