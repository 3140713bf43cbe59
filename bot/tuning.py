"""The search options of a place: a thread's own, then its channel's, then the server's, then the model's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..engine import Options
from ..engine.options import Meaningless, OptionError, given
from ..models.catalog import Model, outline
from .config import Config, model_label
from .store import Place
from .store.preferences import Preferences


class Setting(NamedTuple):
    value: Any
    source: int | None  # the channel id that set it, WHOLE_SERVER, or None for a default


class Tuning:
    def __init__(self, config: Config, preferences: Preferences) -> None:
        self._config, self._preferences = config, preferences

    async def options(self, place: Place) -> dict[str, Any]:
        """The options that someone has set, as the engine takes them."""
        options = {name: setting.value for name, setting in (await self._inherited(place)).items()}
        if "persona" in options or "coverage" in options:  # they may have been set for another model
            used = [Options.parse(options).meant_for(model) for model in self._models(options.get("model")).values()]
            options = {name: value for name, value in options.items() if any(getattr(o, name) == value for o in used)}
        return options

    async def describe(self, place: Place) -> dict[str, Setting]:
        """Every option's value in effect, and where it comes from. Where the halves of `auto` differ, both show."""
        inherited = await self._inherited(place)
        options = Options.parse({name: setting.value for name, setting in inherited.items()})
        label = model_label(options.model or self._config.model)
        halves = [options.meant_for(model).settled(label, model) for model in self._models(options.model).values()]
        described = {}
        for name in Options.model_fields:
            values = [value for value in dict.fromkeys(getattr(half, name) for half in halves) if value is not None]
            value = " / ".join(map(str, values)) if len(values) > 1 else next(iter(values), None)
            described[name] = Setting(value, inherited[name].source if name in inherited and values else None)
        return described

    async def change(self, place: Place, changes: Mapping[str, Any]) -> None:
        """Check and store `changes`, in which `None` unsets an option and a model goes by its label."""
        merged = (await self._preferences.options(place))[place.channel_id] | dict(changes)
        checked = Options.parse({name: value for name, value in merged.items() if value is not None})
        if changes.get("model") not in (None, *self._config.offered_models):
            raise OptionError("model", f"model must be one of {', '.join(self._config.offered_models)}.")
        stored = {name: None if value is None else getattr(checked, name) for name, value in changes.items()}
        model = self._config.offered_models.get(changes.get("model") or "") or (await self.options(place)).get("model")
        self._require_meaning(Options.parse(given(stored)), model)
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

    async def _inherited(self, place: Place) -> dict[str, Setting]:
        found: dict[str, Setting] = {}
        for scope, options in (await self._preferences.options(place)).items():
            for name, value in options.items():
                if name == "model":
                    value = self._config.offered_models.get(value)  # the owner may have withdrawn it
                if value is not None and name not in found and not _conflicts(name, value, found):
                    found[name] = Setting(value, scope)
        return found


def _conflicts(name: str, value: Any, nearer: Mapping[str, Setting]) -> bool:
    if name == "min_length" and "max_length" in nearer:
        return bool(value > nearer["max_length"].value)
    return name == "max_length" and "min_length" in nearer and bool(value < nearer["min_length"].value)
