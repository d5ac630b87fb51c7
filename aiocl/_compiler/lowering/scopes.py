"""Numbers the blocks of the source, once for each call that has inlined them."""

from aiocl._compiler import ir


class Scopes:
    """A scope has a higher number than the one around it, and than that of its function's call."""

    def __init__(self, module: ir.Module, places: ir.Places) -> None:
        self._module, self._places = module, places
        self._numbers: dict[tuple[str, str], int] = {("", ""): -1}
        self._by_location: dict[str, int] = {}
        self.parents: list[int] = []
        """For each, the one around it in its function, or -1."""
        self.outer: list[int] = []
        """The same, except that a whole function has the scope of its call."""

    def number(self, location: str) -> int:
        """The scope of a reference to a source line, or -1."""
        if location not in self._by_location:
            self._by_location[location] = self._number(self._places.scope_of(location))
        return self._by_location[location]

    def _number(self, key: tuple[str, str]) -> int:
        chain = []
        while key not in self._numbers:
            record = ir.DebugRecord(self._module, key[0])
            chain.append((key, record))
            is_function = "name" in record
            key = (
                self._places.scope_of(key[1])
                if is_function
                else (record.reference("scope"), key[1])
            )
        number = self._numbers[key]
        for key, record in reversed(chain):
            if "discriminator" not in record:  # One with that field only changes the file's name.
                self.parents.append(-1 if "name" in record else number)
                self.outer.append(number)
                number = len(self.parents) - 1
            self._numbers[key] = number
        return number
