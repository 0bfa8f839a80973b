"""The SELECT of a lowered model."""

from collections.abc import Sequence

from sqlglot import exp

from fewvote.backends.plain_labels import plain_labels
from fewvote.backends.raw_columns import input_names
from fewvote.backends.sql.dialects import DIALECTS
from fewvote.backends.sql.features import Features
from fewvote.backends.sql.query import TABLE, Query, apply, bound, case, clip, divide, double, literal
from fewvote.backends.sql.terms import layer_scores, tree_scores
from fewvote.errors import Argument, InputError
from fewvote.model.link import LOG, SOFTMAX
from fewvote.model.model import Model
from fewvote.model.trees import Trees
from fewvote.runtime.checks import look_up

MAX_CELLS = 2_000_000  # nodes times classes, and weights; such a query has tens of megabytes
MIN_EXPONENT = -700  # PostgreSQL makes an error of an underflow
SMALLER = "Shrink the model further, as with max_bytes=2000."


def to_sql(model: Model, table: str, dialect: str) -> str:
    """All the table's columns, then `prediction`, then a `proba_` column for each class."""
    engine = look_up(dialect, DIALECTS, "dialect")
    if not isinstance(table, str) or not all(table.split(".")):
        raise InputError(Argument("table"), f" must be a name, such as rows or sales.rows, not {table!r}.")
    if (n_cells := sum(part.n_nodes * model.n_scores + part.n_weights for part in model.parts)) > MAX_CELLS:
        raise InputError(
            f"A query holds at most {MAX_CELLS:,} weights, or nodes times classes, not {n_cells:,}. {SMALLER}"
        )
    prefix = "fv_"
    while any(name.lower().startswith(prefix) for name in [*input_names(model.columns), *table.split(".")]):
        prefix = "f" + prefix
    query = Query(prefix)
    scores = _scores(model, Features(query, model, dialect))
    outputs = _number(model, scores[0]) if model.classes is None else _classes(model, scores, query)
    results = list(map(query.named, map(double, outputs)))
    stages = query.stages(results)
    if (width := max(len(made) + len(kept) for made, kept, _ in stages)) > engine.max_columns:
        raise InputError(
            f"This model needs {width:,} columns, but {dialect} has at most {engine.max_columns:,}. {SMALLER}"
        )

    source = exp.Table(this=_dotted(table), alias=exp.TableAlias(this=exp.to_identifier(TABLE, quoted=True)))
    if engine.drops_columns:
        select = _in_stages(query, stages, source, _titled(model, results))
    elif engine.joins_subqueries:
        lateral = exp.Lateral(
            this=_for_each_row(query, stages, results).subquery(copy=False), alias=exp.TableAlias(this=prefix)
        )
        select = _beside(source, lateral, _titled(model, [exp.column(one.name, prefix) for one in results]))
    else:  # a function's arguments may read the row, and JSON carries several values out of a subquery
        packed = _for_each_row(query, stages, [exp.Anonymous(this="JSON_ARRAY", expressions=results)])
        listed = exp.Anonymous(
            this="JSON_ARRAY", expressions=[exp.Anonymous(this="JSON", expressions=[packed.subquery(copy=False)])]
        )
        each = exp.Table(this=exp.Anonymous(this="JSON_EACH", expressions=[listed]), alias=exp.TableAlias(this=prefix))
        unpacked = [
            exp.Anonymous(this="JSON_EXTRACT", expressions=[exp.column("value", prefix), literal(f"$[{at}]")])
            for at in range(len(results))
        ]
        select = _beside(source, each, _titled(model, unpacked))
    return _checked(select.sql(dialect), dialect)


def _scores(model: Model, features: Features) -> list[exp.Expr]:
    """Added in the plain predictor's order."""
    sums = [[literal(start)] if start else [] for start in model.start.tolist()]
    for term in model.terms:
        outputs = tree_scores(term, features) if isinstance(term, Trees) else layer_scores(term, features)
        for own, output in zip(sums[-len(outputs) :], outputs, strict=True):
            own.append(output)
    return [features.query.named(double(features.query.total(own))) for own in sums]


def _number(model: Model, score: exp.Expr) -> list[exp.Expr]:
    link = model.link
    number = apply(exp.Add, link.offset, apply(exp.Mul, clip(score, 0, link.max_score), link.scale))
    return [apply(exp.Add, link.origin, exp.Exp(this=number)) if link.kind == LOG else number]


