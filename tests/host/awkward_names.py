"""Valid identifiers that could confuse code which reads LLVM IR, by kind."""

_LIKE_IR = """
define declare attributes type target alias comdat section addrspace align to x c i1 i32 i128 ptr
label metadata opaque floaty double_ half_ undef poison null splat zeroinitializer alloca load store
phi br ret unreachable sdiv fptosi getelementptr callbr noalias byval sret noinline optnone internal
external weak spir_kernel dbg llvm used $ $0 a$b $llvm
"""
_LIKE_CLANGS = """
retval entry tmp agg result addr call conv cond add arrayidx arraydecay idxprom cleanup trap cont
coerce indirect anon str src exit1 call1 new raw
"""
_LIKE_A_LIBRARYS = "strlen malloc free memset sqrtf exit abort my_barrier atom _Z3foo"
NAMES = {
    "not ASCII": ["größe", "π", "число", "名前", "é", "naïve_2"],
    # LLVM cuts the name of a local value at 1,024 bytes.
    "long": ["n" * 400, "n" * 1024, "n" * 1100 + "a", "n" * 1100 + "b", "ü" * 600, "x" + "ü" * 600],
    "like IR": _LIKE_IR.split(),
    "like Clang's": _LIKE_CLANGS.split(),
    "like a library's": _LIKE_A_LIBRARYS.split(),
}
ALL_NAMES = tuple(name for names in NAMES.values() for name in names)
