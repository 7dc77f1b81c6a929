"""From the policy file's text and the environment to a Policy. Any mistake refuses the whole of it.

`msgspec.convert` names a wrong key or value, but does not offer the nearest right one, or say how to write it.
"""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import time, timedelta
from difflib import get_close_matches
from functools import partial
from typing import Any

from reconciler import RefloatError
from reconciler.argo import DoneBy
from reconciler.policy.policy import DEADLINE_KIND, BreakerLimits, Budgets, Clause, Policy, Receiver, Scope, Stance
from reconciler.rules import every_kind
from reconciler.utils import SelectorError, Term, parse_duration, parse_selector, shortened

# The memory that tomllib needs grows with the square of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")

Parsers = Mapping[str, Callable[[Any], Any]]
_MOST = 1_000_000


class PolicyError(RefloatError):
    pass


def _one_of(what: str, known: Collection[str], value: Any) -> str:
    if isinstance(value, str) and value in known:
        return value
    guess = get_close_matches(str(value).lower(), known, 1)
    step = f"did you mean {guess[0]!r}?" if guess else f"choose from {', '.join(known)}"
    raise ValueError(f"there is no {what} {shortened(str(value), 60)!r}; {step}")


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it must be text in quotes, and not empty")
    return value.strip()


def _names(value: Any) -> tuple[str, ...]:
    if value == []:
        raise ValueError("an empty list matches nothing; leave the key out to match everything")
    return tuple(map(_text, value if isinstance(value, list) else [value]))


def _number(least: int, most: int, value: Any) -> int:
    if not re.fullmatch(r"\d{1,7}", str(value), re.ASCII) or not least <= int(value) <= most:
        raise ValueError(f"{shortened(str(value), 60)} is not a whole number from {least} to {most:,}")
    return int(value)


def _duration(value: Any) -> timedelta:
    return parse_duration(shortened(str(value), 60))


def _limit(value: Any) -> timedelta:
    if not timedelta() < (limit := _duration(value)) <= timedelta(days=365):
        raise ValueError("it must be more than 0, and at most 365d")
    return limit


def _done_by(value: Any) -> DoneBy:
    return DoneBy.parse(f"{value:%H:%M}" if isinstance(value, time) else _text(value))


def _switch(value: Any) -> bool:
    return _one_of("setting", ("true", "false"), str(value).lower()) == "true"


def _stance(value: Any) -> Stance:
    return Stance(_one_of("action", [stance.value for stance in Stance], value))


def _kinds(value: Any) -> tuple[str, ...]:
    return tuple(_one_of("kind", every_kind(), name) for name in _names(value))


def _namespaces(value: Any) -> tuple[str, ...]:
    if wrong := [name for name in _names(value) if not re.fullmatch(r"[a-z0-9*?-]{1,63}", name)]:
        raise ValueError(f'{shortened(wrong[0], 70)!r} is not a namespace; write a list like ["payments", "team-*"]')
    return _names(value)


def _selector(value: Any) -> tuple[Term, ...]:
    return tuple(parse_selector(_text(value)))


_TOP: Parsers = {"default": _stance, "grace": _duration}
_SCOPE: Parsers = {"kinds": _kinds, "namespaces": _namespaces, "selector": _selector}
_RULE: Parsers = {
    **_SCOPE,
    "action": _stance,
    "grace": _duration,
    "remedies": _names,
    "attempts": partial(_number, 1, 3),
    "limit": _limit,
    "done_by": _done_by,
}
_ALERT: Parsers = {**_SCOPE, "name": _text, "url": _text, "url_env": _text}
_BRAKES: Parsers = {
    "per_pass": partial(_number, 0, _MOST),
    "per_hour": partial(_number, 0, _MOST),
    "attempts": partial(_number, 1, 3),
    "backoff": _duration,
}
_BREAKER: Parsers = {
    "enabled": _switch,
    "stuck": partial(_number, 0, _MOST),
    "percent": partial(_number, 0, 99),
    "window": _duration,
    "failures": partial(_number, 1, _MOST),
    "cool_down": _duration,
}
SECTIONS = {"policy": _TOP, "brakes": _BRAKES, "breaker": _BREAKER}  # whose keys REFLOAT_SECTION_KEY overrides


