import tomllib
from pathlib import Path

import pytest
from examples import run_examples

import mammo_apps

ROOT = Path(__file__).parents[1]
MEMBERS = [ROOT / "kernels", *ROOT.glob("packages/*"), ROOT / "apps"]


def pyproject(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


def requirements(project):
    return {
        *project["dependencies"],
        *(r for extra in project.get("optional-dependencies", {}).values() for r in extra),
    }


def test_the_all_in_one_distribution_equals_its_members():
    root, members = pyproject(ROOT), [pyproject(folder)["project"] for folder in MEMBERS]
    version, needed = root["project"]["version"], set().union(*map(requirements, members))
    siblings = {requirement for requirement in needed if requirement.startswith("mammo-")}
    assert requirements(root["project"]) == needed - siblings
    assert all(sibling.endswith(f"=={version}") for sibling in siblings)
    assert {member["version"] for member in members} == {version} == {f"{mammo_apps.__version__}+src"}
    packages = {package for folder in MEMBERS for package in folder.glob("src/mammo_*")}
    assert {ROOT / package for package in root["tool"]["scikit-build"]["wheel"]["packages"]} == packages


@pytest.mark.parametrize("folder", MEMBERS, ids=lambda folder: folder.name)
def test_each_readme_has_an_example_that_runs(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(folder / "README.md") > 0
