"""What a new process imports, compiles and asks of the network."""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import command_times
import pytest
import timm
from commands import mammo
from safetensors.torch import save_file

from mammo_apps.cli import main

SCRIPT = """
import json, sys
from mammo_apps.cli import main

contacts = []
def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        contacts.append(event)
        raise OSError("there is no network")
sys.addaudithook(refuse)

for command in sys.argv[1:]:
    main(command.split(), standalone_mode=False)
kernels = [k for name, module in list(sys.modules.items()) if name.startswith("mammo_kernels")
           for k in vars(module).values() if type(k).__name__ == "CPUDispatcher"]
loaded, compiled = (sum(len(getattr(k.stats, n)) for k in kernels) for n in ("cache_hits", "cache_misses"))
print(json.dumps(dict(modules=list(sys.modules), loaded=loaded, compiled=compiled, contacts=contacts)))
"""


def in_new_process(*commands):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("startup")):
        mammo("simulate s --women 24 --size 96x72 --seed 2")
        mammo("index s/dicom --outcomes s/outcomes.csv --out c")
        yield


def test_every_command_is_timed():
    names = {f"{n} {sub}".strip() for n, c in main.commands.items() for sub in getattr(c, "commands", [""])}
    assert names <= command_times.CASES.keys()


def test_help_imports_no_library():
    assert not {"numpy", "pandas", "pydantic", "rich"} & set(in_new_process("--help")["modules"])


def test_listing_a_settings_choices_imports_no_model():
    helps = [f"{command} --help" for command in ("index", "predict", "train risk", "train bilateral")]
    assert not {"torch", "sklearn", "numba", "matplotlib"} & set(in_new_process(*helps)["modules"])


def test_commands_that_need_no_torch_do_not_import_it_and_a_second_run_compiles_nothing(tmp_path):
    commands = [
        "simulate {0}/s --women 1",
        "index s/dicom --outcomes s/outcomes.csv --out {0}/c",
        "review {0}/c --out {0}/review --images 4",
        f"convert {min(Path('s').rglob('*.dcm'))} --out {{0}}/a.png --mask {{0}}/b.png",
        "features {0}/c --out {0}/f.csv",
        "density {0}/c --out {0}/d.csv",
        "regions {0}/c --out {0}/r.png",
        "train bilateral {0}/c --horizon 5 --out {0}/m",
        "predict {0}/m {0}/c --out {0}/p.csv",
        "evaluate {0}/p.csv --out {0}/report",
        "reproduce optical-density {0}/c --horizon 5 --repeats 1 --out {0}/paper",
    ]
    for command in commands:
        mammo(command.format("first"))
    second = in_new_process(*(command.format(tmp_path) for command in commands))
    assert "torch" not in second["modules"] and second["loaded"] > 0
    assert (second["compiled"], second["contacts"]) == (0, [])


def test_local_weights_need_no_network_and_predicting_needs_no_training_library():
    save_file(timm.create_model("test_resnet").state_dict(), "w.safetensors")
    options = "--preset small --size 64x32 --epochs 1 --priors 0 --encoder test_resnet"
    trained = in_new_process(f"train risk c {options} --encoder-weights w.safetensors --out m")
    predicted = in_new_process("predict m c --out p.csv")
    assert trained["contacts"] == predicted["contacts"] == []
    assert not {"lightning", "sklearn", "numba", "matplotlib"} & set(predicted["modules"])
    program = [Path(sys.executable).with_name("mammo"), "predict", "m", "c", "--out", "p.csv"]
    assert subprocess.run(program, capture_output=True, check=True).stderr == b""
