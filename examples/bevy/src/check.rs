//! Compares the tensor with what the scene must look like, and Bevy's picture with the tensor.

use bevy::prelude::*;

use crate::scene::CUBES;
use crate::vision::{DEPTH_GAIN, GREY, INSETS, SIDE};
use crate::{HEIGHT, WIDTH};

/// The height of the bar above the picture, and of the one below it.
const BAR: usize = (SIDE - SIDE * HEIGHT as usize / WIDTH as usize) / 2;

fn channels_at(input: &[f32], x: usize, y: usize) -> [f32; 4] {
    [0, 1, 2, 3].map(|channel| input[(channel * SIDE + y) * SIDE + x])
}

/// The middle of each cube's front must have its colour and depth, and the bars must be grey and far away.
pub fn compare_with_scene(input: &[f32], world: &World, camera: Entity) -> Result {
    let (camera, pose) = world.entity(camera).get_components::<(&Camera, &GlobalTransform)>()?;
    for (centre, colour) in CUBES {
        let front = centre + Vec3::Z / 2.0;
        let at = camera.world_to_viewport(pose, front)? * SIDE as f32 / WIDTH as f32;
        let depth = camera.world_to_ndc(pose, front).ok_or("a cube cannot be projected")?.z;
        let expected = [colour.red, colour.green, colour.blue, depth];
        let found = channels_at(input, at.x as usize, BAR + at.y as usize);
        // The nearest texel is not exactly the middle of the face.
        if !found
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found / expected - 1.0).abs() < 0.005)
        {
            return Err(format!("the cube at {centre} is {found:?}, not {expected:?}").into());
        }
    }
    for (y, is_bar) in [(BAR - 1, true), (BAR, false), (SIDE - BAR - 1, false), (SIDE - BAR, true)]
    {
        if (0..SIDE).any(|x| (channels_at(input, x, y) == [GREY, GREY, GREY, 0.0]) != is_bar) {
            return Err(format!("the letterbox's edge is wrong in row {y}").into());
        }
    }
    Ok(())
}

/// Every texel of both insets must show the tensor, after Bevy's own output pass.
pub fn compare_with_insets(input: &[f32], picture: &[u8]) -> Result {
    for (x, y) in (0..SIDE * SIDE).map(|at| (at % SIDE, at / SIDE)) {
        let [red, green, blue, depth] = channels_at(input, x, y);
        let insets = [[red, green, blue], [(depth * DEPTH_GAIN).min(1.0); 3]];
        for ([left, top], expected) in INSETS.into_iter().zip(insets) {
            let (x, y) = (left as usize + x, top as usize + y);
            let found = &picture[4 * (y * WIDTH as usize + x)..][..3];
            if !found
                .iter()
                .zip(expected)
                .all(|(&byte, value)| (f32::from(byte) - 255.0 * value).abs() < 1.5)
            {
                return Err(
                    format!("the picture at {x}, {y} is {found:?}, not {expected:?}").into()
                );
            }
        }
    }
    Ok(())
}
