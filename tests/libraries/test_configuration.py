import builtins

import pytest
from support import clean

HYDRA = """
    import hydra, torch

    @hydra.main(config_path="conf", config_name="config")
    def main(cfg):
        return run(cfg, cfg.device)
    """
SAMPLES = {
    "yaml": "seed: 1\nnote: café\ndevice: cuda:0\n",
    "toml": "seed = 1\nnote = 'café'\ndevice = \"cuda:0\"\n",
    "ini": "[run]\nnote = café\ndevice = cuda:0\n",
    "json": '{\n"note": "café \\"x\\"",\n"device": "cuda:0"}\n',
}


def reader(path):
    return f'import json, os, torch, yaml\n\ntorch.ones(1).to(load({path})["device"])\n'


def loading(project, suffix, content):
    return project.write({"train.py": reader(f'"run.{suffix}"'), f"run.{suffix}": content})


def test_hydra_composes_defaults(project):
    project.check(
        {
            "train.py": HYDRA,
            "conf/config.yaml": """
                defaults: [base, {model: small}, {probe: null}, {experiment: quick}, _self_]
                teacher: {device: cpu}
                """,
            "conf/base.yaml": "device: cuda  # ACC840\nteacher:\n  device: cuda\nqueue: cuda\n",
            "conf/experiment/quick.yaml": "# @package _global_\ndefaults:\n  - override /model: large\n",
            "conf/model/small.yaml": "device: cuda\n",
            "conf/model/large.yaml": "device: ${oc.env:DEVICE,cuda}  # ACC840\n",
            "conf/probe/linear.yaml": "device: cuda\n",
        }
    )


def test_project_with_no_root_mark(project):
    (project.root / ".git").rmdir()
    project.check({"train.py": HYDRA, "conf/config.yaml": "device: cuda  # ACC840\n"})


@pytest.mark.parametrize(
    "path",
    [
        '"configs/run.yaml"',
        'os.path.join(os.path.dirname(__file__), "configs", "run.yaml")',
        'Path(__file__).parent / "configs" / "run.yaml"',
        'os.getenv("CONFIG", "./configs/run.yaml")',
        '"configs/{}.yaml".format("run")',
    ],
)
def test_spellings_of_a_path(project, path):
    files = {"configs/run.yaml": "device: cuda  # ACC840\n", "configs/other.yaml": "device: cuda\n"}
    project.check({"train.py": reader(path), **files})


def test_base_of_a_loaded_file(project):
    project.check(
        {
            "train.py": reader('"run.yaml"'),
            "run.yaml": "_base_: shared/my-base.yaml\nteacher:\n  device: cpu\n",
            "shared/my-base.yaml": "device: cuda  # ACC840\nteacher:\n  device: cuda\n",
        }
    )


@pytest.mark.parametrize(
    "program",
    [
        'yaml.dump({"device": device}, open("run.yaml", "w"))',
        'config = load("run.yaml")\nconfig["device"] = pick()',
        'if torch.cuda.is_available():\n    print(load("run.yaml")["device"])',
    ],
)
def test_setting_that_no_target_gets(project, program):
    project.check({"train.py": f"import torch, yaml\n\n{program}\n", "run.yaml": "device: cuda\n"}, select=["ACC840"])


def test_port_reports_files_that_must_be_chosen(project):
    files = {"train.py": reader("sys.argv[1]"), "configs/a.yaml": "device: cuda\n", "logs/config.yaml": "device: cuda"}
    assert project.write(files).found() == []
    assert project.found(port=True) == [("configs/a.yaml", 1, "ACC840")]
    assert project.write({"configs/b.yaml": "device: cpu\n"}).found(port=True) == []


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r\n")])
def test_files_as_they_are_saved(project, suffix, encoding, line_end):
    (finding,) = loading(project, suffix, SAMPLES[suffix].replace("\n", line_end).encode(encoding)).lint()
    column = SAMPLES[suffix].split("\n")[2].index("cuda") + 1
    assert (finding.code, finding.location[:2]) == ("ACC840", (3, column))


