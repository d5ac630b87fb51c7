"""LLVM IR, and the rewrites that prepare it for the optimiser."""
