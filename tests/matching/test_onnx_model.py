import gc
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from support import three_skills, unavailable, write

from promptkit import ConfigError, Kit
from promptkit._base import disk_cache
from promptkit.matching import onnx_model
from promptkit.matching.onnx_model import DEFAULT_MODEL, OnnxModel, load_model

GRAPH, QUANTISED, TOKENIZER = "onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"
POOLING, READING = "1_Pooling/config.json", "sentence_bert_config.json"
PROMPTS, TOKENIZER_CONFIG = "config_sentence_transformers.json", "tokenizer_config.json"
# The tokens of "hello world", between the two that mark its ends.
HELLO_WORLD = np.array([101, 7592, 2088, 102])
COMMIT = "a" * 40


@pytest.fixture(scope="module")
def default_files():
    try:
        load_model(True)
    except ConfigError as error:
        unavailable(str(error))
    return Path(huggingface_hub.try_to_load_from_cache(DEFAULT_MODEL, TOKENIZER)).parent


@pytest.fixture
def folder(default_files, tmp_path):
    """The default model's tokenizer and graph, with other settings beside them."""

    def make(configs, name="model"):
        root = tmp_path / name
        (root / "onnx").mkdir(parents=True)
        (root / TOKENIZER).symlink_to(default_files / TOKENIZER)
        (root / GRAPH).symlink_to(default_files / QUANTISED)
        for file, config in configs.items():
            write(root / file, json.dumps(config))
        return root

    return make


@pytest.fixture
def echo(monkeypatch):
    """A runtime whose state for each token is its id and its position."""

    class Echo:
        outputs = ("last_hidden_state",)

        def __init__(self, graph, options, providers):
            pass

        def get_inputs(self):
            return [SimpleNamespace(name=name) for name in ("input_ids", "position_ids")]

        def get_outputs(self):
            return [SimpleNamespace(name=name) for name in self.outputs]

        def run(self, wanted, feed):
            states = np.stack([feed["input_ids"], feed["position_ids"]], axis=-1)
            return [np.array([[7, 7]]) if wanted == ["sentence_embedding"] else states]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Echo)
    return Echo


class Hub:
    """Stands in for the hub client's two network calls, over a real cache folder."""

    def __init__(self, cache, files):
        self.cache, self.files, self.asked = cache, files, []
        self.unreachable, self.absent_status = set(), 404

    def put(self, name, file):
        root = self.cache / f"models--{name.replace('/', '--')}"
        write(root / "refs" / "main", COMMIT)
        return str(write(root / "snapshots" / COMMIT / file, self.files[file]))

    def download(self, name, file, revision=None):
        self.asked.append((name, file))
        assert revision == (None if file == TOKENIZER else COMMIT)
        if file in self.unreachable:
            raise LocalEntryNotFoundError("Check your connection.") from ConnectionError()
        if file not in self.files:
            answer = OSError("No such file.")
            answer.response = SimpleNamespace(status_code=self.absent_status)
            raise LocalEntryNotFoundError("Not found.") from answer
        return self.put(name, file)

    def metadata(self, url, timeout):
        self.asked.append("metadata")
        if TOKENIZER in self.unreachable:
            raise ConnectionError


@pytest.fixture
def hub(default_files, echo, tmp_path, monkeypatch):
    files = {TOKENIZER: (default_files / TOKENIZER).read_bytes(), GRAPH: "graph"}
    files[QUANTISED] = "small graph"
    hub = Hub(tmp_path / "hub", files | {POOLING: '{"pooling_mode": "cls"}'})
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", hub.metadata)
    return hub


def vector(model, text="hello world"):
    return load_model(model)([text])[0].tolist()


def test_two_kits_share_one_model_and_free_it(folder, monkeypatch):
    loads, real = [], onnxruntime.InferenceSession
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *a, **k: loads.append(a) or real(*a, **k)
    )
    root = folder({POOLING: {}})
    kits = [Kit.load(three_skills(), semantic=each) for each in (root, str(root))]
    model = weakref.ref(load_model(root))
    assert len(loads) == 1
    kits.clear()
    gc.collect()
    assert model() is None


