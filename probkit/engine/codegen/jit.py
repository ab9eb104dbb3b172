"""From LLVM IR to a function that ctypes can call."""

import ctypes
import functools
import weakref
from typing import Any

import attrs

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 3)


@attrs.frozen
class Processor:
    """What to generate code for, in LLVM's names."""

    name: str
    features: str = ""

    @classmethod
    @functools.cache
    def host(cls) -> "Processor":
        from llvmlite import binding as llvm

        return cls(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())

    @property
    def lanes(self) -> int:
        """How many floats one register holds."""
        features = self.features.split(",")
        return 8 if "+avx512f" in features else 4 if "+avx2" in features else 2


class MachineCode:
    """The compiled function ``run`` of a module. Its memory is freed with this object."""

    def __init__(self, source: str, processor: Processor) -> None:
        from llvmlite import binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # An engine takes over its target machine, and must be closed before its context.
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(processor.name, processor.features, opt=2, jit=True)
        context = llvm.create_context()
        module = llvm.parse_assembly(source, context)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        # The scheduler has fused and hoisted already, so LLVM's slow passes would add little.
        with llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(2)) as builder:
            passes = llvm.create_new_module_pass_manager()
            passes.add_verifier()
            passes.add_sroa_pass()
            passes.add_dead_code_elimination_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, builder)
            llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)  # close() does not free it
            passes.detach()
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        self.run: Any = _PROTOTYPE(engine.get_function_address("run"))
        # At exit the process frees it all, and a daemon thread may still be running this code.
        weakref.finalize(self, _close, engine, context).atexit = False


def _close(*resources: Any) -> None:
    for resource in resources:
        resource.close()
