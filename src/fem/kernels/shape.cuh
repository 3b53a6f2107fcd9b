// Comes after the definitions of shape.rs.

constexpr int NODES = N * N * N, PLANE = Q * Q, THREADS = BATCH * PLANE;

struct Basis {
    real points[Q], weights[Q], values[Q * N], derivatives[Q * Q];
};
