"""Say which step of a selection brought a skill or an agent, or kept it out."""

from collections.abc import Sequence

from attrs import evolve

from promptkit.assets.conditions import holds
from promptkit.assets.model import Agent, Asset, Skill, bare_name
from promptkit.catalog.calls import calls_in
from promptkit.catalog.judge import Ruling
from promptkit.catalog.library import Match, Question, explain_matching, is_matchable, masks_of
from promptkit.catalog.selection import Decision, Pick
from promptkit.matching.explain import Explanation, quoted
from promptkit.matching.query import read_query


def explain_skill(decision: Decision, skill: Skill) -> Explanation:
    """As things stand before the budget has its say."""
    question, choice, name = decision.question, decision.choice, skill.name
    pick = next((each for each in choice.picks if each.skill.name == name), None)
    if pick and pick.reason != "matched":
        return _brought(decision, pick)
    if name not in question.library:
        return _hidden(decision, skill)
    if said := _filtered(question, name):
        return said
    if decision.commanded:
        called = " and ".join(f"/{each}" for each in decision.commanded)
        clause = f"the request calls {called}, so nothing is matched"
        return Explanation(name, False, "command", clause)
    said = explain_question(question, skill, choice.matches, _ruling(decision, question))
    is_called = any(call.skill is skill for call in calls_in(question.query, question.library))
    if is_called and not skill.user_invocable:
        return said.with_details(f"It sets user-invocable to false, so /{name} is only a word.")
    return said


def explain_agent(decision: Decision, agent: Agent) -> Explanation:
    question, choice, name = decision.agent_question, decision.choice, agent.name
    is_chosen = choice.agent is not None and choice.agent.name == name
    if question is None:
        other = f"the agent {choice.agent.name}" if choice.agent else "no agent"
        clause = "it was asked for by name" if is_chosen else f"the call asks for {other}"
        return Explanation(name, is_chosen, "name", clause)
    if is_chosen and not choice.agent_match:
        return Explanation(name, True, "conversation", "the conversation has it already")
    if name not in question.library:
        return _hidden(decision, agent)
    matches = [choice.agent_match] if choice.agent_match else []
    return explain_question(question, agent, matches, _ruling(decision, question))


def explain_question(
    question: Question[Asset],
    asset: Asset,
    chosen: Sequence[Match[Asset]],
    ruling: Ruling | None = None,
) -> Explanation:
    """`chosen` is what the steps made of the question in the end."""
    name, masks = asset.name, masks_of(question.library)
    if name not in question.library:
        return _unmet(asset)
    if said := _filtered(question, name):
        return said
    if not is_matchable(asset):
        call = f"/{name}" if isinstance(asset, Skill) else "its name"
        clause = f"it sets disable-model-invocation, so only {call} brings it"
        return Explanation(name, False, "manual", clause)
    path = masks.reached(question.paths).get(masks.numbers[name])
    if asset.paths and not path:
        clause = f"it waits for a file that matches {quoted(', '.join(asset.paths))}"
        return Explanation(name, False, "path", clause)
    if not (said := explain_matching(question, name)):
        clause = f"it has the same text as {bare_name(asset)}, which is matched in its place"
        return Explanation(name, False, "copy", clause)
    is_chosen = any(match.name == name for match in chosen)
    if path and is_chosen:
        return Explanation(name, True, "path", f"the file {quoted(path)} is in its paths", (), path)
    if ruling and not path and (is_chosen or name not in ruling.verdict):
        return _judged(said, is_chosen, name in ruling.shortlist)
    if is_chosen:
        return said
    if path or ruling or said.is_selected or said.cause == "top-k":
        return _crowded_out(question, said, chosen)
    if question.kind == "agent" and chosen and said.cause == "runner-up":
        return evolve(said, clause=f"the agent {chosen[0].name} fits better")
    return said.with_details(*_unread(question.query))


def _brought(decision: Decision, pick: Pick) -> Explanation:
    name, choice = pick.skill.name, decision.choice
    if pick.reason == "explicit":
        calls = calls_in(decision.question.query, decision.question.library)
        typed = next(call.sign + call.word for call in calls if call.skill.name == name)
        return Explanation(name, True, "command", f"the request calls {typed}", part=typed)
    if pick.reason == "always":
        return Explanation(name, True, "always", "it is in every prompt")
    if pick.reason == "pinned" and choice.agent:
        return Explanation(name, True, "pin", f"the agent {choice.agent.name} pins it")
    # Prerequisites come first, so the nearest pick after it that needs it does so directly.
    after = (each.skill.name for each in choice.picks[choice.picks.index(pick) + 1 :])
    needer = next(each for each in after if name in decision.selector.with_needs([each]))
    return Explanation(name, True, "prerequisite", f"it is a prerequisite of {needer}")


def _hidden(decision: Decision, asset: Skill | Agent) -> Explanation:
    if holds(asset.when, decision.selector.rules.context):
        return Explanation(asset.name, False, "filter", "the kit's view does not have it")
    return _unmet(asset)


def _unmet(asset: Skill | Agent) -> Explanation:
    needs = " and ".join(f"{key} is {' or '.join(values)}" for key, values in asset.when.items())
    return Explanation(asset.name, False, "when", f"it needs a context in which {needs}")


def _filtered(question: Question[Asset], name: str) -> Explanation | None:
    if name in question.exclude or (question.only is not None and name not in question.only):
        return Explanation(name, False, "filter", "this call's filter does not allow it")
    return None


def _ruling(decision: Decision, question: Question[Asset]) -> Ruling | None:
    judge = decision.selector.judge
    return judge.rulings.get((question.kind, question.query)) if judge else None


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
    question: Question[Asset], matching: Explanation, chosen: Sequence[Match[Asset]]
) -> Explanation:
    winners = ", ".join(match.name for match in chosen if match.name not in question.given)
    if question.kind == "agent" and winners:
        clause = f"it fits, but the one place for an agent went to {winners}"
        return Explanation(matching.name, False, "top-k", clause, matching.details)
    advice = f"The places went to {winners}. Raise top_k." if winners else "Raise top_k."
    clause = f"it fits, but top K is {question.top_k}"
    return Explanation(matching.name, False, "top-k", clause, (*matching.details, advice))


def _unread(query: str) -> tuple[str, ...]:
    """A declined clause, a paste or a host's text is the likeliest cause of a puzzling miss."""
    ask = read_query(query).ask
    return () if ask.split() == query.split() else (f"The request was read as {quoted(ask)}.",)
