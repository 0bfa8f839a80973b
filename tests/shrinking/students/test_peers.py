"""The choice between a student and whole members, under a limit."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression

from fewvote.errors import InputError
from fewvote.shrinking.search.candidate import Candidate
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.original import Original
from fewvote.shrinking.search.peers import StudentsOrMembers

GOOD = 0
POOR = 1
TOO_LARGE = None


@pytest.fixture(scope="module")
def voting(split):
    members = [("good", LogisticRegression()), ("poor", DummyClassifier())]
    return VotingClassifier(members, voting="soft").fit(split.X, split.y)


def winner(original, student, members):
    """Each family offers one of the ensemble's members, since only its labels count."""

    def family(name, member):
        def largest(limits):
            if member is TOO_LARGE:
                raise InputError("Nothing fits.")
            return Candidate(original.with_members(np.array([member]), np.ones(1)), name)

        return SimpleNamespace(largest=largest)

    peers = StudentsOrMembers(original, family("student", student), family("members", members))
    return peers.largest(Limits(bytes=1000)).method


@pytest.mark.parametrize(
    ("student", "members", "wanted"),
    [(GOOD, POOR, "student"), (POOR, GOOD, "members"), (POOR, TOO_LARGE, "student"), (TOO_LARGE, POOR, "members")],
)
def test_the_better_of_those_that_fit_wins_on_held_out_rows(student, members, wanted, voting, split):
    original = Original(voting, split.X_new, split.y_new, sample_weight=None, rows="held_out", columns=None)
    assert winner(original, student, members) == wanted


def test_members_cannot_win_on_their_own_training_rows(voting, split):
    original = Original(voting, split.X, split.y, sample_weight=None, rows="train", columns=None)
    assert winner(original, student=POOR, members=GOOD) == "student"
