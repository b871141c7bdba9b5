//! The instructions that work on each lane alone.

use rspirv::spirv::{GlslStd450Op, Op};

use super::memory::GARBAGE;

pub fn core(op: Op, [a, b, c]: [u32; 3]) -> u32 {
    let [x, y] = [a, b].map(f32::from_bits);
    match op {
        Op::Bitcast => a,
        Op::Select => [b, c][usize::from(a == 0)],
        Op::IAdd | Op::AtomicIAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a / b,
        Op::UMod => a % b,
        Op::SNegate => a.wrapping_neg(),
        Op::AtomicUMin => a.min(b),
        Op::AtomicUMax => a.max(b),
        Op::AtomicSMin => (a as i32).min(b as i32) as u32,
        Op::AtomicSMax => (a as i32).max(b as i32) as u32,
        Op::AtomicExchange => b,
        Op::BitFieldUExtract => (u64::from(a) >> b & ((1 << c) - 1)) as u32,
        Op::Not => !a,
        Op::BitCount => a.count_ones(),
        Op::BitwiseAnd | Op::LogicalAnd | Op::AtomicAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr | Op::AtomicOr => a | b,
        Op::BitwiseXor => a ^ b,
        // A long shift has no defined result.
        Op::ShiftLeftLogical => a.checked_shl(b).unwrap_or(GARBAGE),
        Op::ShiftRightLogical => a.checked_shr(b).unwrap_or(GARBAGE),
        Op::ShiftRightArithmetic => (a as i32).checked_shr(b).map_or(GARBAGE, |it| it as u32),
        Op::LogicalNot => (a == 0).into(),
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => ((a as i32) < b as i32).into(),
        Op::SGreaterThan => (a as i32 > b as i32).into(),
        Op::SGreaterThanEqual => (a as i32 >= b as i32).into(),
        Op::FAdd => (x + y).to_bits(),
        Op::FMul => (x * y).to_bits(),
        Op::FDiv => (x / y).to_bits(),
        Op::ConvertFToU => x as u32,
        Op::ConvertSToF => (a as i32 as f32).to_bits(),
        Op::ConvertUToF => (a as f32).to_bits(),
        _ => panic!("{op:?} is not interpreted"),
    }
}

/// The low and the high word of a result that has both.
pub fn wide(op: Op, a: u32, b: u32) -> [u32; 2] {
    let whole = match op {
        Op::IAddCarry => u64::from(a) + u64::from(b),
        Op::ISubBorrow => u64::from(a.wrapping_sub(b)) | u64::from(a < b) << 32,
        _ => u64::from(a) * u64::from(b),
    };
    [whole as u32, (whole >> 32) as u32]
}

pub fn extended(number: u32, [a, b, c]: [u32; 3]) -> u32 {
    match GlslStd450Op::from_u32(number).unwrap() {
        GlslStd450Op::FindILsb => (a & a.wrapping_neg()).checked_ilog2().unwrap_or(u32::MAX),
        GlslStd450Op::FindUMsb => a.checked_ilog2().unwrap_or(u32::MAX),
        GlslStd450Op::RoundEven => f32::from_bits(a).round_ties_even().to_bits(),
        GlslStd450Op::SClamp => (a as i32).clamp(b as i32, c as i32) as u32,
        GlslStd450Op::SMax => (a as i32).max(b as i32) as u32,
        GlslStd450Op::SMin => (a as i32).min(b as i32) as u32,
        GlslStd450Op::UClamp => a.clamp(b, c),
        GlslStd450Op::UMax => a.max(b),
        GlslStd450Op::UMin => a.min(b),
        op => panic!("{op:?} is not interpreted"),
    }
}
