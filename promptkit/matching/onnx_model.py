"""A sentence embedding model from the Hugging Face hub or a folder, run by ONNX Runtime."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from promptkit.errors import ConfigError, needs_extra

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"


class OnnxModel:
    def __init__(self, model: str | Path) -> None:
        with needs_extra("semantic"):
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

        is_folder = isinstance(model, Path) or Path(model).expanduser().is_dir()
        folder = Path(model).expanduser() if is_folder else _download(str(model))
        graph = _graph(folder)
        if graph is None:
            raise ConfigError(
                f'The embedding model "{model}" needs {_TOKENIZER} and {" or ".join(_GRAPHS)}.'
            )
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER)).compile()
            self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain Exception subclasses.
            raise ConfigError(f'The embedding model "{model}" cannot be loaded: {error}') from error
        self._truncation = Truncation(_MAX_TOKENS)
        self._inputs = [node.name for node in self._session.get_inputs()]
        pooling = (
            json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        )
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))
        files = [(path.resolve(), path.stat()) for path in (graph, folder / _TOKENIZER)]
        stamps = [(str(path), status.st_size, status.st_mtime_ns) for path, status in files]
        self.cache_key = repr((stamps, self._first_token_only))

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Batches gain nothing on a CPU, and their padding would make vectors depend on neighbours.
        return np.array([self._embed(text) for text in texts], dtype=np.float32)

    def _embed(self, text: str) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([encoded.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        states = self._session.run(
            None, {name: feed.get(name, np.zeros_like(ids)) for name in self._inputs}
        )[0][0]
        if states.ndim > 1:
            states = states[0] if self._first_token_only else states.mean(axis=0)
        return np.asarray(states, dtype=np.float32)


def _graph(folder: Path) -> Path | None:
    graphs = [folder / name for name in _GRAPHS if (folder / name).is_file()]
    return graphs[0] if graphs and (folder / _TOKENIZER).is_file() else None


def _download(name: str) -> Path:
    with needs_extra("semantic"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError

    try:
        # A model that is already here starts with no network call.
        known = try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(known, str) and _graph(Path(known).parent):
            return Path(known).parent
        folder = Path(hf_hub_download(name, _TOKENIZER)).parent
        for file in (_POOLING, *_GRAPHS):
            try:
                if not _graph(folder):
                    hf_hub_download(name, file)
            except EntryNotFoundError:
                continue
    except Exception as error:  # The hub client raises from three unrelated families.
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f'The embedding model "{name}" is not a folder and cannot be downloaded: {cause}'
        ) from error
    return folder
