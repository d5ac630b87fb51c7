// Nothing but bytes, of which compiled code takes 32 at a time and a lane holds one.
#define ORDER(a, b) { uchar low = min(v[a], v[b]); v[b] = max(v[a], v[b]); v[a] = low; }

kernel void byte_median(global const uchar *x, global uchar *out) {
    size_t i = get_global_id(0);
    uchar v[5] = {x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4]};
    ORDER(0, 1) ORDER(3, 4) ORDER(0, 3) ORDER(1, 4) ORDER(1, 2) ORDER(2, 3) ORDER(1, 2)
    out[i] = v[2];
}
