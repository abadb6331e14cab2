import errno
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from mammo_io import InputError
from mammo_io.storage.drafts import new_file, scratch_folder
from mammo_io.storage.outputs import OutputFolder, refuse_overwriting

KIND = OutputFolder("marker", ("table", "pictures", "optional"), b"old|new")


def write(path, text, optional):
    with KIND.write(path) as draft:
        (draft / "pictures").mkdir()
        for name in ["marker", "table", f"pictures/{text}", *["optional"] * optional]:
            (draft / name).write_text(text)


def contents(path):
    return sorted(file.read_text() for file in path.rglob("[!.]*") if file.is_file())


def test_a_replacement_stopped_at_any_step_never_passes_for_whole(tmp_path, monkeypatch):
    def failing(move, last):
        return lambda *paths: move(*paths) if next(moves) != last else 1 / 0

    for last in count():
        write(tmp_path, "old", optional=True)
        moves = count()
        with monkeypatch.context() as patch, suppress(ZeroDivisionError):
            for name in ("replace", "rename"):
                patch.setattr(Path, name, failing(getattr(Path, name), last))
            write(tmp_path, "new", optional=False)
            break
        assert not (tmp_path / "marker").exists() or contents(tmp_path) == ["old"] * 4
    assert last >= 5 and contents(tmp_path) == ["new"] * 3


def test_drafts_of_a_dead_run_are_removed_and_those_of_a_live_one_kept(tmp_path):
    with scratch_folder(tmp_path) as live:
        (dead := Path(f"{live.parent}0", "work")).mkdir(parents=True)
        with scratch_folder(tmp_path):
            assert live.exists() and not dead.parent.exists()
    assert not list(tmp_path.iterdir())


def test_a_drive_without_locks_is_written_to_and_no_draft_removed(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with scratch_folder(tmp_path) as live:
        write(tmp_path, "new", optional=False)
        assert live.exists() and contents(tmp_path) == ["new"] * 3


def test_a_failed_write_names_the_result(tmp_path):
    with pytest.raises(OSError, match=r"full: '.*out'$"), KIND.write(tmp_path / "out"):
        raise OSError(28, "full")


@pytest.mark.parametrize("name", ["marker", "table", "pictures/mine"])
def test_a_users_file_with_one_of_our_names_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        write(tmp_path, "new", optional=False)
    assert contents(tmp_path) == ["mine"]


def test_files_that_a_user_adds_to_a_result_outlive_it(tmp_path):
    write(tmp_path, "old", optional=False)
    for name in ("notes", "pictures/mine"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, "new", optional=False)
    assert contents(tmp_path) == ["mine"] * 2 + ["new"] * 3

    (tmp_path / "optional").write_text("mine")
    with pytest.raises(InputError, match="holds optional"):
        write(tmp_path, "old", optional=True)
    assert contents(tmp_path) == ["mine"] * 3 + ["new"] * 3


def test_rewriting_a_folder_keeps_its_permissions(tmp_path):
    write(out := tmp_path / "out", "old", optional=False)
    modes = {out: 0o700, out / "pictures": 0o750, out / "table": 0o600, out / "marker": 0o640}
    for path, mode in modes.items():
        path.chmod(mode)
    write(out, "new", optional=False)
    assert {path: path.stat().st_mode & 0o777 for path in modes} == modes


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_file_is_written_through_a_link(tmp_path, link):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o600)
    link(tmp_path / "link", real)
    with new_file(tmp_path / "link") as draft:
        draft.write_text("new")
    assert real.read_text() == "new" and real.samefile(tmp_path / "link")
    assert real.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="this is an input"):
        refuse_overwriting([real], [tmp_path / "link"])


def test_a_link_inside_a_result_is_not_cut(tmp_path):
    write(out := tmp_path / "out", "old", optional=False)
    (out / "table").rename(tmp_path / "elsewhere")
    (out / "table").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="link"):
        write(out, "new", optional=False)
    assert (out / "table").is_symlink() and contents(out) == ["old"] * 3


def test_two_results_cannot_share_a_file(tmp_path):
    with pytest.raises(InputError, match="two results"):
        refuse_overwriting([], [tmp_path / "a.png", tmp_path / "b/../a.png"])
