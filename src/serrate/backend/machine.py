"""The processor that we generate code for, and LLVM's part: text to object code, and loading it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from serrate.settings import settings

_library_numbers = itertools.count()


class Machine:
    """An LLVM processor name and feature list, with what schedules need to know about it."""

    def __init__(self, cpu: str, features: str) -> None:
        self.triple = llvm.get_process_triple()
        self.name = f"{self.triple} {cpu} {features} llvmlite-{llvmlite.__version__}"
        self.cpu = cpu
        target = llvm.Target.from_triple(self.triple)
        self._llvm = target.create_target_machine(cpu, features, 2, "pic", "small")
        self.vector_bytes = _register_bytes(features) if features else self._probe_register_bytes()

    def _probe_register_bytes(self) -> int:
        """LLVM does not list a named processor's features, so see which registers it uses."""
        text = self.assembly(
            "define <16 x i32> @probe(<16 x i32> %x) { %y = add <16 x i32> %x, %x\n"
            "ret <16 x i32> %y }"
        )
        return 64 if "zmm" in text else 32 if "ymm" in text else 16

    def _optimised(self, text: str) -> Any:
        """The IR arrives vectorised, so a short list of passes does, and compiles far sooner."""
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = self.triple, str(self._llvm.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(self._llvm, llvm.PipelineTuningOptions(2)))
        return module

    def object_code(self, text: str) -> bytes:
        return bytes(self._llvm.emit_object(self._optimised(text)))

    def assembly(self, text: str) -> str:
        return str(self._llvm.emit_assembly(self._optimised(text)))


def _register_bytes(features: str) -> int:
    enabled = features.split(",")
    return 64 if "+avx512vl" in enabled else 32 if "+avx2" in enabled else 16


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


@cache
def machine_named(cpu: str) -> Machine:
    """The processor with this LLVM name, or the host if the name is empty."""
    _initialise()
    if cpu:
        return Machine(cpu, "")
    return Machine(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def current_machine() -> Machine:
    return machine_named(settings.cpu)


@cache
def _linker() -> Any:
    _initialise()
    return llvm.create_lljit_compiler(use_jit_link=True)


def load(code: bytes, exports: Iterable[str], imports: Mapping[str, int] | None = None) -> Any:
    """Link object code into this process. The result maps exported names to addresses.

    The code stays loaded for as long as the result is referenced.
    """
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    return builder.link(_linker(), f"serrate{next(_library_numbers)}")
