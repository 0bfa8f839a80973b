"""The manual's examples run, its links resolve, and its tables are complete."""

import inspect
import re
import runpy
import shlex
import tomllib
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import joblib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
import xgboost
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from typer.main import get_command

import fewvote as fv
from fewvote.cli import app
from fewvote.ensemble.pruning.greedy_metrics import GreedyMetric
from fewvote.ensemble.pruning.methods import methods
from fewvote.ensemble.pruning.pair_metrics import PairMetric
from fewvote.ensemble.pruning.rank_metrics import RankMetric
from fewvote.model.file_format import PARTS, STEPS
from fewvote.rules.base import RULES
from tests.helpers.commands import run

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMANDS = get_command(app).commands

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def table_rows(text):
    return "\n".join(line for line in text.splitlines() if line.startswith("|"))


def options_of(command):
    return {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}


@pytest.fixture
def clean_slate(empty_folder):
    """A folder to work in. The rules and metrics that an example registers are forgotten afterwards."""
    plt.switch_backend("agg")
    with ExitStack() as stack:
        for registry in (RULES, RankMetric.known, GreedyMetric.known, PairMetric.known):
            stack.enter_context(patch.dict(registry))
        yield empty_folder
    plt.close("all")


@pytest.fixture
def readers_files(clean_slate):
    """Small files under the names that the pages use."""
    X, y = make_classification(240, 4, n_informative=3, n_redundant=0, class_sep=2, random_state=0)
    features = pd.DataFrame(X, columns=["age", "height", "weight", "site"]).round(3)
    table = features.assign(label=pd.Series(y).map({0: "cat", 1: "dog"})).rename_axis("id")
    train = table[:120]
    test = table[120:]
    for name, rows in {"data.csv": table, "train.csv": train, "test.csv": test}.items():
        rows.to_csv(name)
    for name in ("new.csv", "huge.csv.gz"):
        test.drop(columns="label").to_csv(name)
    Path("costs.csv").write_text("member,cost\nmodel_0,1\nmodel_1,2\nmodel_2,5\n")
    test[[]].assign(label=0).to_csv("sample_submission.csv")

    forest = RandomForestClassifier(8, random_state=0).fit(features[:120], train["label"])
    joblib.dump(forest, "forest.joblib")
    fv.shrink(forest, features[:120], train["label"], method="first", max_members=2).save("small.fewvote")
    xgboost.XGBClassifier(n_estimators=5).fit(features[:120], y[:120]).save_model("booster.json")
    verdicts = {f"judge_{at}": table["label"].mask(table.index % 7 == at, "cat") for at in range(3)}
    pd.DataFrame(verdicts).to_csv("votes.csv")
    table[["label"]][:50].to_csv("checked.csv")

    for folder, rows in {"oof": train, "test": test, "later": test}.items():
        Path(folder).mkdir()
        for member, column in enumerate(features.columns[:3]):
            dog = rows[column].rank(pct=True) * 0.6 + (rows["label"] == "dog") * 0.3
            pd.DataFrame({"cat": 1 - dog, "dog": dog}).to_csv(f"{folder}/model_{member}.csv")


def run_shell(block):
    for command in re.split(r"\n|&&", block.replace("\\\n", " ")):
        program, *arguments = shlex.split(command, comments=True) or [""]
        if Path(program).name == "python" and arguments[0].endswith(".py"):
            assert (ROOT / arguments[0]).is_file()
        elif Path(program).name == "fewvote" and "--scheduler" in arguments:  # needs a running cluster
            assert {word for word in arguments if word.startswith("--")} <= options_of(COMMANDS[arguments[0]])
        elif Path(program).name == "fewvote":
            run(arguments)


@every_page
@pytest.mark.usefixtures("readers_files")
def test_a_page_runs_from_top_to_bottom(page):
    text = text_of(page)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback gives the page's line
            exec(compile(lines_above + code, page, "exec"), namespace)
        elif language == "sh":
            run_shell(code)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_draws_a_picture_of_the_manual(script, clean_slate):
    runpy.run_path(str(script), run_name="__main__")
    (picture,) = clean_slate.glob("*.png")
    assert (DOCS / "images" / picture.name).is_file()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings], link


@every_page
def test_the_options_that_a_page_names_exist(page):
    scripts = "".join(map(text_of, ROOT.glob("benchmarks/*.py")))
    known = {"--help", *re.findall(r'"(--[\w-]+)"', scripts)}.union(*map(options_of, COMMANDS.values()))
    assert set(re.findall(r"`(--[\w-]+)", prose_of(page))) <= known


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", table_rows(text_of(ROOT / "README.md")))
    assert sorted(listed) == sorted(page.name for page in DOCS.glob("*.md"))


@pytest.mark.parametrize("module", [fv, fv.rules, fv.measures, fv.owa, fv.plot], ids=lambda module: module.__name__)
def test_the_reference_gives_every_public_name_with_its_parameters(module):
    text = text_of(DOCS / "api.md")
    section = text.split("\n## `fv.")[0] if module is fv else text.split(f"## `fv.{module.__name__.split('.')[1]}`")[1]
    signatures = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", section.split("\n## `fv.")[0], re.MULTILINE))
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            assert f"## `fv.{name}`" in text
        else:
            written = re.sub(r", \.\.\.$", ", mask, sample_weight, options", signatures[name])
            words = re.findall(r"(?:^|, )\**([a-zA-Z]\w*)", written)
            assert words == list(inspect.signature(value).parameters), name


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("pruners.md", list(methods())),
        ("rules.md", [kind.__name__ for kind in RULES.values() if kind.__module__.startswith("fewvote.")]),
        ("api.md", fv.plot.__all__),
        ("api.md", [f"fewvote {name}" for name in COMMANDS]),
    ],
    ids=["methods", "rules", "plots", "commands"],
)
def test_the_tables_name_everything(page, names):
    rows = table_rows(text_of(DOCS / page))
    assert [name for name in names if not re.search(rf"`{name}\b", rows)] == []


def test_the_architecture_gives_the_layers_that_are_enforced():
    enforced = tomllib.loads(text_of(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"][0]["layers"]
    section = text_of(DOCS / "architecture.md").split("\n## Layers")[1].split("\n## ")[0]
    written = [re.findall(r"\w+", cell) for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)]
    assert written == [layer.split(" | ") for layer in enforced if layer != "__main__"]


def test_the_architecture_names_every_step_and_part():
    steps, parts = (", ".join(kind.__name__ for kind in kinds) for kinds in (STEPS, PARTS))
    assert f"steps ({steps}) + parts ({parts})" in text_of(DOCS / "architecture.md")


def test_the_files_that_the_architecture_names_exist():
    names = re.findall(r"`(\w+/[\w/.]+)`", prose_of(DOCS / "architecture.md"))
    assert names
    assert [name for name in names if not (ROOT / name).exists() and not (ROOT / "src/fewvote" / name).exists()] == []
