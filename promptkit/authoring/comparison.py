"""Run a project's cases under other settings, so that its owner can choose by evidence."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from importlib import import_module
from typing import Literal

from attrs import evolve, frozen

from promptkit.authoring.evaluation import Result, run_case, summarise
from promptkit.cases import Case
from promptkit.catalog.snapshot import Catalog
from promptkit.engine import default_embedder
from promptkit.errors import ConfigError, needs_extra
from promptkit.kit import Kit, engine_of, trial_of
from promptkit.matching.onnx_model import DEFAULT_MODEL, needs_download
from promptkit.matching.semantic import Embedder, most_recent_requests

# For a kit that has no model: whether to try the default one, and whether it may be fetched.
Embeddings = Literal["never", "cached", "download"]
LEVELS = (0.0, 0.25, 0.5, 0.75, 1.0)
# A smaller gain may well be chance.
_CLEAR_GAIN = 3
# So that each text is embedded once. These take 150 MB with the default model.
_MOST_VECTORS = 100_000


@frozen
class Row:
    semantic: bool
    eagerness: float
    is_current: bool
    passed: int
    recall: float | None
    precision: float | None
    silence: float | None
    mean_tokens: int
    # The places of the cases that come out otherwise than with the current settings.
    fixed: tuple[str, ...]
    broken: tuple[str, ...]
    is_best: bool = False

    @property
    def shares(self) -> tuple[float | None, ...]:
        return self.recall, self.precision, self.silence


@frozen
class Comparison:
    cases: int
    rows: tuple[Row, ...]
    advice: str
    # The lines for pyproject.toml, or "" when the current settings do best.
    settings: str
    # Why there are no rows with embeddings, and whether a download would bring them.
    problem: str = ""
    needs_download: bool = False


def compare_settings(
    kit: Kit,
    cases: Sequence[Case],
    embeddings: Embeddings,
    progress: Callable[[int], None] = lambda done: None,
) -> Comparison:
    """No judge is asked: it would be paid for once in every row."""
    settings = engine_of(kit).settings
    catalogs, problem, lacks_model = _catalogs(kit, embeddings)
    kits = {
        (semantic, level): trial_of(kit, _with_eagerness(catalog, level), with_judge=False)
        for semantic, catalog in sorted(catalogs.items())
        for level in sorted({*LEVELS, settings.eagerness})
    }
    results: dict[tuple[bool, float], list[Result]] = {key: [] for key in kits}
    keeping_vectors = copy_context()
    keeping_vectors.run(most_recent_requests.set, _MOST_VECTORS)
    for done, case in enumerate(cases, 1):
        for key, each in kits.items():
            results[key].append(keeping_vectors.run(run_case, each, case))
        progress(done)
    now = bool(settings.semantic), settings.eagerness
    rows = [_row(kit, key, key == now, results[key], results[now]) for key in kits]
    current = next(row for row in rows if row.is_current)
    best = max(rows, key=lambda row: _merit(row, current))
    marked = tuple(evolve(row, is_best=row is best) for row in rows)
    advice = _advice(best, current, len(cases))
    return Comparison(len(cases), marked, advice, _toml(best, current), problem, lacks_model)


def _catalogs(kit: Kit, embeddings: Embeddings) -> tuple[dict[bool, Catalog], str, bool]:
    """The catalog without embeddings and, if that can be had, with them."""
    catalog, settings = engine_of(kit).catalog, engine_of(kit).settings
    if settings.semantic:
        return {False: _with_embedder(catalog, None), True: catalog}, "", False
    if embeddings == "never":
        return {False: catalog}, "", False
    try:
        # Before the download, which is of no use without these.
        with needs_extra("semantic"):
            import_module("onnxruntime")
            import_module("tokenizers")
        if embeddings == "cached" and needs_download(True):
            return {False: catalog}, f"The model {DEFAULT_MODEL} is not on this machine.", True
        embedder = default_embedder(settings)
    except ConfigError as error:
        return {False: catalog}, str(error), False
    return {False: catalog, True: _with_embedder(catalog, embedder)}, "", False


def _with_eagerness(catalog: Catalog, level: float) -> Catalog:
    return catalog.with_matchers(lambda each: each.matcher.with_eagerness(level))


def _with_embedder(catalog: Catalog, embedder: Embedder | None) -> Catalog:
    return catalog.with_matchers(lambda each: each.matcher.with_embedder(embedder)).taught()


def _row(
    kit: Kit, key: tuple[bool, float], is_current: bool, results: list[Result], now: list[Result]
) -> Row:
    summary = summarise(kit, results)
    changed = [new for new, old in zip(results, now, strict=True) if new.passed != old.passed]
    return Row(
        semantic=key[0],
        eagerness=key[1],
        is_current=is_current,
        passed=len(results) - summary["failed"],
        recall=summary["recall"],
        precision=summary["precision"],
        silence=summary["silence"],
        mean_tokens=summary["mean_tokens"],
        fixed=tuple(result.case.place for result in changed if result.passed),
        broken=tuple(result.case.place for result in changed if not result.passed),
    )


def _merit(row: Row, current: Row) -> tuple[int, bool, float]:
    """Of the rows that pass as many cases, the one that changes least."""
    return row.passed, row.semantic == current.semantic, -abs(row.eagerness - current.eagerness)


def _advice(best: Row, current: Row, cases: int) -> str:
    if best is current:
        return "No other setting passes more cases than the current one."
    gain, embeddings = best.passed - current.passed, "with" if best.semantic else "without"
    advice = (
        f"Eagerness {best.eagerness:g} {embeddings} embeddings passes {best.passed} of {cases} "
        f"cases, {gain} more than now."
    )
    if best.silence is None and best.eagerness > current.eagerness:
        return f'{advice} No case expects "nothing", so what eagerness costs does not show.'
    return advice if gain >= _CLEAR_GAIN else f"{advice} So small a gain may be chance."


def _toml(best: Row, current: Row) -> str:
    lines = [f"eagerness = {best.eagerness:g}"] if best.eagerness != current.eagerness else []
    if best.semantic != current.semantic:
        lines.append(f"semantic = {str(best.semantic).lower()}")
    return "\n".join(["[tool.promptkit]", *lines]) if lines else ""
