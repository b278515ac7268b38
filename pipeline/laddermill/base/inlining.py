"""A numba compiler for functions that only kernels call. It uses numba's private API.

numba optimises each function with all that it calls, and makes machine code of it. For one that is always
inlined, its kernel does both again, so here they are left to the kernel.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # All that has to be loaded is the variables in which numba notes each function's environment.
        whole = self._final_module
        variables = (str(own) for own in whole.global_variables if own.linkage == binding.Linkage.common)
        self._final_module = binding.parse_assembly("\n".join(variables))
        super()._finalize_final_module()
        self._final_module = whole


class InliningCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        library = _LinkedOnly(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        if hasattr(library, "_final_module"):  # Otherwise numba's internals differ, and it goes its own way.
            self.state.library = library
        return super().define_pipelines()
