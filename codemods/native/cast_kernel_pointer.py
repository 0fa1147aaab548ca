"""Cast the kernel that is given to `cudaFuncSetAttribute`."""

from accel_lint.core.finding import Edit, Fix
from accel_lint.project.document import Document
from accel_lint.rule import Hazard, codemod


@codemod("kernel-pointer-cast")
def cast_kernel_pointer(hazard: Hazard, document: Document) -> Fix:
    # The rule reports names only, to which a cast binds without brackets.
    return Fix("Cast the kernel to `const void*`", (Edit(hazard.node.start, hazard.node.start, "(const void*)"),))
