struct Corner {
    @builtin(position) position: vec4f,
    // From 0 at the top of the target to 1 at its bottom.
    @location(0) down: f32,
    @location(1) @interpolate(flat) frame: u32,
}

// One triangle that covers the target. The instance is the frame's number.
@vertex
fn cover(@builtin(vertex_index) vertex: u32, @builtin(instance_index) frame: u32) -> Corner {
    let clip = vec2f(f32(vertex & 1), f32(vertex >> 1)) * 4 - 1;
    return Corner(vec4f(clip, 0, 1), 0.5 - clip.y / 2, frame);
}

struct Surface {
    @location(0) colour: vec4f,
    // 1 is near, and 0 far.
    @builtin(frag_depth) depth: f32,
}

// A sun, far brighter than white, that crosses the sky over rolling hills.
@fragment
fn scene(corner: Corner) -> Surface {
    let at = corner.position.xy * dpdy(corner.down);
    let time = f32(corner.frame) / 50;
    let sun = smoothstep(0.1, 0.11, distance(at, vec2f(0.35 + time, 0.3)));
    var colour = mix(vec3f(0.03, 0.17, 0.8), vec3f(1, 0.5, 0.2), at.y * at.y * 2);
    colour = mix(vec3f(12, 8, 0.4), max(colour, vec3f(0)), sun);
    var depth = 0.1;
    for (var hill = 0.0; hill < 3; hill += 1) {
        if at.y > 0.58 + 0.12 * hill + 0.07 * sin((3 + 2 * hill) * (at.x + time) + hill) {
            colour = vec3f(0.07, 0.26, 0.1) * (1 - 0.4 * hill);
            depth = 0.1 + 0.2 * hill + 0.45 * at.y;
        }
    }
    return Surface(vec4f(colour, 1), depth);
}

@group(0) @binding(0) var preview: texture_2d<f32>;

@fragment
fn show(corner: Corner) -> @location(0) vec4f {
    return textureLoad(preview, vec2u(corner.position.xy), 0);
}
