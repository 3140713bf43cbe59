"""Downloads from Hugging Face, into its usual cache."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, snapshot_download

from .errors import BeamchatError
from .pretrained import CONFIG, SMALL_FILES, Pretrained
from .resources import require_disk, require_memory

log = logging.getLogger(__name__)

FILES = [*SMALL_FILES, "model.safetensors", "model-*.safetensors"]


def downloaded(repository: str, revision: str | None) -> Pretrained | None:
    """The model, if all of it is here. This never uses the network."""
    with suppress(errors.LocalEntryNotFoundError, errors.HFValidationError):
        found = snapshot_download(repository, revision=revision, allow_patterns=FILES, local_files_only=True)
        return None if (model := Pretrained(Path(found))).missing else model
    return None


def download(repository: str, revision: str | None) -> Pretrained:
    """The configuration comes first, so that a model that cannot run here costs no large download."""
    try:
        model = Pretrained(Path(hf_hub_download(repository, CONFIG, revision=revision)).parent)
        require_memory(model.shape.parameters)
        require_disk(Path(constants.HF_HUB_CACHE), 2 * model.shape.parameters)
        log.info("Downloading %s. This happens once.", repository)
        model = Pretrained(Path(snapshot_download(repository, revision=revision, allow_patterns=FILES)))
    except BeamchatError:
        raise
    except Exception as error:  # the HTTP library's own errors come through too
        raise BeamchatError(f"Cannot download {repository}: {_explain(error)}") from error
    if model.missing:
        raise BeamchatError(f"{repository} has no {model.missing}. beamchat reads weights from safetensors only.")
    return model


def _explain(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    match cause:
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
