import errno
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from mammo_io.drafts import scratch_folder
from mammo_io.outputs import OutputFolder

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
