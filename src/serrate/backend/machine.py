"""The processor that we generate code for, and LLVM's part: text to object code, and loading it."""

from __future__ import annotations

import itertools
import mmap
import weakref
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from serrate.settings import settings

_MOST_LINES_TO_OPTIMISE = 40_000  # past this, LLVM's optimising code generator takes many seconds
_LIBRARIES_A_LINKER = 64
_library_numbers = itertools.count()


class Machine:
    """An LLVM processor name and feature list, with what schedules need to know about it."""

    def __init__(self, cpu: str, features: str, triple: str = llvm.get_process_triple()) -> None:
        _require_room()
        _initialise()
        self.cpu, self.triple, self.is_x86 = cpu, triple, triple.startswith("x86_64")
        self.vector_bytes = _register_bytes(features) if features else _probe(triple, cpu)
        if not features:  # Without 64bit, LLVM aborts on the name of a 32-bit processor.
            features = ",".join(["+64bit"] * self.is_x86 + _lacking(self.vector_bytes))
        self.name = f"{triple} {cpu} {features} llvmlite-{llvmlite.__version__}"
        target = llvm.Target.from_triple(triple)
        self._llvm, self._hasty = (
            target.create_target_machine(cpu, features, level, "pic", "small") for level in (2, 0)
        )

    def _generator(self, text: str) -> Any:
        return self._llvm if text.count("\n") < _MOST_LINES_TO_OPTIMISE else self._hasty

    def _optimised(self, text: str) -> Any:
        """The IR arrives vectorised, so a short list of passes does, and compiles far sooner."""
        _require_room(100 * len(text))
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = self.triple, str(self._llvm.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(self._llvm, llvm.PipelineTuningOptions(2)))
        return module

    def object_code(self, text: str) -> bytes:
        return bytes(self._generator(text).emit_object(self._optimised(text)))

    def assembly(self, text: str) -> str:
        return str(self._generator(text).emit_assembly(self._optimised(text)))


def _require_room(more: int = 0) -> None:
    """LLVM ends the process if it runs out of memory, so see first that there is some."""
    try:
        mmap.mmap(-1, (16 << 20) + more, mmap.MAP_PRIVATE).close()
    except OSError:
        raise MemoryError("there is too little memory left to compile") from None


def _register_bytes(features: str) -> int:
    enabled = features.split(",")
    return 64 if "+avx512vl" in enabled else 32 if "+avx2" in enabled else 16


def _lacking(vector_bytes: int) -> list[str]:
    """Code that may run here does without what the host lacks, such as another maker's features."""
    host = llvm.get_host_cpu_features().flatten()
    may_run = vector_bytes <= _register_bytes(host)
    return [feature for feature in host.split(",") if may_run and feature.startswith("-")]


def _probe(triple: str, cpu: str) -> int:
    """LLVM does not list a named processor's features, so see which registers it uses.

    It takes an unknown name for a processor with none, which on x86 shows only in 32-bit code.
    """
    target = llvm.Target.from_triple(triple.replace("x86_64", "i386")).create_target_machine(cpu)
    module = llvm.parse_assembly(
        'define void @probe(ptr %p) "min-legal-vector-width"="512" {'
        " %x = load <16 x i32>, ptr %p  %y = mul <16 x i32> %x, %x  store <16 x i32> %y, ptr %p"
        " ret void }",
        llvm.create_context(),
    )
    text = target.emit_assembly(module)
    for register, size in (("zmm", 64), ("ymm", 32), ("xmm", 16), (".4s", 16)):
        if register in text:
            return size
    example = "haswell" if triple.startswith("x86_64") else "neoverse-n1"
    raise ValueError(
        f"SERRATE_CPU must be LLVM's name for a processor, such as {example}, not {cpu!r}"
    )


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


@cache
def machine_named(cpu: str) -> Machine:
    """The processor with this LLVM name, or the host if the name is empty."""
    if cpu:
        return Machine(cpu, "")
    return Machine(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def runnable_machine() -> Machine:
    """The current machine, if its code can run on this one."""
    machine = current_machine()
    if machine.vector_bytes > machine_named("").vector_bytes:
        raise ValueError(
            f"SERRATE_CPU is {machine.cpu}, which has instructions that this processor lacks"
        )
    return machine


def current_machine() -> Machine:
    return machine_named(settings.cpu)


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps 10 kB for each library that it ever had, so now and then a new one starts."""
    _initialise()
    return llvm.create_lljit_compiler(use_jit_link=True)


class Library(dict[str, int]):
    """The addresses of exported names. The code stays loaded for as long as this is referenced."""


# For each library, the handle that unloads it and the linker, which must outlive that.
_loaded: dict[int, tuple[weakref.ref[Library], Any, Any]] = {}


def load(code: bytes, exports: Sequence[str], imports: Mapping[str, int] | None = None) -> Library:
    """Link object code into this process, and unload what is no longer used.

    The collector must not do that: it would enter LLVM from any thread, even as another forks.
    """
    _require_room()
    for number, (used, handle, _) in list(_loaded.items()):
        if used() is None:
            handle.close()
            del _loaded[number]
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    number = next(_library_numbers)
    linker = _linker(number // _LIBRARIES_A_LINKER)
    handle = builder.link(linker, f"serrate{number}")
    library = Library({name: handle[name] for name in exports})
    _loaded[number] = weakref.ref(library), handle, linker
    return library