def parse_policy(text: str | None, source: str, environment: Mapping[str, str]) -> Policy:
    """`text` is None when there is no file."""
    with _blaming(source):
        if text and _DEEP_KEY.search(text):
            raise ValueError("it has a dotted key that is nested too deeply")
        document = {} if text is None else tomllib.loads(text)
        if text is not None and not document:
            raise ValueError('it sets nothing; delete it, or write at least default = "repair"')
        for key in document:
            _one_of("key", [*_TOP, "rule", "alert", "brakes", "breaker"], key)
        top = _values({key: document[key] for key in _TOP if key in document}, _TOP)
    sections = {"policy": top}
    for name in ("brakes", "breaker"):
        with _blaming(f"{source}, [{name}]"):
            sections[name] = _values(document.get(name, {}), SECTIONS[name])
    _override(sections, environment)
    clauses = tuple(_each(document, "rule", source, _clause))
    receivers = tuple(_each(document, "alert", source, partial(_receiver, environment)))
    with _blaming(source):
        if "default" not in top and any(clause.action is Stance.REPAIR and not clause.remedies for clause in clauses):
            raise ValueError('say what happens where no rule matches: put default = "report" or "repair" at the top')
        if len({receiver.name for receiver in receivers}) < len(receivers):
            raise ValueError("two alerts have the same name; give each its own")
    limits = Budgets(**sections["brakes"]), BreakerLimits(**sections["breaker"])
    return Policy(top.get("default", Stance.REPAIR), top.get("grace"), clauses, *limits, receivers)


def _override(sections: dict[str, dict[str, Any]], environment: Mapping[str, str]) -> None:
    known = {f"REFLOAT_{name}_{key}".upper(): (name, key) for name, keys in SECTIONS.items() for key in keys}
    prefixes = tuple(f"REFLOAT_{name}_".upper() for name in SECTIONS)
    for variable, value in environment.items():
        if variable.startswith(prefixes) and value.strip():
            with _blaming(variable):
                lowered = {variable_name.lower(): variable_name for variable_name in known}
                if variable not in known and (guess := get_close_matches(variable.lower(), lowered, 1)):
                    raise ValueError(f"there is no such setting; did you mean {lowered[guess[0]]}?")
                name, key = known[_one_of("setting", known, variable)]
                sections[name][key] = SECTIONS[name][key](value.strip())


def _each(document: dict[str, Any], name: str, source: str, build: Callable[[Any], Any]) -> Iterator[Any]:
    if not isinstance(tables := document.get(name, []), list):
        raise PolicyError(f"{source}: begin each {name} with [[{name}]], in double brackets.")
    for number, table in enumerate(tables, 1):
        with _blaming(f"{source}, {name} {number}"):
            built = build(table)
        yield built


def _values(table: Any, parsers: Parsers) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError("it must be a table of keys")
    values = {}
    for key, value in table.items():
        if key == "default" and key not in parsers:
            raise ValueError("default belongs at the top of the file, above any [section]")
        parse = parsers[_one_of("key", parsers, key)]
        try:
            values[key] = parse(value)
        except (ValueError, SelectorError) as error:
            raise ValueError(f"{key}: {error}") from None
    return values


def _scope(values: dict[str, Any]) -> Scope:
    return Scope(**{key: values.pop(key) for key in _SCOPE if key in values})


def _clause(table: Any) -> Clause:
    values = _values(table, _RULE)
    clause = Clause(_scope(values), **values)
    if not values:
        raise ValueError("it has neither an action nor a grace, a limit or done_by; give it one")
    if (clause.limit or clause.done_by) and DEADLINE_KIND not in (clause.scope.kinds or [DEADLINE_KIND]):
        raise ValueError("limit and done_by apply to runs, not to kinds; leave out kinds")
    if clause.remedies and (clause.action is not Stance.REPAIR or not clause.scope.kinds):
        raise ValueError('remedies needs action = "repair", and the kinds that they are for')
    if clause.attempts and clause.action is not Stance.REPAIR:
        raise ValueError('attempts needs action = "repair"')
    for remedy in clause.remedies:
        _one_of(
            "remedy", dict.fromkeys(name for kind in clause.scope.kinds for name in every_kind()[kind].remedies), remedy
        )
    return clause


def _receiver(environment: Mapping[str, str], table: Any) -> Receiver:
    values = _values(table, _ALERT)
    if not re.fullmatch(r"[\w.-]{1,64}", values.get("name", "")):
        raise ValueError('it needs a name of letters, digits and dashes, such as name = "on-call"')
    if ("url" in values) == ("url_env" in values):
        raise ValueError("it needs either url, or url_env with the name of a variable that holds it")
    if "url_env" in values and not re.fullmatch(r"\w+", values["url_env"]):
        raise ValueError("url_env must be the name of a variable; a URL goes in url")
    if not (url := values.get("url") or environment.get(values["url_env"], "").strip()):
        raise ValueError(f"the variable {values['url_env']} is not set; set it to the receiver's URL")
    return Receiver(values["name"], _scope(values), url)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise PolicyError(f"{place}: it is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise PolicyError(f"{place} is not valid TOML: {error}.") from None
    except ValueError as error:
        raise PolicyError(f"{place}: {error}" + ("" if str(error).endswith((".", "?")) else ".")) from None
