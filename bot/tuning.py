"""The search options of a place: a thread's own, then its channel's, then the server's, then the model's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..engine import Options
from ..engine.options import OptionError
from ..models.folder import ModelFolder, canonical_name
from .config import Config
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
        return {name: setting.value for name, setting in (await self._inherited(place)).items()}

    async def describe(self, place: Place) -> dict[str, Setting]:
        """Every option's value in effect, and where it comes from."""
        inherited = await self._inherited(place)
        options = Options.parse({name: setting.value for name, setting in inherited.items()})
        model = canonical_name(options.model or self._config.model)
        settled = options.settled(model, ModelFolder.named(model).config)
        return {name: Setting(value, inherited[name].source if name in inherited else None) for name, value in settled}

    async def change(self, place: Place, changes: Mapping[str, Any]) -> None:
        """Check and store `changes`, in which `None` unsets an option and a model goes by its label."""
        merged = (await self._preferences.options(place))[place.channel_id] | dict(changes)
        checked = Options.parse({name: value for name, value in merged.items() if value is not None})
        if changes.get("model") not in (None, *self._config.offered_models):
            raise OptionError("model", f"model must be one of {', '.join(self._config.offered_models)}.")
        stored = {name: None if value is None else getattr(checked, name) for name, value in changes.items()}
        await self._preferences.change_options(place, stored)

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
