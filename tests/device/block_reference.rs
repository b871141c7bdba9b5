//! GGUF's blocks, one value at a time. `scripts/check-files` holds the library against the `gguf` package too.

use restride::{BlockFormat, f16};

/// Where a block has its f16 numbers.
fn halves(format: BlockFormat) -> &'static [usize] {
    use BlockFormat::*;
    match format {
        Q4_1 | Q5_1 | Q4K | Q5K => &[0, 2],
        Q2K => &[80, 82],
        Q3K => &[108],
        Q6K => &[208],
        Mxfp4 => &[],
        _ => &[0],
    }
}

/// Makes any bytes into blocks with moderate scales.
pub fn tame(bytes: &mut [u8], format: BlockFormat) {
    for block in bytes.chunks_mut(format.block_bytes()) {
        halves(format).iter().for_each(|at| block[at + 1] = block[at + 1] & 0x8f | 0x20);
        if format == BlockFormat::Mxfp4 {
            block[0] = 120 + block[0] % 16;
        }
    }
}

pub fn decode(block: &[u8], format: BlockFormat, at: usize) -> f32 {
    use BlockFormat::*;
    const NONLINEAR: [i32; 16] =
        [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
    // `count` bits from bit `first` of the bytes from `start` on.
    let bits = |start: usize, first: usize, count: u32| {
        i32::from(block[start + first / 8] >> (first % 8)) & ((1 << count) - 1)
    };
    let half = |number: usize| {
        let start = halves(format)[number];
        f16::from_le_bytes([block[start], block[start + 1]]).to_f32()
    };
    let nibble = |start: usize| bits(start + at % 16, at % 32 / 16 * 4, 4);
    let crumb = |start: usize| bits(start + at / 128 * 32 + at % 32, at % 128 / 32 * 2, 2);
    let scaled = |own: i32, code: i32| half(0) * own as f32 * code as f32;
    let (sixteenth, eighth) = (at / 16, at / 32);
    match format {
        Q8_0 => scaled(1, (block[2 + at] as i8).into()),
        Q4_0 => scaled(1, nibble(2) - 8),
        Q4_1 => scaled(1, nibble(4)) + half(1),
        Q5_0 => scaled(1, nibble(6) + 16 * bits(2, at, 1) - 16),
        Q5_1 => scaled(1, nibble(8) + 16 * bits(4, at, 1)) + half(1),
        Iq4Nl => scaled(1, NONLINEAR[nibble(2) as usize]),
        Iq4Xs => scaled(
            bits(4, 4 * eighth, 4) + 16 * bits(2, 2 * eighth, 2) - 32,
            NONLINEAR[nibble(8 + 16 * eighth) as usize],
        ),
        Mxfp4 => {
            let twice = [0, 1, 2, 3, 4, 6, 8, 12][nibble(1) as usize % 8]
                * if nibble(1) < 8 { 1 } else { -1 };
            (f64::from(twice) * 2f64.powi(i32::from(block[0]) - 128)) as f32
        }
        Q2K => scaled(bits(sixteenth, 0, 4), crumb(16)) - half(1) * bits(sixteenth, 4, 4) as f32,
        Q3K => {
            let own = bits(96 + sixteenth % 8, sixteenth / 8 * 4, 4)
                + 16 * bits(104 + sixteenth % 4, sixteenth / 4 * 2, 2);
            scaled(own - 32, crumb(32) + 4 * bits(at % 32, eighth, 1) - 4)
        }
        Q4K | Q5K => {
            let six_bits = |start: usize, first: usize| match eighth.checked_sub(4) {
                None => bits(start + eighth, 0, 6),
                Some(late) => bits(12 + late, first, 4) + 16 * bits(start + late, 6, 2),
            };
            let (start, fifth) =
                if format == Q5K { (48, bits(16 + at % 32, eighth, 1)) } else { (16, 0) };
            let code = bits(start + at / 64 * 32 + at % 32, eighth % 2 * 4, 4) + 16 * fifth;
            scaled(six_bits(4, 0), code) - half(1) * six_bits(8, 4) as f32
        }
        Q6K => {
            let code = bits(at / 128 * 64 + at % 64, at % 128 / 64 * 4, 4) + 16 * crumb(128);
            scaled((block[192 + sixteenth] as i8).into(), code - 32)
        }
        _ => panic!("{format}"),
    }
}

pub fn encode(values: &[f32], format: BlockFormat) -> Vec<u8> {
    use BlockFormat::*;
    let farthest =
        values.iter().fold(values[0], |far, &own| if own.abs() > far.abs() { own } else { far });
    let [least, greatest] =
        [f32::min, f32::max].map(|pick| values.iter().copied().fold(values[0], pick));
    let levels = if matches!(format, Q5_0 | Q5_1) { 32.0 } else { 16.0 };
    let (scale, minimum) = match format {
        Q8_0 => (farthest.abs() / 127.0, None),
        Q4_1 | Q5_1 => ((greatest - least) / (levels - 1.0), Some(least)),
        _ => (farthest / (-levels / 2.0), None),
    };
    let factor = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    let code = |&value: &f32| match minimum {
        _ if format == Q8_0 => (value * factor).round() as i8 as u8,
        Some(least) => ((value - least) * factor + 0.5).min(levels - 1.0) as u8,
        None => (value * factor + (levels / 2.0 + 0.5)).min(levels - 1.0) as u8,
    };
    let codes: Vec<_> = values.iter().map(code).collect();
    let mut block: Vec<_> = [scale]
        .into_iter()
        .chain(minimum)
        .flat_map(|own| f16::from_f32(own).to_le_bytes())
        .collect();
    if levels == 32.0 {
        block.extend(
            codes.iter().rfold(0, |bits, &own| bits << 1 | u32::from(own >> 4)).to_le_bytes(),
        );
    }
    let nibbles = (0..16).map(|at| codes[at] & 15 | codes[at + 16] << 4).collect();
    [block, if format == Q8_0 { codes.clone() } else { nibbles }].concat()
}
