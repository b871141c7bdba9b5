//! The instructions that work on each lane alone.

use rspirv::spirv::{GlslStd450Op, Op};

use super::memory::GARBAGE;
use super::warp::Words;

/// Matches an instruction once, and gives its arm's value for each invocation's operands.
macro_rules! for_each_member {
    ($op:expr, $names:pat = $operands:expr; $($kind:pat => $value:expr,)*) => {
        match $op {
            $($kind => std::array::from_fn(|member| {
                #[allow(unused_variables, reason = "few instructions have three operands")]
                let $names = [$operands[0][member], $operands[1][member], $operands[2][member]];
                $value
            }),)*
            op => panic!("{op:?} is not interpreted"),
        }
    };
}

pub fn atomic(op: Op, old: u32, given: u32) -> u32 {
    match op {
        Op::AtomicAnd => old & given,
        Op::AtomicOr => old | given,
        Op::AtomicIAdd => old.wrapping_add(given),
        Op::AtomicUMin => old.min(given),
        Op::AtomicUMax => old.max(given),
        Op::AtomicSMin => (old as i32).min(given as i32) as u32,
        Op::AtomicSMax => (old as i32).max(given as i32) as u32,
        _ => given,
    }
}

pub fn core(op: Op, operands: [&Words; 3], active: &Words) -> Words {
    let divides_by_zero =
        || operands[1].iter().zip(active).any(|(&divisor, &active)| divisor == 0 && active != 0);
    assert!(!(matches!(op, Op::UDiv | Op::UMod) && divides_by_zero()), "a division by zero");
    let float = f32::from_bits;
    for_each_member! { op, [a, b, c] = operands;
        Op::Bitcast => a,
        Op::Select => if a == 0 { c } else { b },
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a / b.max(1),
        Op::UMod => a % b.max(1),
        Op::SNegate => a.wrapping_neg(),
        Op::BitFieldUExtract => if b.saturating_add(c) > 32 { GARBAGE } else { (u64::from(a) >> b & ((1 << c) - 1)) as u32 },
        Op::Not => !a,
        Op::BitCount => a.count_ones(),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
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
        Op::FAdd => (float(a) + float(b)).to_bits(),
        Op::FSub => (float(a) - float(b)).to_bits(),
        Op::FNegate => (-float(a)).to_bits(),
        Op::FOrdGreaterThan => (float(a) > float(b)).into(),
        Op::FOrdLessThan => (float(a) < float(b)).into(),
        Op::FUnordNotEqual => (float(a) != float(b)).into(),
        Op::ConvertFToS => float(a) as i32 as u32,
        Op::SLessThanEqual => (a as i32 <= b as i32).into(),
        Op::SDiv => (a as i32).checked_div(b as i32).map_or(GARBAGE, |it| it as u32),
        Op::FMul => (float(a) * float(b)).to_bits(),
        Op::FDiv => (float(a) / float(b)).to_bits(),
        Op::ConvertFToU => float(a) as u32,
        Op::ConvertSToF => (a as i32 as f32).to_bits(),
        Op::ConvertUToF => (a as f32).to_bits(),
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

pub fn extended(number: u32, operands: [&Words; 3]) -> Words {
    for_each_member! { GlslStd450Op::from_u32(number).unwrap(), [a, b, c] = operands;
        GlslStd450Op::FindILsb => (a & a.wrapping_neg()).checked_ilog2().unwrap_or(u32::MAX),
        GlslStd450Op::FindUMsb => a.checked_ilog2().unwrap_or(u32::MAX),
        GlslStd450Op::RoundEven => f32::from_bits(a).round_ties_even().to_bits(),
        GlslStd450Op::Floor => f32::from_bits(a).floor().to_bits(),
        GlslStd450Op::Fma => f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(c)).to_bits(),
        GlslStd450Op::Pow => f32::from_bits(a).powf(f32::from_bits(b)).to_bits(),
        GlslStd450Op::FAbs => a << 1 >> 1,
        GlslStd450Op::FClamp => f32::from_bits(a).max(f32::from_bits(b)).min(f32::from_bits(c)).to_bits(),
        GlslStd450Op::FMax => f32::from_bits(a).max(f32::from_bits(b)).to_bits(),
        GlslStd450Op::FMin => f32::from_bits(a).min(f32::from_bits(b)).to_bits(),
        GlslStd450Op::SClamp => (a as i32).max(b as i32).min(c as i32) as u32,
        GlslStd450Op::SMax => (a as i32).max(b as i32) as u32,
        GlslStd450Op::SMin => (a as i32).min(b as i32) as u32,
        GlslStd450Op::UClamp => a.max(b).min(c),
        GlslStd450Op::UMax => a.max(b),
        GlslStd450Op::UMin => a.min(b),
    }
}
