"""Contexts."""

from aiocl._icd.api.devices import devices_of_type
from aiocl._icd.dispatch import Callback, implements, info_function
from aiocl._icd.memory import flatten_properties, load_properties
from aiocl._icd.objects import ContextHandle, DeviceHandle, PlatformHandle, addresses_of
from aiocl._icd.sessions import Session
from aiocl._model import Error, ErrorCode, invalid

_PLATFORM, _INTEROP_USER_SYNC = 0x1084, 0x1085


@implements("clCreateContext")
def create_context(address: int, devices: list[DeviceHandle], on_error: Callback) -> ContextHandle:
    properties = load_properties(
        address, (_PLATFORM, _INTEROP_USER_SYNC), ErrorCode.INVALID_PROPERTY
    )
    if properties and _PLATFORM in properties:
        PlatformHandle.at(properties[_PLATFORM])
    if properties and properties.get(_INTEROP_USER_SYNC, 0) > 1:
        raise Error("CL_CONTEXT_INTEROP_USER_SYNC is true or false", ErrorCode.INVALID_PROPERTY)
    if not devices:
        raise invalid("a context needs a device")
    notify = on_error.optional("context_error")
    session = Session([handle.device for handle in dict.fromkeys(devices)])
    if notify is not None:
        # If this observed the failure, its thread would race to hide that from `clFinish`.
        session.context.add_error_callback(
            lambda error: notify(str(error).encode(errors="replace"), None, 0), observes=False
        )
    return ContextHandle(session, properties)


@implements("clCreateContextFromType")
def create_context_from_type(properties: int, wanted: int, on_error: Callback) -> ContextHandle:
    return create_context(properties, devices_of_type(None, wanted), on_error)


@implements("clSetContextDestructorCallback")
def add_destructor(context: ContextHandle, callback: Callback) -> None:
    function, address = callback.required("object"), context.address
    context.context.add_destructor_callback(lambda: function(address))


implements("clGetContextInfo")(
    info_function(
        {
            "CONTEXT_REFERENCE_COUNT": ContextHandle.reference_count,
            "CONTEXT_NUM_DEVICES": lambda handle: len(handle.context.devices),
            "CONTEXT_DEVICES": lambda handle: addresses_of(handle.context.devices),
            "CONTEXT_PROPERTIES": lambda handle: flatten_properties(handle.properties),
        }
    )
)
