// The kernels of waves.cl, for wgpu. `sea.rs` explains the equations and the layout.

const GRAVITY = 9.81;
const DT_OVER_DX = 0.015;
const FRICTION = 0.9995;
const BAND = 64u;

struct Step {
    n: u32,
    inflow: f32,
}

@group(0) @binding(0) var<storage, read_write> state: array<f32>;
@group(0) @binding(1) var<storage, read_write> frame: array<f32>;
@group(0) @binding(2) var<uniform> now: Step;

// Where a cell's values lie in `state`. Its height lies at the cell's own number.
fn qx(i: u32) -> u32 { return now.n * now.n + i; }
fn qy(i: u32) -> u32 { return 2u * now.n * now.n + i; }
fn depth(i: u32) -> f32 { return state[3u * now.n * now.n + i]; }
fn is_inner(c: u32) -> bool { return c > 0u && c < now.n - 1u; }

@compute @workgroup_size(128)
fn height(@builtin(global_invocation_id) at: vec3<u32>) {
    if !is_inner(at.x) || !is_inner(at.y) { return; }
    let i = at.y * now.n + at.x;
    state[i] -= DT_OVER_DX * (state[qx(i)] - state[qx(i - 1u)] + state[qy(i)] - state[qy(i - now.n)]);
}

@compute @workgroup_size(128)
fn flux(@builtin(global_invocation_id) at: vec3<u32>) {
    if !is_inner(at.x) || !is_inner(at.y) { return; }
    let i = at.y * now.n + at.x;
    let here = state[i];
    let next = vec2(state[i + 1u], state[i + now.n]);
    let push = 0.5 * (depth(i) + here + vec2(depth(i + 1u), depth(i + now.n)) + next) * (next - here);
    state[qx(i)] = FRICTION * state[qx(i)] - GRAVITY * DT_OVER_DX * push.x;
    state[qy(i)] = FRICTION * state[qy(i)] - GRAVITY * DT_OVER_DX * push.y;
}

@compute @workgroup_size(128)
fn boundaries(@builtin(global_invocation_id) at: vec3<u32>) {
    if !is_inner(at.x) { return; }
    let n = now.n;
    let east = at.x * n + n - 2u;
    state[qx(at.x * n)] = now.inflow;
    state[qx(east)] = sqrt(GRAVITY * depth(east)) * state[east];
    state[qy(at.x)] = 0.0;
    state[qy((n - 2u) * n + at.x)] = 0.0;
}

@compute @workgroup_size(128)
fn energy(@builtin(global_invocation_id) at: vec3<u32>) {
    let n = now.n;
    if at.x >= n { return; }
    var sum = 0.0;
    for (var y = at.y * BAND; y < min((at.y + 1u) * BAND, n); y++) {
        let i = y * n + at.x;
        let flow = vec2(state[qx(i)], state[qy(i)]);
        sum += 0.5 * (GRAVITY * state[i] * state[i] + dot(flow, flow) / (depth(i) + state[i]));
    }
    frame[(n / 2u) * (n / 2u) + at.y * n + at.x] = sum;
}

@compute @workgroup_size(128)
fn snapshot(@builtin(global_invocation_id) at: vec3<u32>) {
    let n = now.n;
    if at.x >= n / 2u { return; }
    let i = 2u * (at.y * n + at.x);
    frame[at.y * (n / 2u) + at.x] = 0.25 * (state[i] + state[i + 1u] + state[i + n] + state[i + n + 1u]);
}
