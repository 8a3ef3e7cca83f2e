"""The parts of a kit that all of its requests share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from promptkit._base.disk_cache import DiskCache, default_folder
from promptkit.catalog.builder import Builder
from promptkit.catalog.loader import Loader
from promptkit.catalog.reload import LiveCatalog
from promptkit.catalog.snapshot import Catalog
from promptkit.conversation.keys import derived_namespace
from promptkit.conversation.stores import MemoryStore, Store
from promptkit.errors import ConfigError
from promptkit.matching.matcher import Tuning
from promptkit.matching.semantic import Embedder
from promptkit.model import AGENT, SKILL
from promptkit.options import Options
from promptkit.rendering.budget import Renderer, estimate_tokens
from promptkit.rendering.layout import Template
from promptkit.selection.judge import Hearing, is_judging
from promptkit.settings import Settings
from promptkit.sources.base import Definition, Source, existing_path
from promptkit.sources.resolve import AgentSources, SkillSources, resolve_sources
from promptkit.usage.record import Observers

if TYPE_CHECKING:
    from promptkit.catalog.learning import Learner


class Engine(NamedTuple):
    """A view's engine differs from its kit's only in `options`."""

    settings: Settings
    # The settings' options, within the kit's view.
    options: Options
    live: LiveCatalog
    renderer: Renderer
    store: Store
    observers: Observers
    # If set, it is used in place of the live catalog.
    snapshot: Catalog | None = None

    @property
    def catalog(self) -> Catalog:
        """All that is loaded, whatever the view."""
        return self.snapshot or self.live.current

    @property
    def may_block(self) -> bool:
        """Whether a request runs the app's code, a model or I/O, which an event loop must not."""
        settings = self.settings
        has_own_counter = settings.count_tokens is not estimate_tokens
        waits = settings.semantic or settings.observers or settings.store or settings.judge
        return bool(waits) or has_own_counter

    def __deepcopy__(self, memo: object) -> "Engine":
        # A copy of an adapter or of the skill tools goes on with the same files and conversations.
        return self

    def new_hearing(self) -> Hearing | None:
        settings = self.settings
        if not settings.judge or is_judging.get():
            return None
        return Hearing(settings.judge, settings.judge_always, settings.judge_timeout)

    def trial(self, catalog: Catalog | None = None, with_judge: bool = True) -> "Engine":
        """A copy that stays on one snapshot, and that knows no earlier conversation."""
        settings = self.settings if with_judge else self.settings._replace(judge=None)
        snapshot = catalog or self.catalog
        return self._replace(settings=settings, snapshot=snapshot, store=MemoryStore())


def start_engine(
    skills: SkillSources, agents: AgentSources, settings: Settings, is_hook: bool = False
) -> Engine:
    skill_loader = Loader(SKILL, resolve_sources(SKILL, skills, settings.allow_sources))
    agent_loader = Loader(AGENT, resolve_sources(AGENT, agents, settings.allow_sources))
    renderer = Renderer(Template(settings.template), settings.count_tokens)
    store = _store(settings, [*skill_loader.sources, *agent_loader.sources])
    cache = _disk_cache(settings, is_brief=is_hook)
    # The hook's host reads a skill's files after the hook has ended, whatever `cache` says.
    copies = default_folder() if is_hook else None
    embedder = _embedder(settings, cache)
    tuning = Tuning(settings.eagerness, settings.trigger_weight, settings.tag_weight)
    live = LiveCatalog(
        Builder(skill_loader, tuning, settings.top_k, cache, embedder, copies),
        Builder(agent_loader, tuning._replace(is_of_agents=True), 1, cache, embedder),
        watch=settings.reload,
        poll_interval=settings.poll_interval,
        learner=_learner(settings, cache, embedder) if settings.learn_from else None,
    )
    return Engine(settings, settings.options, live, renderer, store, Observers(settings.observers))


def default_embedder(settings: Settings) -> Embedder | None:
    """What `semantic=True` would give a kit with these settings."""
    return _embedder(settings._replace(semantic=True), _disk_cache(settings))


def _disk_cache(settings: Settings, is_brief: bool = False) -> DiskCache | None:
    if not settings.cache:
        return None
    folder = default_folder() if settings.cache is True else Path(settings.cache).expanduser()
    return DiskCache(folder, is_brief)


def _embedder(settings: Settings, cache: DiskCache | None) -> Embedder | None:
    model = settings.semantic
    if not model:
        return None
    from promptkit.matching.onnx_model import load_model

    function = model if callable(model) else load_model(model, cache.folder if cache else None)
    return Embedder(function, cache, settings.progress)


def _learner(settings: Settings, cache: DiskCache | None, embedder: Embedder | None) -> "Learner":
    from promptkit.catalog.learning import Learner

    paths = [existing_path(path, "learn_from") for path in settings.learn_from]
    key = repr((settings.trigger_weight, settings.tag_weight, embedder and embedder.key))
    # A function with no key could give other vectors at the next start.
    cache = None if embedder and not embedder.key else cache
    return Learner(paths, settings.options.kit_always, cache, key, settings.progress)


def _store(settings: Settings, sources: Sequence[Source]) -> Store:
    if not settings.store:
        return MemoryStore()
    from promptkit.conversation.redis_store import RedisStore

    defined = [each.asset for each in sources if isinstance(each, Definition)]
    if not settings.namespace and len(defined) < len(sources):
        # A path tells neither two apps apart, nor that two deploys are the same app.
        raise ConfigError(
            "A store needs a namespace, which keeps this app's conversations apart from others' "
            'and finds them again after a deploy. Set namespace="my-app", or pass --namespace.'
        )
    namespace = settings.namespace or derived_namespace(defined)
    return RedisStore(settings.store, settings.store_expiry, namespace)
