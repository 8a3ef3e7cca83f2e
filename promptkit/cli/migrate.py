"""`promptkit migrate`."""

from promptkit.cli.flags import SOURCES, STORE, Flags, command_with
from promptkit.cli.loading import kit_arguments
from promptkit.cli.terminal import say
from promptkit.conversation.redis_store import RedisStore
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of


@command_with("migrate", STORE, SOURCES)
def migrate_command(flags: Flags) -> None:
    """Adopt every record in a store that has no namespace. Only for a store that one app used."""
    records = engine_of(Kit.load(**kit_arguments(flags, reload=False))).store
    if not isinstance(records, RedisStore):
        raise ConfigError("Name the Redis with --store, or with store in pyproject.toml.")
    say(f"Records adopted: {records.adopt_all():,}.")
