"""The few roles that have a usual name. No other name decides how a column or a file is read."""

import re

# Names are compared in lower case, without spaces and punctuation.
_INDEX = re.compile(r"|unnamed\d+|index|level0")
_ID = re.compile(r"ids?|uuid|key|idx|(row|sample|item|record)(id|index|number)?")
_PERSON = re.compile(r"(patient|subject|participant|person|user|customer|client|student|speaker)(no|nr|number)?")
_FOLD = re.compile(r"(k|cv)?folds?(id|index|number)?")
_TRUTH = re.compile(r"targets?|(ground)?truth|(gold|actual)(labels?)?|true(label|class)|y(true|val|valid|test|train)")
_LABEL = re.compile(r"labels?|class")
_PREDICTION = re.compile(r"y?pred(ictions?)?")


def is_index(name: str) -> bool:
    """What pandas calls the column in which it saves an index."""
    return _fits(_INDEX, name)


def is_id(name: str) -> bool:
    return _fits(_ID, name) or is_index(name)


def may_be_id(name: str) -> bool:
    """Names such as PassengerId, store_id or patient, which may stand for a row, a group or a category."""
    return is_id(name) or _fits(_PERSON, name) or bool(re.search(r"[ _.-](id|ID|Id)$|[a-zA-Z]Id$|[a-z]ID$", name))


def is_fold(name: str) -> bool:
    return _fits(_FOLD, name)


def is_truth(name: str) -> bool:
    """A nested field, such as meta.gold, goes by its last part."""
    return _fits(_TRUTH, name.rpartition(".")[2])


def may_be_truth(name: str) -> bool:
    """y may also be a feature, and label a vote."""
    return is_truth(name) or name.casefold() == "y" or is_label(name)


def is_label(name: str) -> bool:
    return _fits(_LABEL, name)


def is_prediction(name: str) -> bool:
    """This name settles nothing, but beside other columns it raises a question."""
    return _fits(_PREDICTION, name)


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", name.casefold())))
