"""The geometry of the history page's line plots. Coordinates are percentages of the plot area, from its top left."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.history import SkillPoint


@dataclass(frozen=True)
class PlotPoint:
    x: float
    y: float
    value: float
    source: SkillPoint


@dataclass(frozen=True)
class Plot:
    points: tuple[PlotPoint, ...]  # oldest first; empty if nothing was measured
    max_value: float  # at the top edge; the bottom edge is 0


def build_pass_rate_plot(points: Sequence[SkillPoint]) -> Plot:
    return _build_plot(points, [point.pass_rate for point in points], max_value=1)


def build_footprint_plot(points: Sequence[SkillPoint]) -> Plot:
    token_counts = [point.token_count for point in points]
    return _build_plot(points, token_counts, max_value=max(filter(None, token_counts), default=1))


def _build_plot(points: Sequence[SkillPoint], values: Sequence[float | None], max_value: float) -> Plot:
    end_time = points[-1].time
    duration = end_time - points[0].time or 1
    plot_points = []
    for point, value in zip(points, values, strict=True):
        if value is not None:
            x, y = 1 - (end_time - point.time) / duration, 1 - value / max_value
            plot_points.append(PlotPoint(round(100 * x, 1), round(100 * y, 1), value, point))
    return Plot(tuple(plot_points), max_value)
