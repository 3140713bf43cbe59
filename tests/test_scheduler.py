"""How a worker keeps its models: backing off after a failure, and dropping those that are idle."""

import gc
import time
import weakref
from types import SimpleNamespace

import pytest

from beamchat.engine import BeamchatError, Request, scheduler
from beamchat.engine.scheduler import IDLE_SECONDS, Scheduler
from beamchat.engine.settings import EngineSettings


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def models(tiny_model, cache_dir):
    return Scheduler(EngineSettings(model=str(tiny_model), cache_dir=cache_dir), wake=lambda: None)


def test_a_failed_download_is_tried_again_later_each_time_up_to_a_limit(models, clock, monkeypatch):
    def offline(name, before_fetching):
        before_fetching()
        raise BeamchatError("Hugging Face cannot be reached.")

    monkeypatch.setattr(scheduler, "find_model", offline)
    slot = models.slot("hf:some/model")
    for pause in (30, 60, 120, 240, 480, 960, 1800, 1800):
        assert "cannot be reached" in str(slot.loaded.exception())
        clock.now += pause - 1
        models.drop_idle()
        assert models.slot("hf:some/model") is slot and models.preparing == []
        clock.now += 2
        slot, failed = models.slot("hf:some/model"), slot
        assert slot is not failed
    slot.loaded.exception()


def test_an_idle_model_is_freed_but_not_a_busy_one_or_the_default(models, clock, tiny_model, tiny_pretrained):
    default, other = (weakref.ref(models.slot(str(name)).loaded.result()) for name in (tiny_model, tiny_pretrained))

    def kept_after(seconds):
        clock.now += seconds
        models.drop_idle()
        return str(tiny_pretrained) in models._slots

    models.add("key", Request.of("Good morning", {"model": str(tiny_pretrained), "max_length": 2}))
    while models.busy:
        assert kept_after(2 * IDLE_SECONDS)
        models.step()
    assert kept_after(IDLE_SECONDS - 1) and not kept_after(2)
    gc.collect()
    assert default() and not other()
    assert models.slot(str(tiny_pretrained)).loaded.result()
