"""The entropy curve, and recall–precision curves as in the paper's Fig. 2."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jshadow.io.outputs import atomic_path
from jshadow.objects.angle import ANGLES, DAYLIGHT_RANGE, AngleEstimate
from jshadow.objects.evaluation import Evaluation


def plot_entropy(path: Path, estimate: AngleEstimate) -> None:
    """Plot the entropy against the angle, and mark the chosen one."""
    with _plotting(path) as axes:
        axes.axvspan(*DAYLIGHT_RANGE, color="gold", alpha=0.2, label="plausible in daylight")
        axes.plot(ANGLES, estimate.entropies)
        axes.axvline(estimate.angle, color="black", linestyle="--", label=f"θ = {estimate.angle:g}°")
        axes.set(xlabel="angle (degrees)", ylabel=f"entropy (bits), mean of {estimate.photos} photo(s)", xlim=(0, 180))


def plot_recall_precision(path: Path, curves: Mapping[str, Evaluation]) -> None:
    """Plot each detector's curve, and mark where recall equals precision."""
    with _plotting(path) as axes:
        axes.plot([0, 100], [100, 0], color="grey", linestyle=":")
        for name, curve in curves.items():
            (line,) = axes.plot(100 - curve.precision, curve.recall, label=f"{name}: breaks even at {curve.eer:.1f}%")
            axes.plot(100 - curve.eer, curve.eer, "o", color=line.get_color())
        axes.set(xlabel="100 − precision (%)", ylabel="recall (%)", xlim=(-1, 100), ylim=(0, 101))


@contextmanager
def _plotting(path: Path) -> Iterator[Axes]:
    figure = Figure(figsize=(6, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    yield axes
    axes.grid(alpha=0.3)
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
    with atomic_path(path) as partial:
        figure.savefig(partial)
