"""Downloads from Hugging Face, into its usual cache."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

from .errors import BeamchatError
from .folder import CONFIG
from .pretrained import SMALL_FILES, TOKENIZER, Pretrained
from .resources import require_disk, require_memory

log = logging.getLogger(__name__)


def downloaded(repository: str, revision: str | None) -> Pretrained | None:
    """The model, if all of it is here. This never uses the network."""
    with suppress(errors.HFValidationError):
        if isinstance(config := try_to_load_from_cache(repository, CONFIG, revision=revision), str):
            return None if (model := Pretrained(Path(config).parent)).missing else model
    return None


def download(repository: str, revision: str | None) -> Pretrained:
    """The weights come last, so that a model that cannot run here costs no large download."""

    def fetch(names: Iterable[str]) -> None:
        for name in names:
            try:
                hf_hub_download(repository, name, revision=model.path.name)  # the commit that the first file was of
            except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
                cause = _cause(error)  # a mirror may say no more than 404 of a file that is not there
                if not isinstance(cause, errors.HfHubHTTPError) or cause.response.status_code != HTTPStatus.NOT_FOUND:
                    raise

    try:
        model = Pretrained(Path(hf_hub_download(repository, CONFIG, revision=revision)).parent)
        require_memory(model.shape.parameters)
        require_disk(Path(constants.HF_HUB_CACHE), 2 * model.shape.parameters)
        log.info("Downloading %s. This happens once.", repository)
        fetch(SMALL_FILES)
        if (model.path / TOKENIZER).exists():
            model.check()
            fetch(path.name for path in model.weight_files)
    except BeamchatError:
        raise
    except Exception as error:  # the HTTP library's own errors come through too
        raise BeamchatError(f"Cannot download {repository}: {_explain(error)}") from error
    if model.missing:
        raise BeamchatError(f"{repository} has no {model.missing}. beamchat needs {TOKENIZER}, and safetensors only.")
    return model


def _cause(error: Exception) -> BaseException | None:
    return error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error


def _explain(error: Exception) -> str:
    match cause := _cause(error):
        case errors.GatedRepoError():
            return "it is gated. Accept its terms on Hugging Face, and set HF_TOKEN."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return "there is no such repository. If it is private, set HF_TOKEN."
        case errors.RevisionNotFoundError():
            return "it has no such revision."
        case errors.EntryNotFoundError():
            return f"it has no {CONFIG}."
        case errors.HfHubHTTPError():
            return f"Hugging Face answered with status {cause.response.status_code}."
        case OSError(strerror=str(reason)) if cause is error:
            return f"{reason}, in {constants.HF_HUB_CACHE}. HF_HOME moves that folder."
    return "Hugging Face cannot be reached. Check the network, or give the path of a copy."