@pytest.mark.parametrize(
    ("suffix", "content", "row"),
    [
        ("json", SAMPLES["json"].encode("utf-16"), 3),
        ("yaml", SAMPLES["yaml"].encode("utf-16"), 3),
        ("json", '{\n// "device": "cuda"\n"device": "cuda", /* "x" */\n}', 3),
        ("json", '[{"device": "cpu"},\n{"device": "cuda"}]', 2),
        ("yaml", "seed: 1\n---\n---\ndevice: cuda\n", 4),
        ("yaml", "first: &card cuda\na: {device: *card}\nb: {device: *card}\n", 1),
        ("yaml", "a: &a\n  again: *a\n  made: !new:x.Y {device: !!str 'cuda'}\n", 3),
        ("ini", "[a]\ndevice = cpu\nflag\n[b]\n; device = cuda\n  device: 'cuda'  ; the card\n", 6),
        ("ini", "[a]\nempty =\n= 1\n[DEFAULT]\ndevice=cuda\n", 5),
        ("ini", "[a]\nDEVICE: cuda\n", 2),
        ("cfg", "seed = 1\ndevice = cpu\ndevice = cuda\n", 3),
        ("toml", "# device = 'cuda'\n[[stage]]\nnet = { 'device' = '''cuda''' }\n", 3),
    ],
)
def test_forms_of_a_setting(project, suffix, content, row):
    assert loading(project, suffix, content).found() == [(f"run.{suffix}", row, "ACC840")]


def test_aliases_that_multiply(project):
    levels = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(20))
    assert loading(project, "yaml", "k0: &k0 {device: cuda}\n" + levels).found() == [("run.yaml", 1, "ACC840")]


@pytest.mark.parametrize(
    ("suffix", "content", "row"),
    [
        ("yaml", "device: cuda\n\tseed: 1\n", 2),
        ("toml", 'device = "cuda"\nseed = \n', 2),
        ("json", '{"device": "cuda",\n/* a\nb */\n"seed": }', 4),
        ("json", '{"device": "cuda", "deep": ' + "[" * 100_000, 1),
    ],
    ids=["yaml", "toml", "json", "deep"],
)
def test_broken_file_is_reported_only_if_it_is_loaded(project, suffix, content, row):
    (finding,) = loading(project, suffix, content).write({f"template.{suffix}": content}).lint()
    assert (finding.code, finding.location.row) == ("ACC001", row)
    assert finding.message.startswith(f"The file is not valid {suffix.upper()}: ")


def test_data_is_never_opened(project, monkeypatch):
    files = {f"samples/{n}.json": "{}" for n in range(1001)} | {"large.json": '["cuda"' + ", 0" * 100_000 + "]"}
    loading(project, "json", SAMPLES["json"]).write(files)
    opened, real = set(), builtins.open
    monkeypatch.setattr(builtins, "open", lambda path, *a, **k: opened.add(str(path)) or real(path, *a, **k))
    assert project.found(port=True) == [("run.json", 3, "ACC840")]
    assert [each for each in opened if each.endswith(".json")] == [str(project.root / "run.json")]


@pytest.mark.parametrize(
    ("trainer", "code", "is_fixed"),
    [("devices: 1", "", True), ("devices: [0]", "", False), ("devices: 1", 'cfg.accelerator == "gpu"', False)],
)
def test_lightning_fix_keeps_the_bytes_around_it(project, trainer, code, is_fixed):
    before = f"\ufeffaccelerator:  'gpu' # why\r\n{trainer}\r\n"
    program = f"import lightning\n{clean(HYDRA)}\ndef check(cfg):\n    return {code}\n"
    project.write({"train.py": program, "conf/config.yaml": before.encode()}).fix()
    assert project.read("conf/config.yaml") == (before.replace("gpu", "auto") if is_fixed else before)


@pytest.mark.parametrize(
    ("use", "extra", "is_reported"),
    [
        ("cfg.seed, cfg.get('size'), device", "", False),
        ("cfg.get('device')", "", True),
        ("train(cfg)", "", True),
        ("Trainer(cfg), print(cfg)", "", False),
        ("Trainer(cfg).cfg.device", "", True),
        ("Trainer(cfg).cfg.keys()", "", True),
        ("Trainer(cfg), show(torch.hub.cfg), show(parser.parse_args().cfg)", "", False),
        ("Job(trainer=Trainer(cfg)).trainer.cfg.device", "", True),
        ("hydra.utils.instantiate(cfg)", "", True),
        ("build(cfg.net)", "net: {place: '${device}'}", True),
    ],
)
def test_setting_that_the_program_does_not_read(project, use, extra, is_reported):
    program = clean(HYDRA).replace("run(cfg, cfg.device)", use) + "device = None\n"
    program += "class Trainer:\n    def __init__(self, cfg):\n        self.cfg = cfg\n        range(self.cfg.steps)\n"
    project.write({"train.py": program, "conf/config.yaml": f"device: cuda\n{extra}\n"})
    assert project.found() == project.found(port=True) == [("conf/config.yaml", 1, "ACC840")] * is_reported


