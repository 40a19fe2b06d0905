"""How one run differs from another: in its settings, in its code, and row by row in its errors."""

import ast
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from rowfit.errors import InputError
from rowfit.runs.folders import Run
from rowfit.support import files
from rowfit.support.stats import standard_error

Config = dict[str, Any]
NO_CHANGE = {"name", "out", "watch", "plans", "typed", "code"}  # These alter no result.
SETTINGS = {"TableSettings", "Basics", "Settings"}  # An edit in these shows as a setting.
LEAST_ROWS = 10  # that two runs must both have held out
STANDARD_ERRORS = 1.96  # for a 95% range


def of_code(*scripts: Path) -> dict[str, str]:
    """A short hash of each function, class and table in the scripts. Comments don't count."""
    texts: dict[str, str] = {}
    for script in filter(Path.exists, scripts):
        for name, text in _definitions(script.read_bytes()):
            texts[name] = texts.get(name, "") + text
    return {name: hashlib.sha256(text.encode()).hexdigest()[:6] for name, text in texts.items()}


@lru_cache(maxsize=8)
def _definitions(source: bytes) -> list[tuple[str, str]]:
    found = []
    with suppress(SyntaxError):  # It was saved again since it ran.
        for node in ast.parse(source).body:
            names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
            name = getattr(node, "name", names[0] if names else None)
            if name and name not in SETTINGS:
                found.append((name, ast.unparse(node)))
    return found


def last_like(config: Config, out: Path) -> Run | None:
    """The newest finished run of the same script on the same table and target."""
    config = files.plain(config)
    started = sorted((out / "runs").glob("*/config.json"), key=lambda path: path.stat().st_mtime_ns)
    for path in reversed(started):
        with suppress(InputError):
            run = Run.at(path.parent)
            is_alike = all(
                run.config.get(key) == config[key] for key in ("data", "sheet", "target")
            )
            if is_alike and ("plans" in run.config) == ("plans" in config):
                return run
    return None


def between(old: Config, new: Config) -> dict[str, tuple[str, str]]:
    """The settings that somebody changed. What only follows from those goes unsaid."""
    new = files.plain(new)
    chosen = {"recipe", *old.get("typed", ()), *new["typed"]}
    if old.get("recipe") == new.get("recipe"):  # The table's may have come from normalize.py.
        of_network: Config = next(iter(new.get("plans", {}).values()), {})
        chosen |= new.keys() - of_network.keys() - {"learning_rate"}
    names = [name for name in new if name in chosen - NO_CHANGE and name in old]
    pairs = {name: (value(old, name), value(new, name)) for name in names}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def edits(old: Config, new: Config) -> list[str]:
    """The parts of the code that differ. Formats 1 and 2 don't record it."""
    if "code" not in old or "code" not in new:
        return []
    names = new["code"] | old["code"]
    return [name for name in names if old["code"].get(name) != new["code"].get(name)]


def value(config: Config, name: str, separator: str = "/") -> str:
    """As a flag takes it. Where teams differ, each of theirs."""
    texts = []
    for plan in (config.get("plans") or {"": {}}).values():
        own = plan.get(name, config.get(name))
        parts = own if isinstance(own, list | tuple) else [] if own is None else [own]
        if name == "activation" and len(set(parts)) == 1:
            parts = parts[:1]
        texts.append(" ".join(map(str, parts)))
    return separator.join(dict.fromkeys(texts)) or "-"


def label(last: Run | None, config: Config) -> str:
    """Words for a run's folder: its name, or else what was changed since the last run."""
    if config["name"] or not last:
        return config["name"]
    changed = between(last.config, config)
    edited = edits(last.config, config)
    if not (changed or edited):
        return "again"
    changed.pop("recipe", None)  # The folder has that already.
    # A setting that went back to AUTO is named only if nothing else changed.
    names = [name for name in changed if name in config["typed"]] or ([] if edited else changed)
    words = [f"{name}={Path(changed[name][1]).name}" for name in names]
    if edited:
        words += ["edited", *edited]
    return "-".join(words).replace(" ", "-")  # TensorBoard breaks a long name at a hyphen.


@dataclass(frozen=True)
class Comparison:
    """One run's score less another's, on the rows that both held out."""

    rows: int
    gap: float
    low: float  # its 95% range
    high: float

    @property
    def is_chance(self) -> bool:
        return self.low <= 0 <= self.high


def compare(run: Run, other: Run) -> Comparison | None:
    """Row by row, so that rows which are hard for both cancel out. Test rows have no say."""
    both = run.held_out.merge(other.held_out, on=["line", "target"], suffixes=("", "_other"))
    if len(both) < LEAST_ROWS:
        return None
    ours, theirs = (
        both[name] * both.weight / both.weight.mean() for name in ("loss", "loss_other")
    )
    gaps = ours - theirs  # Their mean is to be the gap between the two scores.
    if run.measure.endswith("RMSE"):
        gaps /= ours.mean() ** 0.5 + theirs.mean() ** 0.5 or 1
    clusters = both.cluster if both.cluster.nunique() < len(both) else both.cluster_other
    doubt = STANDARD_ERRORS * standard_error(gaps - gaps.mean(), pd.factorize(clusters)[0])
    return Comparison(len(both), gaps.mean(), gaps.mean() - doubt, gaps.mean() + doubt)
