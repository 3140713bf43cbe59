"""The environment, as one typed record."""

import os
from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..engine.settings import EngineSettings, UserPath
from ..models.errors import BeamchatError
from .env_file import ENV_ENCODING, ENV_FILE, refuse_typos

CORRECTION = "correction"  # logged in place of a model's name
RESERVED_LABELS = ("auto", "ja", CORRECTION)


def no_token() -> str:
    return f"No DISCORD_TOKEN was found in the environment or in {ENV_FILE.absolute()}."


class Config(BaseSettings, EngineSettings):
    """Each field is the variable `BEAMCHAT_<NAME>`, from the environment or from `.env`; see `.env.example`."""

    model_config = SettingsConfigDict(
        env_prefix="BEAMCHAT_",
        env_file=ENV_FILE,
        env_file_encoding=ENV_ENCODING,
        env_ignore_empty=True,
        extra="ignore",  # a host bot's `.env` has variables of its own
    )

    token: SecretStr | None = Field(None, validation_alias="DISCORD_TOKEN")
    models: str = ""
    workers: PositiveInt | None = None
    data_dir: UserPath = Field(default_factory=lambda: platformdirs.user_data_path("beamchat", appauthor=False))
    db_key: SecretStr | None = None
    key_file: UserPath = Field(
        default_factory=lambda: platformdirs.user_config_path("beamchat", appauthor=False, roaming=True) / "db.key"
    )
    direct_messages: bool = False
    message_content: bool = False
    rate_limit: PositiveInt = 20
    ray_address: str | None = None
    metrics_port: int | None = Field(None, ge=1, le=65535)

    @classmethod
    def load(cls) -> Self:
        refuse_typos(
            [str(field.validation_alias or f"BEAMCHAT_{name.upper()}") for name, field in cls.model_fields.items()]
        )
        try:
            return cls()
        except ValidationError as error:
            problems = (f"BEAMCHAT_{str(problem['loc'][0]).upper()}: {problem['msg']}." for problem in error.errors())
            raise BeamchatError(" ".join(problems)) from None

    @property
    def database(self) -> Path:
        return self.data_dir / "beamchat.db"

    @property
    def engine(self) -> dict[str, Any]:
        return self.model_dump(include=set(EngineSettings.model_fields), exclude_unset=True)

    @property
    def offered_models(self) -> dict[str, str]:
        """What `/beam model:` accepts, and the model that each label means."""
        offered: dict[str, str] = {}
        listed = [*filter(None, map(str.strip, [*self.models.split(","), self.model]))]
        for name in (*listed, *(half for each in listed for half in self.halves(each))):
            label = model_label(name)
            taken = _location(offered.setdefault(label, name)) != _location(name)
            if taken or (label != name and label in RESERVED_LABELS):
                raise BeamchatError(f"The model {name} would show as {label!r}, which is taken. Rename its folder.")
        return offered


def _location(name: str) -> str:
    return os.path.realpath(os.path.expanduser(name))  # noqa: PTH111  (Path's raises for an unknown user)


def model_label(name: str) -> str:
    """A model's name in Discord, where the owner's paths have no business."""
    return name if name.startswith("hf:") else Path(name).name or name
