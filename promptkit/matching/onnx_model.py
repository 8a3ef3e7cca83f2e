"""A sentence embedding model from the Hugging Face hub or a folder, run by ONNX Runtime."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from promptkit._base.disk_cache import DiskCache, digest, installed, own_code
from promptkit._base.lazy import regex
from promptkit._base.threads import after_fork
from promptkit.errors import ConfigError, needs_extra

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODELS_FOLDER = "promptkit-models"
_USUAL_TOKENS, _MOST_TOKENS = 256, 512
_GRAPHS = ("onnx/model.onnx", "model.onnx")
# A quarter of the size and nearly twice as fast. Other models' quantised graphs are untested.
_QUANTISED = "onnx/model_quantized.onnx"
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_READING = "sentence_bert_config.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"
_PROMPTS = "config_sentence_transformers.json"
_CONFIGS = (_POOLING, _READING, _TOKENIZER_CONFIG, _PROMPTS)
# A graph with this output has done its own pooling, and has run any layers that follow it.
_POOLED_OUTPUT = "sentence_embedding"
_HUB_PATIENCE_SECONDS = 2
_MOST_THREADS = 8
# How protobuf stores the name of a file with a graph's weights, up to the name's length.
_LOCATION = regex(rb"\n\x08location\x12([\x01-\x7f])")
# A larger graph holds its own weights.
_LARGEST_BARE_GRAPH = 16 * 1024 * 1024
_POOLINGS: dict[str, Callable[[Vectors], Any]] = {
    "mean": lambda states: states.mean(axis=0),
    # It differs from the mean only in length, which a cosine ignores.
    "mean_sqrt_len_tokens": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
}
_OLD_POOLING_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# These families need prefixes that their files do not state: the query's, then the passage's.
_UNSTATED_PREFIXES = (
    (regex(r"(?<![a-z0-9])e5-(?:small|base|large)(?!-instruct)"), "query: ", "passage: "),
    (
        regex(r"(?<![a-z0-9])bge-(?:small|base|large)-en"),
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
)


class _Shared:
    def __init__(self) -> None:
        self.models: WeakValueDictionary[str, OnnxModel] = WeakValueDictionary()
        self.unlock()
        after_fork(self, _Shared.unlock)

    def unlock(self) -> None:
        self.loading = threading.Lock()


_shared = _Shared()


def load_model(model: str | Path | bool, cache: Path | None = None) -> "OnnxModel":
    """The model that a `semantic` setting names. All who ask for the same files share one."""
    name = _name(model)
    folder = _local_folder(name, cache) or _download(str(name))
    key = _identity(folder, str(name))
    with _shared.loading:
        loaded = _shared.models[key] = _shared.models.get(key) or OnnxModel(folder, str(name))
    return loaded


def keep_model(model: str | Path | bool, cache: Path) -> None:
    """Copy a hub model into the cache folder. The hub's own cache is in one user's home."""
    if _local_folder(name := _name(model), cache):
        return
    source, kept = _download(str(name)), _kept_folder(str(name), cache)
    # Only a model that loads is worth keeping.
    OnnxModel(source, str(name))
    kept.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=kept.parent) as work:
        for file in [*_files(source, str(name)), *_configs(source)]:
            copy = Path(work, "model", file.relative_to(source))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        shutil.rmtree(kept, ignore_errors=True)
        Path(work, "model").rename(kept)


def needs_download(model: str | Path | bool, cache: Path | None = None) -> bool:
    name = _name(model)
    if isinstance(name, Path) or _local_folder(name, cache):
        return False
    with needs_extra("semantic"):
        from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no name that the hub could have
        known = try_to_load_from_cache(name, _TOKENIZER)
        return not (isinstance(known, str) and _graph(Path(known).parent, name))
    return True


class OnnxModel:
    """Calling it embeds requests, and `passages` embeds the texts that they are compared with."""

    def __init__(self, folder: Path, name: str) -> None:
        # Its telemetry starts on import, reports to its maker, and hangs a forked worker's exit.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        with needs_extra("semantic"):
            import onnxruntime

        graph = _graph(folder, name)
        if graph is None:
            raise ConfigError(
                f'The embedding model "{name}" needs {_TOKENIZER} and {" or ".join(_graphs(name))}.'
            )
        try:
            prefixes = _prefixes(_config(folder / _PROMPTS), name)
            self._pool = _POOLINGS[_pooling(_config(folder / _POOLING), any(prefixes))]
            self._lowers = bool(_config(folder / _READING).get("do_lower_case"))
            self._encode = _encoder(folder / _TOKENIZER, _length(folder))
            options = onnxruntime.SessionOptions()
            # The runtime's own threads do not survive a fork, and a worker would wait for them.
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except ConfigError:
            raise
        except Exception as error:  # Both libraries raise plain Exception subclasses.
            raise ConfigError(f'The embedding model "{name}" cannot be loaded: {error}') from error
        self._query_prefix, self._passage_prefix = prefixes
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        runtime = installed("numpy", "onnxruntime", "tokenizers")
        code = own_code(__file__)
        self.cache_key = f"{_identity(folder, name)} {runtime} {code}"

    def __call__(self, texts: Sequence[str]) -> Vectors:
        return self._embed_each([self._query_prefix + text for text in texts])

    def passages(self, texts: Sequence[str]) -> Vectors:
        return self._embed_each([self._passage_prefix + text for text in texts])

    def _embed_each(self, texts: list[str]) -> Vectors:
        # Batches gain nothing on a CPU, and their padding would make vectors depend on neighbours.
        if len(texts) == 1:
            return np.array([self._embed(texts[0])], np.float32)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
            return np.array([*threads.map(self._embed, texts)], np.float32)

    def _embed(self, text: str) -> Any:
        ids = np.array([self._encode(text.lower() if self._lowers else text)], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        states = self._session.run(
            [self._output], {name: feed.get(name, np.zeros_like(ids)) for name in self._inputs}
        )[0][0]
        return self._pool(states) if states.ndim > 1 else states


def _encoder(file: Path, length: int) -> Callable[[str], list[int]]:
    with needs_extra("semantic"):
        import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        compiled, truncation = tokenizer.compile(), tokenizers.Truncation(length)
        return lambda text: list(compiled.encode(text, padding=None, truncation=truncation).ids)
    # Before 1.0, which transformers and LiteLLM do not accept yet.
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    return lambda text: list(tokenizer.encode(text).ids)


def _config(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _length(folder: Path) -> int:
    """sentence-transformers once saved it among its own settings, and now with the tokenizer's."""
    length = _config(folder / _READING).get("max_seq_length")
    # In other libraries' folders, the tokenizer's limit is not the length that was trained on.
    if not length and (folder / _READING).is_file():
        length = _config(folder / _TOKENIZER_CONFIG).get("model_max_length")
    return int(min(length or _USUAL_TOKENS, _MOST_TOKENS))


