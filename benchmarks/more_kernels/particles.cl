// An array of structs, in and out.
typedef struct { float x, y, vx, vy, mass, age; } Particle;

kernel void particles(float dt, global const Particle *all, global Particle *out) {
    int i = get_global_id(0);
    Particle p = all[i];
    p.vy -= dt / (1 + p.mass);
    p.x += dt * p.vx;
    p.y += dt * p.vy;
    if (p.y < 0.5f) p.vx = -p.vx;
    p.age += dt;
    out[i] = p;
}
