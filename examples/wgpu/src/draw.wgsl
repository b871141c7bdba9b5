struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) frame: u32,
}

// One triangle that covers the target. The instance is the frame's number.
@vertex
fn cover(@builtin(vertex_index) vertex: u32, @builtin(instance_index) frame: u32) -> Corner {
    return Corner(vec4f(f32(vertex & 1) * 4 - 1, f32(vertex >> 1) * 4 - 1, 0, 1), frame);
}

// A sun that crosses the sky, over rolling hills.
@fragment
fn scene(corner: Corner) -> @location(0) vec4f {
    let at = corner.position.xy / 180;
    let time = f32(corner.frame) / 300;
    var colour = mix(vec3f(0.2, 0.45, 0.9), vec3f(1, 0.75, 0.5), at.y * 1.3);
    colour = mix(vec3f(1, 0.95, 0.6), colour, smoothstep(0.13, 0.15, distance(at, vec2f(0.3 + time, 0.35))));
    for (var hill = 0.0; hill < 3; hill += 1) {
        if at.y > 0.58 + 0.12 * hill + 0.07 * sin((3 + 2 * hill) * (at.x + time) + hill) {
            colour = vec3f(0.3, 0.55, 0.35) * (1 - 0.28 * hill);
        }
    }
    return vec4f(colour, 1);
}

@group(0) @binding(0) var sheet: texture_2d<f32>;

@fragment
fn show(corner: Corner) -> @location(0) vec4f {
    return textureLoad(sheet, vec2u(corner.position.xy), 0);
}
