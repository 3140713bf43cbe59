"""The search options of a place: a thread's own, then its channel's, then the server's, then the model's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..engine import BeamchatError, Options
from ..engine.options import UNUSED, Meaningless, OptionError, given
from ..models.catalog import Model, outline
from .config import Config, model_label
from .store import Place
from .store.preferences import Preferences

RESETS = {name: [name] for name in Options.model_fields} | {"all": list(Options.model_fields)}


class Setting(NamedTuple):
    value: Any
    source: int | None  # the channel id that set it, WHOLE_SERVER, or None for a default


class Tuning:
    def __init__(self, config: Config, preferences: Preferences) -> None:
        self._config, self._preferences = config, preferences

    async def options(self, place: Place) -> dict[str, Any]:
        """The options that someone has set, as the engine takes them."""
        return _values(await self._in_effect(place))

    async def describe(self, place: Place) -> dict[str, Setting]:
        """Every option's value in effect, and where it comes from. Where the halves of `auto` differ, both show."""
        settings = await self._in_effect(place)
        options = Options.parse(_values(settings))
        label = model_label(options.model or self._config.model)
        halves = [options.meant_for(model).settled(label, model) for model in self._models(options.model).values()]
        described = {}
        for name in Options.model_fields:
            values = [value for value in dict.fromkeys(getattr(half, name) for half in halves) if value is not None]
            value = " / ".join(map(str, values)) if len(values) > 1 else next(iter(values), None)
            described[name] = Setting(value, settings[name].source if name in settings else None)
        return described

    async def change(self, place: Place, changes: Mapping[str, Any]) -> None:
        """Check and store `changes`, in which `None` unsets an option and a model goes by its label."""
        scopes = await self._preferences.options(place)
        scopes[place.channel_id] |= changes
        checked = Options.parse(given(scopes[place.channel_id]))
        if changes.get("model") not in (None, *self._config.offered_models):
            raise OptionError("model", f"model must be one of {', '.join(self._config.offered_models)}.")
        stored = {name: None if value is None else getattr(checked, name) for name, value in changes.items()}
        self._require_meaning(Options.parse(given(stored)), _values(self._inherited(scopes)).get("model"))
        await self._preferences.change_options(place, stored)

    def _require_meaning(self, options: Options, model: str | None) -> None:
        """Under `auto`, one half that has a use for each option is enough."""
        refusals = []
        for name, half in (halves := self._models(model)).items():
            try:
                options.require_meaning(model_label(name), half)
            except Meaningless as refusal:
                refusals.append(refusal)
        if len(refusals) == len(halves) and len({refusal.name for refusal in refusals}) == 1:
            raise refusals[0]

    def _models(self, name: str | None) -> dict[str, Model]:
        return {half: outline(half) for half in self._config.halves(name)}

    async def _in_effect(self, place: Place) -> dict[str, Setting]:
        found = self._inherited(await self._preferences.options(place))
        if any(name in found for name, _ in UNUSED.values()):  # they may have been set for another model
            options = Options.parse(_values(found))
            used = [options.meant_for(model) for model in self._models(options.model).values()]
            found = {name: each for name, each in found.items() if any(getattr(o, name) == each.value for o in used)}
        return found

    def _inherited(self, scopes: Mapping[int, Mapping[str, Any]]) -> dict[str, Setting]:
        found: dict[str, Setting] = {}
        for scope, options in scopes.items():
            for name, value in options.items():
                if name == "model":
                    value = self._config.offered_models.get(value)  # the owner may have withdrawn it
                if value is not None and name not in found and not _conflicts(name, value, found):
                    found[name] = Setting(value, scope)
        return found


def with_reset(changes: Mapping[str, Any], reset: str | None) -> dict[str, Any]:
    """`changes`, after unsetting the option that `reset` names, or all."""
    if reset is not None and reset not in RESETS:
        raise BeamchatError(f"reset must be one of {', '.join(RESETS)}.")
    return {**dict.fromkeys(RESETS[reset] if reset else []), **changes}


def _values(settings: Mapping[str, Setting]) -> dict[str, Any]:
    return {name: setting.value for name, setting in settings.items()}


def _conflicts(name: str, value: Any, nearer: Mapping[str, Setting]) -> bool:
    if name == "min_length" and "max_length" in nearer:
        return bool(value > nearer["max_length"].value)
    return name == "max_length" and "min_length" in nearer and bool(value < nearer["min_length"].value)