def _pooling(config: dict[str, Any], has_prefix: bool) -> str:
    """Older files have a flag for each mode, and newer ones name it."""
    flags = [key for key, is_on in config.items() if key.startswith("pooling_mode_") and is_on]
    flagged = [flag.removeprefix("pooling_mode_") for flag in flags]
    stated = config.get("pooling_mode") or [_OLD_POOLING_NAMES.get(f, f) for f in flagged] or "mean"
    modes = [stated] if isinstance(stated, str) else list(stated)
    if len(modes) > 1 or modes[0] not in _POOLINGS:
        raise ValueError(
            f"its pooling is {' and '.join(modes)}, and promptkit supports one of mean, cls, max "
            "and lasttoken. Pass a function that embeds with it instead."
        )
    if has_prefix and not config.get("include_prompt", True):
        raise ValueError(
            "its pooling leaves out the prompt, which promptkit does not support. "
            "Pass a function that embeds with it instead."
        )
    return str(modes[0])


def _prefixes(config: dict[str, Any], name: str) -> tuple[str, str]:
    prompts = config.get("prompts") or {}
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    usual = prompts.get(config.get("default_prompt_name")) or ""
    stated = prompts.get("query") or usual, passage or usual
    return stated if any(stated) else _unstated_prefixes(name)


def _unstated_prefixes(name: str) -> tuple[str, str]:
    for family, query, passage in _UNSTATED_PREFIXES:
        if family.search(name.lower()):
            return query, passage
    return "", ""


def _identity(folder: Path, name: str) -> str:
    """Changes whenever one of the model's files does, or what its name implies."""
    found = [(file.resolve(), file.stat()) for file in _files(folder, name)]
    # In whole seconds, which is all that a container's layer keeps.
    stamps = [(str(path), status.st_size, int(status.st_mtime)) for path, status in found]
    configs = [(file.name, digest(file.read_bytes()).hex()) for file in _configs(folder)]
    return repr((stamps, configs, _unstated_prefixes(name)))


