"""A contract for import-linter: a package's `__init__.py` is the only way into it."""

from pathlib import Path

from importlinter import Contract, ContractCheck, output


class InterfaceContract(Contract):
    """A module may be imported only from inside its own package. A package may be from anywhere.

    The exception is a module that its package imports, which must not import that package back.
    The contract on circles does not see that, as it compares only siblings.
    """

    def check(self, graph, verbose):
        breaches = [
            f"{importer} -> {imported} (l.{detail['line_number']})"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if not _is_allowed(graph, importer, imported)
            for detail in graph.get_import_details(importer=importer, imported=imported)
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach, bold=False)


def _is_allowed(graph, importer, imported):
    if not Path(*imported.split("."), "__init__.py").exists():
        return _is_inside(importer, imported.rpartition(".")[0])
    return not (_is_inside(importer, imported) and graph.chain_exists(imported, importer))


def _is_inside(module, package):
    return f"{module}.".startswith(f"{package}.")