@pytest.mark.parametrize(
    ("default", "is_reported"), [("device: cpu", False), ("seed: 1", True), ("device: cuda", True)]
)
def test_port_reports_other_files_unless_the_default_is_portable(project, default, is_reported):
    project.write({"train.py": HYDRA, "conf/config.yaml": default, "conf/runs_of/large.yaml": "device: cuda\n"})
    assert (("conf/runs_of/large.yaml", 1, "ACC840") in project.found(port=True)) == is_reported


@pytest.mark.parametrize(
    "setting", ["gpu: cuda:0", "device_map: {'': cuda}", "backend: nccl", "attn_implementation: flash_attention_2"]
)
def test_keys_that_tie_a_program(project, setting):
    program = reader('"run.yaml"').replace("device", setting.partition(":")[0])
    project.check({"train.py": program, "run.yaml": f"{setting}  # ACC840\n"})


@pytest.mark.parametrize(
    ("use", "is_reported"),
    [
        ("print(torch.ones(1).device)", False),
        ("yaml.dump(config, open('out.yml', 'w'))", False),
        ("Net(**config['model'])", False),
        ("helpers.depth(config)", False),
        ("config['run']['seed'] + 1", False),
        ("helpers.place(config)", True),
        ("x.to(config.get('run', {}).get('device'))", True),
        ("Net(**config['run'])", True),
        ("Munch(config)", True),
        ("import munch; range(munch.Munch(config).epochs)", False),
        ("import munch; x.to(munch.Munch(config).run.device)", True),
        ("import hydra; hydra.utils.instantiate(config)", False),
        ("import hydra; hydra.utils.instantiate(config['run'])", True),
        ("import hydra; hydra.compose(input())", True),
        ("x.to(config[input()])", True),
        ("net.config = config", True),
        ("x.to(helpers.read(input())['run']['device'])", True),
        ("list(map(yaml.safe_load, files))", True),
        ("ultralytics.train(PATH)", True),
    ],
)
def test_a_setting_is_read_from_what_is_parsed(project, use, is_reported):
    train = "import helpers, torch, ultralytics, yaml\nPATH = 'config.yml'\nconfig = helpers.read(PATH)\n"
    helpers = """
        from yaml import safe_load
        def read(path):
            return safe_load(open(path))
        def depth(config):
            return range(config["model"]["depth"])
        def place(config):
            return torch.device(config["run"]["device"])
        """
    files = {
        "train.py": f"{train}range(config['epochs'])\n{use}\n",
        "helpers.py": helpers,
        "config.yml": "epochs: 1\nmodel: {depth: 2}\nrun: {seed: 1, device: cuda}\n",
    }
    assert len(project.write(files).found(select=["ACC840"])) == is_reported


@pytest.mark.parametrize(
    "text", ["device: &d cuda\nmodel: {place: *d}\n", "device: cuda\nmodel:\n  place: ${device}\n"]
)
def test_a_setting_is_read_through_another(project, text):
    train = "import torch, yaml\nNet(**yaml.safe_load(open('config.yml'))['model']).device\n"
    assert project.write({"train.py": train, "config.yml": text}).found() == [("config.yml", 1, "ACC840")]


def test_port_reports_the_ini_files_that_a_program_is_given(project):
    program = """
        import configparser, sys, torch

        settings = configparser.ConfigParser()
        settings.read(sys.argv[1])
        torch.ones(1).to(settings.get("training", "device"))
        """
    given = "[training]\ndevice = cuda\n"
    excused = "[training]\ndevice = cuda  # accel-lint: ignore[ACC840]\n"
    project.write({"train.py": program, "configs/a.ini": given, "configs/b.ini": excused, "tox.ini": given})
    assert project.found() == []
    assert project.found(port=True) == [("configs/a.ini", 2, "ACC840")]


@pytest.mark.parametrize(
    "content",
    [
        "[DEFAULT]\ndevice = cuda\n[run]\ndevice = cpu\n",
        "[run]\nnote = set\n  device = cuda\n",
        "[run]\n; accel-lint: ignore[ACC840]\ndevice = cuda\n",
    ],
)
def test_what_is_no_setting_in_force_in_an_ini_file(project, content):
    assert loading(project, "ini", content).found() == []
