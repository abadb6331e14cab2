"""Run a README's example in the current folder, with whichever Python runs this file."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path


def run_examples(readme: Path) -> int:
    """Return how many blocks ran. Those after the first need torch."""
    blocks = re.findall(r"```(python|sh)\n(.*?)```", readme.read_text(), re.DOTALL)
    blocks, names = blocks[: None if find_spec("torch") else 1], {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, readme, "exec"), names)
        else:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(["sh", "-ec", code], check=True, env=os.environ | {"PATH": path})
    return len(blocks)


if __name__ == "__main__":
    sys.exit(not run_examples(Path(sys.argv[1])))
