@group(0) @binding(0) var<storage, read_write> data: array<vec4<u32>>;

// No two words are alike, so that no cache can compress them.
@compute @workgroup_size(64)
fn fill(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var at = id.x; at < arrayLength(&data); at += 64u * groups.x) {
        data[at] = (4u * at + vec4(0u, 1u, 2u, 3u)) * 2654435761u;
    }
}

// It never writes. Since it might, wgpu makes each dispatch wait for the last, as for real work.
@compute @workgroup_size(1)
fn empty(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x > 0u {
        data[0] = vec4(0u);
    }
}