@pytest.mark.parametrize("module", ["onnxruntime", "tokenizers"])
def test_another_runtime_or_tokenizer_has_vectors_of_its_own(folder, echo, monkeypatch, module):
    root, build_of = folder({}), disk_cache._build_of
    before = load_model(root).cache_key
    monkeypatch.setattr(onnx_model, "installed", disk_cache.installed.__wrapped__)
    assert OnnxModel(root, str(root)).cache_key == before
    monkeypatch.setattr(disk_cache, "_build_of", lambda m: [] if m == module else build_of(m))
    assert OnnxModel(root, str(root)).cache_key != before


def test_an_edited_model_is_another(folder, echo):
    root = folder({POOLING: {"pooling_mode": "mean"}})
    before = load_model(root)
    write(root / POOLING, '{"pooling_mode": "cls"}')
    assert load_model(root).cache_key != before.cache_key


@pytest.mark.parametrize(
    ("mode", "flag", "expected"),
    [
        ("mean", "mean_tokens", [HELLO_WORLD.mean(), 1.5]),
        ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", [HELLO_WORLD.mean(), 1.5]),
        ("cls", "cls_token", [101, 0]),
        ("max", "max_tokens", [7592, 3]),
        ("lasttoken", "lasttoken", [102, 3]),
    ],
)
def test_pooling_in_each_format(folder, echo, mode, flag, expected):
    old = {"pooling_mode_mean_tokens": False, f"pooling_mode_{flag}": True}
    for number, config in enumerate([old, {"pooling_mode": mode}, {"pooling_mode": [mode]}]):
        assert vector(folder({POOLING: config}, str(number))) == expected


def test_a_graph_that_pools_is_trusted(folder, echo):
    echo.outputs = ("token_embeddings", "sentence_embedding")
    assert vector(folder({POOLING: {}})) == [7, 7]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"pooling_mode": "weightedmean"}, "pooling is weightedmean"),
        ({"pooling_mode_weightedmean_tokens": True}, "pooling is weightedmean"),
        ({"pooling_mode": ["cls", "mean"]}, "cls and mean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, "cls and max"),
        ({"include_prompt": False}, "leaves out the prompt"),
        (3, "cannot be loaded"),
    ],
)
def test_other_poolings_are_refused(folder, config, message):
    with pytest.raises(ConfigError, match=message):
        load_model(folder({POOLING: config, PROMPTS: {"prompts": {"query": "find: "}}}))


@pytest.mark.parametrize(
    ("name", "config", "query", "passage"),
    [
        ("model", {"prompts": {"query": "ask: ", "document": "text: "}}, "ask: ", "text: "),
        ("model", {"prompts": {"passage": "text: "}}, "", "text: "),
        ("model", {"prompts": {"sts": "same: "}, "default_prompt_name": "sts"}, "same: ", "same: "),
        ("e5-small-v2", {"prompts": {"query": "ask: "}}, "ask: ", ""),
        ("e5-small-v2", {"prompts": {"query": "", "document": ""}}, "query: ", "passage: "),
        ("multilingual-e5-large-instruct", None, "", ""),
        ("multilingual-e5-base", None, "query: ", "passage: "),
        ("bge-base-en", None, "Represent this sentence for searching relevant passages: ", ""),
    ],
)
def test_prefixes(folder, name, config, query, passage):
    plain, model = load_model(True), load_model(folder({PROMPTS: config} if config else {}, name))
    assert np.array_equal(model(["rain"]), plain([f"{query}rain"]))
    assert np.array_equal(model.passages(["rain"]), plain([f"{passage}rain"]))


@pytest.mark.parametrize(
    ("configs", "length"),
    [
        ({}, 256),
        ({READING: {"max_seq_length": 16}, TOKENIZER_CONFIG: {"model_max_length": 512}}, 16),
        ({READING: {"max_seq_length": 8192}}, 512),
        ({READING: {}, TOKENIZER_CONFIG: {"model_max_length": 128}}, 128),
        ({READING: {}, TOKENIZER_CONFIG: {"model_max_length": 1e30}}, 512),
        ({TOKENIZER_CONFIG: {"model_max_length": 512}}, 256),
    ],
)
def test_a_long_text_is_cut_to_the_models_length(folder, echo, configs, length):
    root = folder(configs | {POOLING: {"pooling_mode": "lasttoken"}})
    assert vector(root, "word " * 600) == [102, length - 1]


