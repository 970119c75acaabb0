"""Code for Arm, and for x86-64 without AVX2, compiles on any host. It is not run here."""

import re

import llvmlite.binding as llvm
import pytest
from kernels import KERNELS, batch
from support import using

from serrate.backend import machine, native
from serrate.backend.llvm import Module

ARM, X86 = "aarch64-unknown-linux-gnu", "x86_64-unknown-linux-gnu"
TARGETS = {
    "neon": ("generic", "+neon", ARM),
    "sve": ("neoverse-v2", "+sve2", ARM),
    "sse2": ("x86-64", "+sse2", X86),
}


@pytest.fixture(scope="module", autouse=True)
def every_target():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@pytest.fixture(params=TARGETS)
def target(request, monkeypatch):
    found = machine.Machine(*TARGETS[request.param])
    monkeypatch.setattr(machine, "machine_named", lambda cpu: found)
    return found


@pytest.mark.parametrize("name", ["softmax", "keep_positive", "embedding_mean", "drawdown"])
def test_kernels_are_vector_code(target, name):
    function, dtype = KERNELS[name]
    with using(schedule=""):
        text = function.assembly(batch(dtype, "short"))
    assert re.search(r"%xmm" if target.is_x86 else r"\.(4s|2d)\b", text)
    assert "ymm" not in text


def test_products_and_sums_are_not_fused(target):
    function, dtype = KERNELS["smooth"]
    text = function.assembly(batch(dtype, "long"))
    assert re.search(r"\b(fmul|mul[sp]d)\b", text)
    assert not re.search(r"\bv?fn?m(la|ls|ad|sb|sub)", text)


@pytest.mark.parametrize("name", ["core", "tile4x8", "sort8"])
def test_the_support_library_becomes_object_code(target, name):
    native.LIBRARIES[name](module := Module())
    code = target.object_code(str(module))
    elf_machine = int.from_bytes(code[18:20], "little")
    assert code.startswith(b"\x7fELF") and elf_machine == (62 if target.is_x86 else 183)


def test_an_unknown_arm_processor_is_named():
    """LLVM would take it for one with no floating point, which passes floats another way."""
    assert machine._probe(ARM, "neoverse-n1") == 16
    with pytest.raises(ValueError, match="such as neoverse-n1, not 'haswell'"):
        machine._probe(ARM, "haswell")
