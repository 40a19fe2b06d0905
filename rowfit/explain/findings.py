"""What the diagnosis can say: one sentence with the evidence, then what to change."""

from typing import Any

from rowfit.model.aim import Aim

Finding = tuple[str, dict[str, Any]]  # its kind, and its evidence

SENTENCES = {
    # The scores
    "mean": """The model is no better than predicting {centre}: its held-out {measure} is {score}
        against {baseline}. The columns seem to say little about the target. Check --target and
        --features.""",
    "linear": """The network is no better than {line}: its validation {measure} is {score}
        against {baseline}. {cure}""",
    "apart": """The validation and test {measure} are far apart: {validation} and {test}. The larger
        is of {rows:,} rows, whose worst holds {worst:.0%} of its {loss}. Plan on the larger. See
        how far both move with another --split-seed.""",
    "dominant": """One held-out row holds {share:.0%} of the {loss}: its target is {actual},
        and it was predicted as {predicted}. report.html gives its line. If a cell there is a slip,
        correct it. If it is real, judge the model by its MAE. --missing {actual} leaves the row
        out.""",
    "forward": """Later rows are harder than random ones. Trained on the earlier rows by {column},
        the model scores {score} on the later ones, with a bias of {bias}, against {usual} on a
        random holdout. For the future, trust the forward score. Later rows get intervals to
        match.""",
    "new_entity": """A new {column} is harder than a known one: the model scores {score} on those it
        has never seen, against {usual} on those it has. Trust the score that fits your use. New
        ones get intervals to match.""",
    "untried": """The trial on later rows or new entities failed, so these have no score, and their
        intervals may be too narrow. {reason}""",
    # The network
    "stalled": """The network barely learned: its training {measure} creeps down, and is still
        {score} where {line} reaches {baseline}. It needs longer steps or more steps.
        Use {cure}.""",
    "unsteady": """The steps are too long to settle: the training {measure} has stopped falling, and
        moves by {jump:.1%} from pause to pause. Use --learning-rate {rate:g}.""",
    "inputs": """The inputs are badly scaled: their typical sizes run from {low} to {high}, and a
        network expects about 1. Use --scaling auto.""",
    "target": """The target is badly scaled: the network must reach values near {size} from weights
        made for values near 1, which can hold it at the mean for many steps. Use --target-unit 0
        to standardize it.""",
    "saturated": """Units are saturated: {share:.0%} of a layer's outputs sit where the activation
        is flat, so they barely learn. Use {cure}.""",
    "dead": """Units are dead: {share:.0%} of a layer's units are off for every row, and can't
        recover. Use --learning-rate {rate:g}.""",
    "mixing": """A layer mixes rows: a row's prediction changes with the rows beside it. Between
        layers a tensor is [members, units, rows], so work along axis 1, not the last.""",
    "overfit": """The network overfitted: its held-out {measure} was {best} at step {step:,} and
        ended at {last}, while its training {measure} fell to {training}. {kept}Use --steps {steps},
        or raise --weight-decay.""",
    "improving": """Training stopped too early: {evidence}. Give it more {what}, with --{what}
        {more}.""",
    # The table
    "leak": """The column {name!r} gives the target away: their rank correlation is {likeness:.4f}.
        Unless it is known before the target is, use --drop {quoted}.""",
    "exact": """Least squares fits {target} almost exactly (R² = {r_squared:.5f}), mostly from
        {names}. If the target was computed from such columns, leave them out with --drop.""",
    "extremes": """{count:,} row(s) were left out of the fit, because their target is a code for
        "missing", a slip or in another unit, such as {value} ({where}). All but the codes are still
        scored. Correct them in the table. If they are real, use --keep-extremes.""",
    "doubtful": """{count:,} target(s) stand apart from the rest, such as {value} ({where}). They
        may be the table's nature, so they are kept. If they are wrong, correct them in the table.
        For a code, use --missing {value}.""",
    "unit": """In {count:,} row(s), {name!r} seems to be in another unit: they would fit like the
        rest if it were divided by about {factor} ({where}). {done} Correct them in the table.""",
    "capped": """The target looks capped at {cap}: {share:.1%} of the training rows have exactly
        that value, so the model can't learn what lies beyond it. No setting cures this: get the
        uncapped values, or read a prediction near the cap as a lower bound.""",
    "shift": """The {part} rows differ from the training rows, most in {name!r}: their
        distributions are {gap:.0%} apart. If new rows will differ like this, trust the {part}
        score. If not, split at random, without --time-column, --group-column or --test-data.""",
    "wide": """There are more coefficients ({count}) than rows ({rows}), so many fits are equally
        exact, and this is the one with the smallest θ. Judge it by its leave-one-out RMSE. Try a
        larger --l2.""",
    "collinear": """These columns are collinear: {names}. Some can be computed from the others, so
        the data can't say how to share their effect. The predictions are still right, and this is
        the fit with the smallest θ. To read the coefficients one by one, --drop the spare ones.""",
}
LINEAR_CURES = {
    "no activation": "Layers without an activation make one straight line. Use --activation relu.",
    "plain": "Try --recipe default; if that gains nothing either, the table is close to linear.",
    "blended": "The table is close to linear, and train_linear.py will do.",
    "aimed": "The table is close to linear, and the blend has such a line in it.",
}


def finding(kind: str, /, **evidence: Any) -> Finding:
    return kind, evidence


def sentence(kind: str, evidence: dict[str, Any], aim: Aim) -> str:
    names = {"measure": aim.name, "centre": aim.centre_name, "line": aim.line_name}
    names["loss"] = "squared error" if aim.is_rmse else "loss"
    return " ".join(SENTENCES[kind].split()).format(**names, **evidence)