def _classes(model: Model, scores: list[exp.Expr], query: Query) -> list[exp.Expr]:
    """The label's position, of which the first wins a tie, and the probabilities."""
    odds = decided = scores
    best = query.named(query.greatest(scores))
    if model.link.kind == SOFTMAX:
        logits = (apply(exp.Mul, apply(exp.Sub, score, best), model.link.scale) for score in scores)
        odds = [query.named(exp.Exp(this=bound(exp.Greatest, logit, MIN_EXPONENT))) for logit in logits]
    if model.decision_offsets is not None:
        decided = [
            query.named(apply(exp.Add, *pair)) for pair in zip(scores, model.decision_offsets.tolist(), strict=True)
        ]
        best = query.named(query.greatest(decided))
    total = query.named(query.total(odds))
    proba = [case([(apply(exp.GT, total, 0), divide(own, total))], 1 / len(odds)) for own in odds]
    return [case(((score, at) for at, score in enumerate(decided)), of=best), *proba]


def _titled(model: Model, results: Sequence[exp.Expr]) -> list[exp.Expr]:
    if model.classes is None:
        return [results[0].as_("prediction", quoted=True)]
    label = case(enumerate(plain_labels(model.classes).tolist()), of=results[0])
    names = ["prediction", *(f"proba_{label}" for label in model.classes)]
    return [value.as_(name, quoted=True) for value, name in zip([label, *results[1:]], names, strict=True)]


def _in_stages(query: Query, stages: list, source: exp.Table, outputs: list[exp.Expr]) -> exp.Select:
    """Each stage passes the table's own columns on."""
    selects = []
    for at, (made, _, ended) in enumerate(stages):
        star = exp.Star(except_=list(map(exp.column, ended)))
        selects.append(
            exp.Select(
                expressions=[star, *(_defined(query, made) or outputs)],
                from_=exp.From(this=_stage(query, at - 1) if at else source),
            )
        )
    return _chained(query, selects)


def _for_each_row(query: Query, stages: list, outputs: list[exp.Expr]) -> exp.Select:
    """An offset keeps the planner from pasting each stage into the next, which would multiply their sizes."""
    selects = []
    for at, (made, kept, _) in enumerate(stages):
        select = exp.Select(expressions=[*map(exp.column, kept), *(_defined(query, made) or outputs)])
        select.set("from_", exp.From(this=_stage(query, at - 1)) if at else None)
        selects.append(select.limit(1, copy=False).offset(0, copy=False))
    return _chained(query, selects)


def _defined(query: Query, names: list[str]) -> list[exp.Expr]:
    return [query.values[name].as_(name, copy=False) for name in names]


def _stage(query: Query, at: int) -> exp.Table:
    return exp.table_(f"{query.prefix}stage{at}")


def _chained(query: Query, selects: list[exp.Select]) -> exp.Select:
    *earlier, last = selects
    stages = [
        exp.CTE(this=select, alias=exp.TableAlias(this=_stage(query, at).this)) for at, select in enumerate(earlier)
    ]
    last.set("with_", exp.With(expressions=stages))
    return last


def _beside(source: exp.Table, joined: exp.Expr, outputs: list[exp.Expr]) -> exp.Select:
    everything = exp.Column(this=exp.Star(), table=exp.to_identifier(TABLE, quoted=True))
    return exp.Select(
        expressions=[everything, *outputs], from_=exp.From(this=source), joins=[exp.Join(this=joined, kind="CROSS")]
    )


def _dotted(table: str) -> exp.Expr:
    parts = [exp.to_identifier(part, quoted=True) for part in table.split(".")]
    return exp.Dot.build(parts) if len(parts) > 1 else parts[0]


def _checked(text: str, dialect: str) -> str:
    engine = DIALECTS[dialect]
    if len(text) > engine.max_characters:
        raise InputError(
            f"This query has {len(text):,} characters, but {dialect} takes {engine.max_characters:,}. {SMALLER}"
        )
    for mark in filter(None, ("\0", engine.substitutes)):
        if mark in text:
            raise InputError(
                f"A name, category or label holds {mark!r}, which {dialect} cannot keep as text. Rename it."
            )
    return text
