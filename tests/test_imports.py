"""No import is hidden from the check of the layers, and none runs in a circle."""

import ast
import pickle
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import fewvote as fv

SOURCE = Path(fv.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): list(
        ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    )
    for path in SOURCE.rglob("*.py")
}


def imports_of(module):
    """Imports inside functions count too."""
    for node in MODULES[module]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            children = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (child if child in MODULES else node.module for child in children)


def spelling(node):
    return getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", None)


def test_only_optional_dependencies_are_imported_by_name():
    dynamic = {"import_module", "__import__", "resolve_name"}
    users = {module for module, nodes in MODULES.items() if dynamic & set(map(spelling, nodes))}
    assert users == {"fewvote", "fewvote.old_names", "fewvote.runtime.extras"}
    calls = [node for nodes in MODULES.values() for node in nodes if isinstance(node, ast.Call)]
    extras = {ast.literal_eval(call.args[0]) for call in calls if spelling(call.func) == "require"}
    assert extras
    assert not any(name.startswith(("fewvote", ".")) for name in extras)


def test_no_module_reaches_up_through_the_public_names():
    assert [module for module in MODULES if "fewvote" in imports_of(module)] == []


def test_no_import_runs_in_a_circle():
    graph = {module: MODULES.keys() & set(imports_of(module)) for module in MODULES}
    graph["fewvote.profile.profile"] -= {"fewvote.ensemble.pool", "fewvote.blending.files.keywords"}  # its short cuts
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_every_profile_is_of_the_public_class(forest, split):
    profile = fv.DecisionProfile.from_models(forest, split.X_new)
    assert type(profile) is fv.DecisionProfile


def test_a_constructor_can_be_sent_to_another_process():
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).__name__)"
    sent = pickle.dumps(fv.DecisionProfile.from_files)
    result = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True, check=True)
    assert result.stdout.strip() == b"from_files"
