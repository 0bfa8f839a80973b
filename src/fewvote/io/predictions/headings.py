"""What the usual headings in prediction files stand for."""

import re
from collections.abc import Callable

from fewvote.io.roles import is_id, may_be_id

_MEASUREMENT = re.compile(r"costs?|price|usd|eur|latency|duration|elapsed|runtime|sec(ond)?s|ms|tokens")
_PREDICTION_WORD = re.compile(r"(y?pred(s|ict|icted|ictions?)?|oof|y?hat|forecast)\d*")
_DESCRIPTION = re.compile(r"\b(std|sd|stdev|sigma|variance|lower|upper|(lo|hi) \d+|resid(uals?)?|err(ors?)?|fold)$")


def _heading(pattern: str) -> Callable[[str], bool]:
    """A test that ignores case, spaces and punctuation."""
    return lambda name: bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", name.casefold())))


def _field(pattern: str) -> Callable[[str], bool]:
    """A test that also passes for a field of nested JSON, such as output.verdict."""
    test = _heading(pattern)
    return lambda name: test(name) or test(name.rpartition(".")[2])


is_index = _heading(r"|unnamed\d+|index|level0")
is_item = _heading(r"(item|task|question|example|instance|sample)(id)?|qid|docid|filename")
is_voter = _field(r"(voter|worker|annotator|rater|judge|labell?er|coder|model|member)(id|name)?")
_is_gold = _field(r"(truth|gold|groundtruth)(labels?|class)?|true(label|class)|ytrue")
_is_truth = _heading(r"(y|label|class)?(true|truth|actual|gold|groundtruth)(y|labels?|class)?|targets?|y|ytest|gt")
is_label = _heading(r"labels?|class")  # the truth beside a prediction, and a vote when alone
is_prediction = _field(r"y?(pred|preds|predict|predicted|predictions?|hat)(label|class)?|vote|answer|verdict")
is_probability = _heading(r"(y|pred|predicted)?(p|probs?|probas?|probability|probabilities)")
is_aside = _field(
    r"confidence|(sample)?weights?|groups?|split|time(stamp)?|date|reason(ing)?|explanation|(remark|note|comment)s?"
)
is_time = _heading(r"time(stamp)?|date")
is_score = _heading(
    r"(y|oof|val|test)?(pred|predicted)?(p|proba?s?|probability|preds?|predictions?|scores?|logits?|oof|target|y)"
)
_is_outcome = _heading(r"(is|was)?((in)?correct|right|wrong|hit|miss|match|error|misclassified)")
is_class_prefix = _heading(
    r"(p|probs?|probas?|probability|pred|predicted|prediction|class|label|target|score|logit|y)+"
)


def is_truth(name: str) -> bool:
    """A nested field needs a plain name such as meta.gold, since scores.true or ann.y may be a member's."""
    return _is_truth(name) or _is_gold(name)


def is_outcome(name: str) -> bool:
    """Headings such as is_wrong or ann_correct, which mark a member's answers against the truth."""
    return _is_outcome(name) or bool(re.search(r"[\W_](in)?correct$", name.casefold()))


def is_measurement(name: str) -> bool:
    """Headings such as cost_usd, ann_latency or temperature, which tell of the run and not of the row."""
    words = _words(name)
    return bool(_MEASUREMENT.fullmatch(words[-1]) or re.fullmatch(r"temp(erature)?|top p", " ".join(words)))


def mentions_prediction(name: str) -> bool:
    """Headings such as pred_ridge, lgb_oof or PredictedPrice."""
    return is_prediction(name) or any(map(_PREDICTION_WORD.fullmatch, _words(name)))


def describes_prediction(name: str) -> bool:
    """Headings such as pred_std, yhat_lower, abs_error or outer_fold, which stand beside a predicted number."""
    return bool(_DESCRIPTION.search(" ".join(_words(name))))


def mentions_logits(name: str) -> bool:
    return "logit" in name.casefold()


def _words(name: str) -> list[str]:
    return re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip("_)]"))


def names_an_id(name: str) -> bool:
    return (is_id(name) or may_be_id(name) or is_item(name) or is_index(name)) and not is_voter(name)


def names_labels(name: str) -> bool:
    return is_truth(name) or is_label(name) or is_prediction(name)
