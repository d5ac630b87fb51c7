# There is nothing to declare. This file has the module compiled, for `EventHandle`.
