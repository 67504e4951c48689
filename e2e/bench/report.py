"""The table and the plot."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from e2e.bench.stage import percentile

SHARES = [n / 100 for n in range(100)] + [0.995, 0.999]


def duration(seconds):
    if seconds < 0.001:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _p99s(trials):
    return ", ".join(duration(percentile(trial, 0.99)) for trial in trials)


@dataclass
class Report:
    rows: list = field(default_factory=list)
    curves: dict = field(default_factory=dict)  # by panel, then by name: lateness at each of SHARES
    p99: dict = field(default_factory=dict)

    def row(self, work, result, peer="", ratio="", target="", met=None):
        verdict = "" if met is None else "met" if met else "**missed**"
        self.rows.append([work, result, peer, ratio, target, verdict])
        print("  " + " | ".join(filter(None, self.rows[-1])), flush=True)

    def limit(self, work, seconds, most):
        self.row(work, duration(seconds), target=duration(most), met=seconds <= most)

    def versus(self, work, ours, peer, theirs, least=None):
        ratio, target = theirs / ours, f"{least}x" if least else ""
        self.row(
            work,
            duration(ours),
            f"{peer} {duration(theirs)}",
            f"{ratio:.1f}x",
            target,
            least and ratio >= least,
        )

    def each(self, ours, theirs=None):
        """The trials behind the row above."""
        self.row("↳ the median of", _p99s(ours), _p99s(theirs) if theirs else "")

    def curve(self, panel, name, *trials):
        """Keeps the trial with the median 99th percentile, and returns that percentile."""
        ordered = sorted(sorted(trials, key=lambda trial: percentile(trial, 0.99))[len(trials) // 2])
        self.curves.setdefault(panel, {})[name] = [percentile(ordered, share) for share in SHARES]
        self.p99[name] = percentile(ordered, 0.99)
        return self.p99[name]

    def table(self):
        lines = [["Work", "Recur", "Peer", "Ratio", "Target", ""], ["---"] * 6, *self.rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def save(self, folder):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "results.json").write_text(json.dumps(asdict(self)))
        (folder / "results.md").write_text(self.table() + "\n")
        if self.curves:
            self._draw(folder / "lateness.png")

    def _draw(self, file):
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6 * len(self.curves), 4.5), layout="constrained")
        panels = figure.subplots(1, len(self.curves), squeeze=False)[0]
        for axes, (title, curves) in zip(panels, self.curves.items(), strict=True):
            for name, values in curves.items():
                axes.plot(
                    [share * 100 for share in SHARES], values, "-" if "Recur" in name else "--", label=name
                )
            axes.set(
                title=title, xlabel="Percentile of runs", ylabel="Lateness (s)", yscale="log", xlim=(0, 100)
            )
            axes.grid(alpha=0.3, which="both")
            axes.legend(fontsize=8, loc="lower right")
        figure.savefig(file, dpi=100)
