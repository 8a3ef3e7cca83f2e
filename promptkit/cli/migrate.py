"""`promptkit migrate`."""

import click

from promptkit.cli.options import MATCHING_FLAGS, KitFlags, kit_options
from promptkit.cli.terminal import say
from promptkit.conversation.redis_store import RedisStore
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of


@click.command("migrate")
@click.option("--store", metavar="URL", help="The Redis that holds the conversations' records.")
@click.option("--namespace", metavar="NAME", help="The app's namespace.")
@kit_options(without=MATCHING_FLAGS)
def migrate_command(flags: KitFlags, store: str | None, namespace: str | None) -> None:
    """Adopt every record in a store that has no namespace. Only for a store that one app used."""
    named = {key: value for key, value in (("store", store), ("namespace", namespace)) if value}
    arguments = flags.arguments(starter=False)
    arguments.update(named, reload=False)
    if not isinstance(records := engine_of(Kit.load(**arguments)).store, RedisStore):
        raise ConfigError("Name the Redis with --store, or with store in pyproject.toml.")
    say(f"Records adopted: {records.adopt_all():,}.")
