"""Say which step of a selection brought a skill or an agent, or kept it out."""

from collections.abc import Sequence

from promptkit.catalog.stages import is_workflow_stage
from promptkit.matching.explain import Explanation, explain_choice, quoted
from promptkit.matching.query import read_query
from promptkit.model import Agent, Asset, Skill, bare_name
from promptkit.options import Options
from promptkit.selection.commands import calls_in
from promptkit.selection.judge import Hearing
from promptkit.selection.rank import Match, Search
from promptkit.selection.scope import Subset
from promptkit.selection.select import Pick, Selection, with_needs
from promptkit.syntax.context import holds


def explain_skill(selection: Selection, skill: Skill) -> Explanation:
    """As things stand before the budget has its say."""
    scope, name = selection.scope, skill.name
    pick = next((each for each in selection.picks if each.skill.name == name), None)
    if pick and pick.reason not in ("matched", "fallback"):
        return _brought(selection, pick)
    if selection.commanded and scope.skills.may_select(name):
        called = " and ".join(f"/{each}" for each in selection.commanded)
        clause = f"the request calls {called}, so nothing is matched"
        return Explanation(name, False, "command", clause)
    said = explain_search(
        selection.search, skill, selection.matches, scope.options, selection.hearing
    )
    if pick and pick.reason == "fallback":
        details = f"Without the fallback, {said}", *said.details
        return Explanation(
            name, True, "fallback", "it is a fallback, and matching is unsure", details
        )
    is_called = any(call.skill is skill for call in calls_in(selection.query, scope.skills))
    if is_called and not skill.user_invocable:
        return said.with_details(f"It sets user-invocable to false, so /{name} is only a word.")
    return said


def explain_agent(selection: Selection, agent: Agent) -> Explanation:
    search, chosen, name = selection.agent_search, selection.agent, agent.name
    is_chosen = chosen is not None and chosen.name == name
    if search is None:
        other = f"the agent {chosen.name}" if chosen else "no agent"
        clause = "it was asked for by name" if is_chosen else f"the call asks for {other}"
        return Explanation(name, is_chosen, "name", clause)
    if is_chosen and not selection.agent_match:
        return Explanation(name, True, "conversation", "the conversation has it already")
    matches = [selection.agent_match] if selection.agent_match else []
    return explain_search(search, agent, matches, selection.scope.options, selection.hearing)


def explain_search(
    search: Search[Asset],
    asset: Asset,
    chosen: Sequence[Match[Asset]],
    options: Options,
    hearing: Hearing | None = None,
) -> Explanation:
    """`chosen` is what the steps of matching made of the search in the end."""
    if said := _kept_from_matching(search, asset, options):
        return said
    name, number = asset.name, search.subset.collection.numbers[asset.name]
    said = explain_choice(
        search.matcher, search.ranking, number, search.places, search.present_numbers
    )
    is_chosen, path = any(match.name == name for match in chosen), search.reached.get(number)
    ruling = hearing.rulings.get((search.kind, search.query)) if hearing else None
    if path and is_chosen:
        return Explanation(name, True, "path", f"the file {quoted(path)} is in its paths", (), path)
    if ruling and not path and (is_chosen or name not in ruling.verdict):
        return _judged(said, is_chosen, name in ruling.shortlist)
    if is_chosen:
        return said
    if path or ruling or said.is_selected or said.cause == "top-k":
        return _crowded_out(search, said, chosen)
    return said.with_details(*_unread(search.query))


def _kept_from_matching(
    search: Search[Asset], asset: Asset, options: Options
) -> Explanation | None:
    name, collection = asset.name, search.subset.collection
    if not holds(asset.when, options.context):
        needs = (f"{key} is {' or '.join(values)}" for key, values in asset.when.items())
        clause = f"it needs a context in which {' and '.join(needs)}"
        return Explanation(name, False, "when", clause)
    if name not in Subset(collection, options._replace(exclude=None)):
        return Explanation(name, False, "filter", "the kit's view does not have it")
    if not search.subset.may_select(name):
        return Explanation(name, False, "filter", "this call's filter does not allow it")
    if asset.disable_model_invocation:
        call = f"/{name}" if isinstance(asset, Skill) else "its name"
        clause = f"it sets disable-model-invocation, so only {call} brings it"
        return Explanation(name, False, "manual", clause)
    if is_workflow_stage(asset):
        clause = "its description says that only another agent, a skill or a workflow starts it"
        return Explanation(name, False, "manual", clause, ("Name it, or give it triggers.",))
    number, allowed = collection.numbers[name], search.ranking.allowed
    if asset.paths and number not in search.reached:
        clause = f"it waits for a file that matches {quoted(', '.join(asset.paths))}"
        return Explanation(name, False, "path", clause)
    if allowed is not None and not allowed[number]:
        clause = f"it has the same text as {bare_name(asset)}, which is matched in its place"
        return Explanation(name, False, "copy", clause)
    return None


def _brought(selection: Selection, pick: Pick) -> Explanation:
    name, picks = pick.skill.name, selection.picks
    if pick.reason == "explicit":
        calls = calls_in(selection.query, selection.scope.skills)
        typed = next(call.sign + call.word for call in calls if call.skill.name == name)
        return Explanation(name, True, "command", f"the request calls {typed}", part=typed)
    if pick.reason == "always":
        return Explanation(name, True, "always", "it is in every prompt")
    if pick.reason == "pinned" and selection.agent:
        return Explanation(name, True, "pin", f"the agent {selection.agent.name} pins it")
    # Prerequisites come first, so the nearest pick after it that needs it does so directly.
    after = (each.skill.name for each in picks[picks.index(pick) + 1 :])
    needer = next(each for each in after if name in with_needs(selection.scope, [each]))
    return Explanation(name, True, "prerequisite", f"it is a prerequisite of {needer}")


def _judged(matching: Explanation, is_chosen: bool, was_shown: bool) -> Explanation:
    if is_chosen:
        clause = "the judge chose it"
    elif was_shown:
        clause = "the judge passed it over"
    else:
        clause = "it ranks too low for the judge's shortlist"
    details = f"Without the judge, {matching}", *matching.details
    return Explanation(matching.name, is_chosen, "judge", clause, details)


def _crowded_out(
    search: Search[Asset], matching: Explanation, chosen: Sequence[Match[Asset]]
) -> Explanation:
    winners = ", ".join(match.name for match in chosen if match.name not in search.always)
    if search.kind == "agent" and winners:
        clause = f"it fits, but the one place for an agent went to {winners}"
        return Explanation(matching.name, False, "top-k", clause, matching.details)
    advice = f"The places went to {winners}. Raise top_k." if winners else "Raise top_k."
    clause = f"it fits, but top K is {search.top_k}"
    return Explanation(matching.name, False, "top-k", clause, (*matching.details, advice))


def _unread(query: str) -> tuple[str, ...]:
    """A declined clause, a paste or a host's text is the likeliest cause of a puzzling miss."""
    ask = read_query(query).ask
    return () if ask.split() == query.split() else (f"The request was read as {quoted(ask)}.",)
