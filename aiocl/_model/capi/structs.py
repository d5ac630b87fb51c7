"""The structs that the C API takes."""

import struct

IMAGE_FORMAT = struct.Struct("II")
"""`cl_image_format`: the channel order and the channel type."""
IMAGE_DESCRIPTOR = struct.Struct("I6Q2IQ")
"""`cl_image_desc`: the type; the width, height, depth and layers; the row pitch and the slice
pitch; the mip levels and the samples; and the buffer or image that it is made from."""
