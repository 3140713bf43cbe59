"""Embeds and buttons. Each button carries its state in its id, so it outlives a restart."""

import re
from collections.abc import Mapping
from typing import Any, Self

import discord
from discord import ui


class Control(ui.DynamicItem[ui.Item[Any]], template="(?!)"):
    """A button or menu whose id matches its class's template. `state` is that match."""

    @classmethod
    async def from_custom_id(cls, interaction: discord.Interaction, item: ui.Item[Any], match: re.Match[str]) -> Self:
        return cls(item)

    @classmethod
    def button(cls, custom_id: str, label: str, **look: Any) -> Self:
        return cls(ui.Button(custom_id=custom_id, label=label, **look))

    @classmethod
    def menu(cls, custom_id: str, placeholder: str, labels: Mapping[int, str]) -> Self:
        options = [discord.SelectOption(label=label[:100], value=str(value)) for value, label in labels.items()]
        return cls(ui.Select(custom_id=custom_id, placeholder=placeholder, options=options))

    @property
    def choice(self) -> str:
        assert isinstance(self.item, ui.Select)
        return self.item.values[0]

    @property
    def state(self) -> re.Match[str]:
        match = self.template.fullmatch(self.custom_id)
        assert match
        return match


def view_of(*controls: Control) -> ui.View:
    view = ui.View(timeout=None)
    for control in controls:
        view.add_item(control)
    view.stop()  # clicks reach the registered classes, so discord.py need not keep this view
    return view
