// Structs of three bytes.
typedef struct { uchar r, g, b; } Pixel;

kernel void sepia(global const Pixel *in, global Pixel *out) {
    Pixel p = in[get_global_id(0)];
    int grey = (p.r + 2 * p.g + p.b) / 4;
    out[get_global_id(0)] = (Pixel){min(grey + 40, 255), min(grey + 20, 255), grey};
}
