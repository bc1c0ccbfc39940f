"""A Numba pointer that knows its length, and refuses any index but an int64 inside it."""

import operator

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


class CheckedPointer(types.Type):
    def __init__(self, dtype):
        self.dtype = dtype
        super().__init__(f"Checked[{dtype}]")


@register_model(CheckedPointer)
class _Model(models.StructModel):
    def __init__(self, manager, kind):
        members = [("data", types.CPointer(kind.dtype)), ("size", types.int64)]
        super().__init__(manager, kind, members)


def make_checked(context, builder, kind, data, size):
    pointer = cgutils.create_struct_proxy(kind)(context, builder)
    pointer.data, pointer.size = data, size
    return pointer._getvalue()


@intrinsic
def parts(typing, pointer):
    """The raw pointer and the length."""
    result = types.Tuple([types.CPointer(pointer.dtype), types.int64])

    def generate(context, builder, signature, args):
        return context.make_tuple(builder, result, cgutils.unpack_tuple(builder, args[0], 2))

    return result(pointer), generate


@intrinsic
def address_of(typing, pointer):
    def generate(context, builder, signature, args):
        return builder.ptrtoint(builder.extract_value(args[0], 0), cgutils.intp_t)

    return types.int64(pointer), generate


def _accepts(pointer, index):
    return isinstance(pointer, CheckedPointer) and types.unliteral(index) == types.int64


@overload(operator.getitem, jit_options={"_nrt": False, "forceinline": True})
def _getitem(pointer, index):
    def read(pointer, index):
        data, size = parts(pointer)
        if not 0 <= index < size:
            raise IndexError("a kernel read outside an array")
        return data[index]

    return read if _accepts(pointer, index) else None


@overload(operator.setitem, jit_options={"_nrt": False, "forceinline": True})
def _setitem(pointer, index, value):
    def write(pointer, index, value):
        data, size = parts(pointer)
        if not 0 <= index < size:
            raise IndexError("a kernel wrote outside an array")
        data[index] = value

    return write if _accepts(pointer, index) else None
