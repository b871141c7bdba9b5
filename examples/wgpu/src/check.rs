//! Works out on the CPU what a frame's tensor and screen should hold, and compares every value.

use restride_wgpu::restride::f16;

use crate::Result;
use crate::readback::Readback;
use crate::vision::{GREY, PREVIEW, SIDE};

/// A little more than f16's rounding, for values up to 1.
const TOLERANCE: f32 = 1e-3;

pub fn compare(frame: &Readback) -> Result<()> {
    let scene = Scene::new(frame)?;
    let input: Vec<f32> = frame.input.to_vec::<f16>()?.into_iter().map(f16::to_f32).collect();
    for (at, &value) in input.iter().enumerate() {
        let [channel, y, x] = [at / SIDE / SIDE, at / SIDE % SIDE, at % SIDE];
        let expected = scene.letterboxed(channel, [y, x]);
        if value.is_nan() || (value - expected).abs() > TOLERANCE {
            return Err(format!("input[{channel}, {y}, {x}] is {value}, not {expected}").into());
        }
    }

    for (at, texel) in frame.screen.to_vec::<[u8; 4]>()?.into_iter().enumerate() {
        let (y, x) = (at / (2 * PREVIEW), at % (2 * PREVIEW));
        let channels = if x < PREVIEW { [0, 1, 2] } else { [3; 3] };
        let expected = channels.map(|channel| {
            let corner = (channel * SIDE + 2 * y) * SIDE + 2 * (x % PREVIEW);
            [0, 1, SIDE, SIDE + 1].map(|step| input[corner + step]).iter().sum::<f32>() / 4.0
                * 255.0
        });
        if expected
            .iter()
            .zip(texel)
            .any(|(expected, byte)| (expected - f32::from(byte)).abs() > 0.51)
        {
            return Err(format!("the screen at {x}, {y} is {texel:?}, not {expected:?}").into());
        }
    }
    Ok(())
}

/// The targets as wgpu drew them. Sizes are `[height, width]`.
struct Scene {
    colour: Vec<[f16; 4]>,
    depth: Vec<f32>,
    size: [usize; 2],
    /// The size inside the letterbox.
    fitted: [usize; 2],
}

impl Scene {
    fn new(frame: &Readback) -> Result<Self> {
        let size = [frame.height, frame.width];
        let longest = frame.height.max(frame.width);
        let fitted = size.map(|length| (length * SIDE + longest / 2) / longest);
        let colour: Vec<[f16; 4]> = frame.colour.to_vec()?;
        // A blank frame would make any letterbox look right.
        if !colour.iter().any(|texel| texel[0] > f16::ONE) {
            return Err("the scene has no sun".into());
        }
        Ok(Self { colour, depth: frame.depth.to_vec()?, size, fitted })
    }

    fn letterboxed(&self, channel: usize, at: [usize; 2]) -> f32 {
        let inside = |axis: usize| {
            let fitted = self.fitted[axis];
            at[axis].checked_sub((SIDE - fitted) / 2).filter(|&inside| inside < fitted)
        };
        match (inside(0).zip(inside(1)), channel) {
            (None, 3) => 0.0,
            (None, _) => GREY,
            (Some((y, x)), 3) => self.depth[self.nearest(0, y) * self.size[1] + self.nearest(1, x)],
            (Some((y, x)), _) => {
                let across = |row: usize| {
                    let texel = |column: usize| self.colour[row * self.size[1] + column][channel];
                    self.blend(1, x, |column| srgb(texel(column).to_f32().min(1.0)))
                };
                self.blend(0, y, across)
            }
        }
    }

    fn nearest(&self, axis: usize, at: usize) -> usize {
        (2 * at + 1) * self.size[axis] / (2 * self.fitted[axis])
    }

    /// Linear interpolation along an axis. The scene only shrinks, so both neighbours exist.
    fn blend(&self, axis: usize, at: usize, value: impl Fn(usize) -> f32) -> f32 {
        let position = (at as f64 + 0.5) * self.size[axis] as f64 / self.fitted[axis] as f64 - 0.5;
        let (first, weight) = (position as usize, position.fract() as f32);
        value(first) * (1.0 - weight) + value(first + 1) * weight
    }
}

fn srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}