def test_a_model_may_ask_for_lower_case(folder, echo):
    root = folder({READING: {"do_lower_case": True}})
    cased = json.loads((root / TOKENIZER).read_bytes())
    cased["normalizer"]["lowercase"] = False
    (root / TOKENIZER).unlink()
    write(root / TOKENIZER, json.dumps(cased))
    assert vector(root, "Hello WORLD") == [HELLO_WORLD.mean(), 1.5]


@pytest.mark.parametrize("absent_status", [403, 404])
def test_multilingual_names_its_hub_model(hub, absent_status):
    hub.absent_status = absent_status
    assert vector("multilingual") == [101, 0]
    asked = {name for name, _ in hub.asked}
    assert asked == {"sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}


def test_the_default_model_starts_with_no_network_call(hub):
    load_model(True)
    hub.asked.clear()
    load_model(True)
    assert hub.asked == []


def test_only_the_default_model_is_fetched_in_its_quantised_form(hub):
    load_model(True)
    load_model("some/model")
    graphs = [each for each in hub.asked if each[1] in (GRAPH, QUANTISED)]
    assert graphs == [(DEFAULT_MODEL, QUANTISED), ("some/model", GRAPH)]


def test_a_cache_with_only_the_full_default_model_works_offline(hub):
    for file in (TOKENIZER, GRAPH):
        hub.put(DEFAULT_MODEL, file)
    hub.unreachable = {TOKENIZER, QUANTISED}
    assert vector(True) == [HELLO_WORLD.mean(), 1.5]


def test_a_texts_vector_does_not_depend_on_its_batch(default_files):
    model, text = load_model(True), "where is my parcel"
    assert np.array_equal(model([text])[0], model(["a much longer neighbour " * 20, text])[1])


def test_an_earlier_download_loads_without_the_hub_and_is_completed_with_it(hub):
    for file in (TOKENIZER, POOLING, GRAPH):
        hub.put("some/model", file)
    hub.files[PROMPTS] = '{"prompts": {"query": "hello "}}'
    hub.unreachable = {TOKENIZER, READING, TOKENIZER_CONFIG, PROMPTS}
    before = load_model("some/model")
    assert hub.asked == ["metadata"]
    hub.unreachable = set()
    assert load_model("some/model").cache_key != before.cache_key


@pytest.mark.parametrize("file", [TOKENIZER, POOLING, GRAPH])
def test_a_broken_download_is_reported_and_resumed(hub, file):
    hub.unreachable = {file}
    with pytest.raises(ConfigError, match="cannot be downloaded: Check your connection"):
        load_model("some/model")
    hub.unreachable = set()
    assert vector("some/model") == [101, 0]


def test_telemetry_is_off_before_the_runtime_is_imported(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ConfigError, match="not installed"):
        Kit.load(three_skills(), semantic=tmp_path)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_weights_that_a_graph_names_are_downloaded_too(hub):
    names = ["weights.bin", "model.onnx_data_1", "../../outside"]
    hub.files[GRAPH] = "".join(f"\n\x08location\x12{chr(len(name))}{name}" for name in names)
    hub.files |= {f"onnx/{name}": "weights" for name in names}
    load_model("some/model")
    asked = {file for _, file in hub.asked if file.startswith("onnx/")}
    assert asked == {GRAPH, "onnx/weights.bin", "onnx/model.onnx_data_1"}


def test_an_image_that_keeps_only_whole_seconds_has_the_same_model(folder, echo):
    root = folder({POOLING: {}})
    (root / GRAPH).unlink()
    os.utime(write(root / GRAPH, "graph"), ns=(0, 1_500_000_000))
    before = load_model(root).cache_key
    os.utime(root / GRAPH, (1, 1))
    assert load_model(root).cache_key == before


FORKING = """
import os, sys
from promptkit import Kit, Skill
kit = Kit.load(Skill("weather", "Forecasts of rain and snow."), semantic=True)
if not os.fork():
    print(kit.skills.rank("will it be stormy?")[0].name)
    del kit
    sys.exit()
sys.exit(os.wait()[1])
"""


def test_a_forked_worker_embeds_and_then_exits(default_files):
    assert subprocess.check_output([sys.executable, "-c", FORKING], timeout=60) == b"weather\n"
