"""The problems that CK's own `IsSupportedArgument` passes, and that its kernels compute wrongly.

Each condition stands here once. `select` and the lookups run these modules, the Inductor wheel
carries a copy of them, and emit/translate.py turns them into the C++ that guards each instance.
So they import nothing else of ck-gen, and keep to the Python that can be translated.
"""
