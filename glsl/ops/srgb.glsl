// The sRGB transfer curve. Its straight part goes on below 0, and its power above 1.

vec4 decode_srgb(vec4 encoded) {
    vec4 curved = pow(max(encoded, 0.04045) * (1 / 1.055) + 0.055 / 1.055, vec4(2.4));
    return mix(encoded * (1 / 12.92), curved, greaterThan(encoded, vec4(0.04045)));
}

vec4 encode_srgb(vec4 linear) {
    vec4 curved = 1.055 * pow(max(linear, 0.0031308), vec4(1 / 2.4)) - 0.055;
    return mix(linear * 12.92, curved, greaterThan(linear, vec4(0.0031308)));
}
