cpdef natural(value, name, code=*)
