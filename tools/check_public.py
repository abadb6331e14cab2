"""Check that packages import only each other's public names, and that each public name is documented.

A name is public if it is in the `__all__` of a module that `docs/reference` lists.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [ROOT / "kernels/src", *ROOT.glob("packages/*/src"), ROOT / "apps/src"]


def public_names() -> dict[str, dict[str, griffe.Object]]:
    """Return each public module's objects, by name."""
    pages = "".join(page.read_text() for page in sorted(ROOT.glob("docs/reference/*.md")))
    modules = re.findall(r"^::: (\S+)$", pages, re.MULTILINE)
    loader = griffe.GriffeLoader(search_paths=SOURCES, allow_inspection=False)
    for package in {module.partition(".")[0] for module in modules}:
        loader.load(package)
    public = {}
    for name in modules:
        module = loader.modules_collection[name]
        members = {str(export): module[str(export)] for export in module.exports or ()}
        public[name] = {
            export: member.final_target if member.is_alias else member for export, member in members.items()
        }
    return public


def private_imports(file: Path, package: str, public: dict[str, dict[str, griffe.Object]]) -> Iterator[str]:
    """Yield a complaint for each name that the file takes from a sibling which does not offer it."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            imported = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            imported = [alias.name for alias in node.names]
        else:
            continue
        for path in imported:
            module, _, name = path.rpartition(".")
            is_sibling = path.startswith("mammo_") and path.partition(".")[0] != package
            if is_sibling and path not in public and name not in public.get(module, {}):
                yield f"{file.relative_to(ROOT)}:{node.lineno}: {path} is not public"


def _described(thing: griffe.Object) -> set[str]:
    """Return the names that the docstring lists under Args or Attributes."""
    kinds = (griffe.DocstringSectionKind.parameters, griffe.DocstringSectionKind.attributes)
    sections = thing.docstring.parse("google", warnings=False)
    return {
        entry.name.lstrip("*") for section in sections if section.kind in kinds for entry in section.value
    }


def _to_describe(thing: griffe.Object) -> set[str]:
    """Return a function's arguments, or a class's fields and the arguments of its constructor."""
    if thing.is_function:
        return {parameter.name for parameter in thing.parameters} - {"self", "cls"}
    if not thing.is_class:
        return set()
    names = {
        name
        for name, member in thing.members.items()
        if member.is_attribute and member.annotation is not None and not member.docstring
    }
    if "__init__" in thing.members:
        names = _to_describe(thing["__init__"])
    return {name for name in names if not name.startswith("_")}


def missing_docs(thing: griffe.Object) -> Iterator[str]:
    """Yield a complaint for each argument, field or method that is not documented."""
    place = f"{thing.filepath.relative_to(ROOT)}:{thing.lineno}: {thing.name}"
    if not thing.docstring:
        yield f"{place} has no docstring"
    elif missing := _to_describe(thing) - _described(thing):
        yield f"{place} does not describe {', '.join(sorted(missing))}"
    if thing.is_class:
        for name, member in thing.members.items():
            is_method = not member.is_alias and (member.is_function or "property" in member.labels)
            if is_method and not name.startswith("_"):
                yield from missing_docs(member)


def main() -> None:
    public = public_names()
    problems = {f"{module} states no public names" for module, names in public.items() if not names}
    for names in public.values():
        for thing in names.values():
            problems.update(missing_docs(thing))
    for source in SOURCES:
        for file in source.rglob("*.py"):
            problems.update(private_imports(file, file.relative_to(source).parts[0], public))
    if problems:
        sys.exit("\n".join(sorted(problems)))


if __name__ == "__main__":
    main()
