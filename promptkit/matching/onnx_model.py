"""A sentence embedding model from the Hugging Face hub or a folder, run by ONNX Runtime."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from promptkit.errors import ConfigError, needs_extra

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_USUAL_TOKENS, _MOST_TOKENS = 256, 512
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_LENGTH = "sentence_bert_config.json"
_PROMPTS = "config_sentence_transformers.json"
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
    (re.compile(r"(?<![a-z0-9])e5-(?:small|base|large)(?!-instruct)"), "query: ", "passage: "),
    (
        re.compile(r"(?<![a-z0-9])bge-(?:small|base|large)-en"),
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
)

_loaded: WeakValueDictionary[str, "OnnxModel"] = WeakValueDictionary()
_loading = threading.Lock()


def load_model(model: str | Path | bool) -> "OnnxModel":
    """The model that a `semantic` setting names. All who ask for the same files share one."""
    name = {True: DEFAULT_MODEL, "multilingual": MULTILINGUAL_MODEL}.get(model, model)
    folder = _folder(name if isinstance(name, Path) else str(name))
    with _loading:
        stamp = _stamp(folder)
        loaded = _loaded[stamp] = _loaded.get(stamp) or OnnxModel(folder, str(name))
    return loaded


class OnnxModel:
    """Calling it embeds requests, and `passages` embeds the texts that they are compared with."""

    def __init__(self, folder: Path, name: str) -> None:
        with needs_extra("semantic"):
            import onnxruntime

        graph = _graph(folder)
        if graph is None:
            raise ConfigError(
                f'The embedding model "{name}" needs {_TOKENIZER} and {" or ".join(_GRAPHS)}.'
            )
        try:
            pooling = _pooling(_config(folder / _POOLING))
            prefixes = _prefixes(_config(folder / _PROMPTS), name)
            length = _config(folder / _LENGTH).get("max_seq_length") or _USUAL_TOKENS
            self._encode = _encoder(folder / _TOKENIZER, min(length, _MOST_TOKENS))
            self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        except ConfigError:
            raise
        except Exception as error:  # Both libraries raise plain Exception subclasses.
            raise ConfigError(f'The embedding model "{name}" cannot be loaded: {error}') from error
        self._pool = _POOLINGS[pooling]
        self._query_prefix, self._passage_prefix = prefixes
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.cache_key = repr((_stamp(folder), prefixes))

    def __call__(self, texts: Sequence[str]) -> Vectors:
        # Batches gain nothing on a CPU, and their padding would make vectors depend on neighbours.
        return np.array([self._embed(self._query_prefix + text) for text in texts], np.float32)

    def passages(self, texts: Sequence[str]) -> Vectors:
        return np.array([self._embed(self._passage_prefix + text) for text in texts], np.float32)

    def _embed(self, text: str) -> Any:
        ids = np.array([self._encode(text)], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        states = self._session.run(
            None, {name: feed.get(name, np.zeros_like(ids)) for name in self._inputs}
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


def _pooling(config: dict[str, Any]) -> str:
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
    return str(modes[0])


def _prefixes(config: dict[str, Any], name: str) -> tuple[str, str]:
    prompts = config.get("prompts") or {}
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    if prompts.get("query") or passage:
        return prompts.get("query") or "", passage
    for family, query, passage in _UNSTATED_PREFIXES:
        if family.search(name.lower()):
            return query, passage
    return "", ""


def _stamp(folder: Path) -> str:
    """Changes whenever one of the model's files does."""
    files = [folder / name for name in (*_GRAPHS, _TOKENIZER, _POOLING, _LENGTH, _PROMPTS)]
    found = [(file.resolve(), file.stat()) for file in files if file.is_file()]
    return repr([(str(path), status.st_size, status.st_mtime_ns) for path, status in found])


def _graph(folder: Path) -> Path | None:
    graphs = [folder / name for name in _GRAPHS if (folder / name).is_file()]
    return graphs[0] if graphs and (folder / _TOKENIZER).is_file() else None


def _folder(model: str | Path) -> Path:
    path = Path(model).expanduser()
    return path if isinstance(model, Path) or path.is_dir() else _download(model)


def _download(name: str) -> Path:
    with needs_extra("semantic"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError

    try:
        # The hub's cache also remembers which files a model lacks, so one that is already here
        # starts with no network call.
        known = try_to_load_from_cache(name, _TOKENIZER)
        is_known = isinstance(known, str)
        folder = Path(str(known) if is_known else hf_hub_download(name, _TOKENIZER)).parent
        for file in (_POOLING, _LENGTH, _PROMPTS, *_GRAPHS):
            is_needed = not (file in _GRAPHS and _graph(folder))
            try:
                if is_needed and try_to_load_from_cache(name, file) is None:
                    hf_hub_download(name, file)
            except EntryNotFoundError:
                continue
    except Exception as error:  # The hub client raises from three unrelated families.
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f'The embedding model "{name}" is not a folder and cannot be downloaded: {cause}'
        ) from error
    return folder