def _files(folder: Path, name: str) -> list[Path]:
    """The tokenizer, the graph and its weights, as far as they are there."""
    graph = _graph(folder, name)
    files = [folder / _TOKENIZER, graph, *_weights(graph)] if graph else []
    return [file for file in files if file.is_file()]


def _configs(folder: Path) -> list[Path]:
    return [folder / file for file in _CONFIGS if (folder / file).is_file()]


def _weights(graph: Path) -> list[Path]:
    """The files beside a graph in which it says that its weights are."""
    data = graph.read_bytes() if graph.stat().st_size <= _LARGEST_BARE_GRAPH else b""
    names = {data[found.end() : found.end() + found[1][0]] for found in _LOCATION.finditer(data)}
    paths = (PurePosixPath(name.decode(errors="replace")) for name in sorted(names))
    return [graph.parent / path for path in paths if not (path.root or ".." in path.parts)]


def _graphs(name: str) -> tuple[str, ...]:
    return (_QUANTISED, *_GRAPHS) if name == DEFAULT_MODEL else _GRAPHS


def _graph(folder: Path, name: str) -> Path | None:
    graphs = [folder / file for file in _graphs(name) if (folder / file).is_file()]
    return graphs[0] if graphs and (folder / _TOKENIZER).is_file() else None


def _name(model: str | Path | bool) -> str | Path:
    name = {True: DEFAULT_MODEL, "multilingual": MULTILINGUAL_MODEL}.get(model, model)
    return name if isinstance(name, Path) else str(name)


def _local_folder(name: str | Path, cache: Path | None) -> Path | None:
    """The folder that is named, or else the copy that `keep_model` made."""
    path = Path(name).expanduser()
    if isinstance(name, Path) or os.path.isdir(path):
        return path
    if cache is None:
        return None
    kept = _kept_folder(name, cache)
    DiskCache(cache).warn_if_unreadable(kept / _TOKENIZER)
    return kept if os.access(kept / _TOKENIZER, os.R_OK) else None


def _kept_folder(name: str, cache: Path) -> Path:
    return cache / MODELS_FOLDER / digest(ascii(name).encode()).hex()


def _download(name: str) -> Path:
    with needs_extra("semantic"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The default model has no settings to fetch, and a cache may have only its full graph.
    wanted = (_QUANTISED,) if name == DEFAULT_MODEL else _CONFIGS
    try:
        known = try_to_load_from_cache(name, _TOKENIZER)
        folder = Path(known if isinstance(known, str) else hf_hub_download(name, _TOKENIZER)).parent
        if _graph(folder, name):
            _complete(name, folder, wanted)
        for file in (*wanted, *_GRAPHS):
            if not _graph(folder, name):
                _fetch(name, folder, file)
        graph = _graph(folder, name)
        for path in _weights(graph) if graph else ():
            if not path.is_file():
                _fetch(name, folder, path.relative_to(folder).as_posix())
    except Exception as error:  # The hub client raises from three unrelated families.
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f'The embedding model "{name}" is not a folder and cannot be downloaded: {cause}'
        ) from error
    return folder


def _complete(name: str, folder: Path, files: Sequence[str]) -> None:
    """Fetch what an earlier download left out. The model must load without the hub too."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    # The hub's cache also remembers which files a model lacks, so this is usually empty.
    unknown = [file for file in files if try_to_load_from_cache(name, file) is None]
    if unknown:
        with suppress(Exception):
            # This fails at once, where a download would go on retrying.
            get_hf_file_metadata(hf_hub_url(name, _TOKENIZER), timeout=_HUB_PATIENCE_SECONDS)
            for file in unknown:
                _fetch(name, folder, file)


def _fetch(name: str, folder: Path, file: str) -> None:
    """Download a file if the model has it."""
    from huggingface_hub import hf_hub_download

    try:
        # The folder is named after its commit. A newer one's files would land in another.
        hf_hub_download(name, file, revision=folder.name)
    except Exception as error:
        # The client raises "entry not found" when it cannot connect too, so the status decides.
        # Some mirrors answer 403 for a file that they lack.
        responses = [getattr(each, "response", None) for each in (error, error.__cause__)]
        if not any(getattr(response, "status_code", 0) in (403, 404) for response in responses):
            raise
