"""What the user says about the columns of a training table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from fewvote.data.files.tables import Table
from fewvote.errors import InputError
from fewvote.questions import Options, merged

NONE = "none"  # as the groups or the time: there are none to look for


@dataclass(frozen=True)
class Roles:
    """`groups` and `time` name a column, or have a value for each row. Columns to `keep` are features."""

    groups: Any = None
    time: Any = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()

    @property
    def group_column(self) -> str | None:
        return _column(self.groups)

    @property
    def time_column(self) -> str | None:
        return _column(self.time)

    def adding(self, options: Options) -> "Roles":
        own = {name: value for name, value in options.items() if name in asdict(Roles())}
        return replace(self, **merged({name: getattr(self, name) for name in own}, own))

    def find_in(self, table: Table, target: str | None) -> "Roles":
        """As the table spells them."""

        def find(name: str, option: str) -> str:
            if table.find(name) == target:
                raise InputError(f"{target!r} is the column of labels, so it cannot also go with {option}.")
            return table.find(name)

        roles = Roles(
            groups=self.groups if self.group_column is None else find(self.groups, "--groups"),
            time=self.time if self.time_column is None else find(self.time, "--time"),
            ignore=[find(name, "--ignore") for given in self.ignore for name in table.find_all(given)],
            keep=[find(name, "--keep") for name in self.keep],
        )
        if both := [name for name in roles.keep if name in roles.ignore]:
            raise InputError(f"--keep makes {both[0]!r} a feature, so it cannot also go with --ignore.")
        return roles


def is_none(role: Any) -> bool:
    return isinstance(role, str) and role == NONE


def _column(role: Any) -> str | None:
    return role if isinstance(role, str) and role != NONE else None
