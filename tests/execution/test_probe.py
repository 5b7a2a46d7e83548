"""The figures that a device's first use measures."""

from dataclasses import fields

import pytest

from tflgpu.api.pipeline import compiler_for
from tflgpu.lowering.selection.speed import Speed
from tflgpu.runtime.drivers import probe
from tflgpu.runtime.drivers.devices import select_device


def test_the_figures_are_options_and_are_measured_once(empty_cache, monkeypatch):
    device = select_device()
    described = (device.identity, device.address, device.features["half"], 2)
    figures = probe.figures_of(*described)
    lacking = {"subgroup_size"} if device.features["half"] else {"subgroup_size", "half_gflops"}
    assert figures.keys() == {field.name for field in fields(Speed)} - lacking
    assert figures["local_gbps"] >= figures["memory_gbps"] or device.is_cpu
    monkeypatch.setattr(probe, "Worker", None)
    assert probe.figures_of(*described) == figures

    monkeypatch.setitem(vars(device), "speed", figures)
    options = compiler_for(device, "amd,latency-ns=77", None).options()
    assert options.items() >= (figures | {"latency_ns": 77}).items()


def test_a_probe_that_does_not_build_leaves_no_figures(empty_cache, tmp_path, monkeypatch):
    (broken := tmp_path / "probe.cl").write_text("#error")
    monkeypatch.setattr(probe, "SOURCE", broken)
    device = select_device()
    assert probe.figures_of(device.identity, device.address, False, 2) == {}
    assert not list(empty_cache.glob("*.tflgpu"))


@pytest.mark.parametrize(
    ("measured", "figure"), [(0.2, 1), (150, 160), (175, 160), (190, 200), (499, 510)]
)
def test_rounding(measured, figure):
    assert probe.rounded(measured) == figure
