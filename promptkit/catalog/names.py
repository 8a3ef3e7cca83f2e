"""Decide which of several skills or agents gets a name, and what becomes of the others."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

from attrs import evolve

from promptkit._base.layouts import LIVE, SET_ASIDE
from promptkit.errors import Diagnostic, Severity, short_path
from promptkit.model import Agent, Asset, Skill, full_name
from promptkit.sources.walk import Found


class Claim(NamedTuple, Generic[Asset]):
    asset: Asset
    # A digest of its text, and the line that has its name.
    content: str
    line: int
    found: Found | None

    @property
    def rank(self) -> int:
        return self.found.rank if self.found else LIVE


def settle_names(
    claims: Sequence[Claim[Asset]], label: str
) -> tuple[dict[int, Asset], list[Diagnostic]]:
    """The assets that load, by their claims' numbers. A plugin's may have become "plugin:name"."""
    owners: dict[str, Claim[Asset]] = {}
    winners: dict[int, Asset] = {}
    diagnostics = []
    for number, claim in sorted(enumerate(claims), key=lambda pair: pair[1].rank):
        asset: Asset = claim.asset
        full = full_name(asset)
        owner = owners.get(asset.name)
        if owner and (full in owners or claim.rank == SET_ASIDE):
            diagnostics.append(_shadowed(claim, owners.get(full, owner), label))
            continue
        if owner:
            asset = evolve(asset, name=full)
            # Whoever puts their own before a plugin's means to replace it.
            if not owner.asset.plugin and claim.found and claim.found.plugin_root:
                asset = evolve(asset, disable_model_invocation=True)
                diagnostics.append(_shadowed(claim, owner, label, full))
        winners[number] = asset
        owners[asset.name] = claim
        owners.setdefault(full, claim)
    return _linked(dict(sorted(winners.items()))), diagnostics


def _linked(winners: dict[int, Asset]) -> dict[int, Asset]:
    """Prerequisites by the names that they have got. A plugin's skill means its own plugin's."""
    names = {full_name(asset): asset.name for asset in winners.values() if asset.plugin}
    if not names:
        return winners
    names |= {asset.name: asset.name for asset in winners.values()}
    return {number: _with_needs(asset, names) for number, asset in winners.items()}


def _with_needs(asset: Any, names: dict[str, str]) -> Any:
    if isinstance(asset, Agent) or not asset.prerequisites:
        return asset
    needs = (names.get(f"{asset.plugin}:{n}") or names.get(n, n) for n in asset.prerequisites)
    return evolve(asset, prerequisites=tuple(needs))


def _shadowed(loser: Claim[Asset], winner: Claim[Asset], label: str, full: str = "") -> Diagnostic:
    asset: Skill | Agent = loser.asset
    place = (
        short_path(winner.asset.path) if winner.asset.path else "a definition that was passed in"
    )
    severity: Severity = "warning"
    fix = f'Only the name "{full}" reaches it.' if full else "Rename one of them to use both."
    if loser.content and loser.content == winner.content:
        severity, fix = "info", "The two files are the same."
    elif loser.rank == SET_ASIDE != winner.rank:
        severity, fix = "info", "Its folder marks it as a copy or a sample."
    message = f'the {label} "{asset.name}" is shadowed by {place}. {fix}'
    return Diagnostic("shadowed", severity, asset.path, loser.line, message)
